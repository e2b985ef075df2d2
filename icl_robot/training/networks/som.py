"""Self-Other Modelling (Raileanu et al. 2018), as in Uwano (2023, section 2.3).

One network is both f_self (equation 4) and f_other (equation 5).
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from icl_robot.games.base import Game, Ints
from icl_robot.training.network import OpponentModel
from icl_robot.training.networks import paper


class Options(paper.Options):
    inference_steps: int = Field(10, ge=1, le=1000)
    """Gradient steps on the estimate of the partner's colour after each of its moves."""
    inference_rate: float = Field(1.0, gt=0)


class Network(paper.Network, OpponentModel):
    colours = 2
    torch_only = (
        "SOM takes gradient steps on its partner's observation and action after every move, which "
        "needs torch on the robot and agents in lockstep"
    )

    def __init__(self, game: Game, agent: int, options: Options):
        super().__init__(game, agent, options)
        self.options = options

    def on_reset(self, game: Game) -> None:
        device = self.dense.weight.device
        self.estimates = torch.zeros(2, game.boards, 3, device=device)
        """Each agent's logits for its partner's colour."""
        self.other_states = torch.zeros(2, game.boards, self.state_size, device=device)

    def read(self, game: Game, boards: Ints, agents: Ints) -> NDArray[Any]:
        seen = game.observe_at(boards, agents)
        guess = self._guess(seen, self.estimates[agents, boards])
        return np.hstack([seen, guess.astype(seen.dtype)])

    def on_actions(self, game: Game, actions: Ints) -> None:
        for mover in range(2):
            boards = np.flatnonzero(actions[:, mover] >= 0)
            if len(boards):
                self._infer(game, 1 - mover, boards, actions[boards, mover])

    def metrics(self, game: Game) -> dict[str, float]:
        colour = self.role.span("colour")
        right = [
            self._guess(game.observe(agent), self.estimates[agent])
            == game.observe(1 - agent)[:, colour]
            for agent in range(2)
        ]
        return {"estimate_right": float(np.mean(right))}

    def _guess(self, seen: NDArray[Any], estimates: Tensor) -> Ints:
        """(boards, 1): the likelier of the two colours that are not the agent's own."""
        logits = estimates.cpu().numpy()
        own = seen[:, self.role.span("colour")] == np.arange(3)
        guess: Ints = np.where(own, -np.inf, logits).argmax(axis=1)[:, None]
        return guess

    def _infer(self, game: Game, agent: int, boards: Ints, actions: Ints) -> None:
        """Inference mode: descend until f_other would have made the partner's move."""
        device, split = self.dense.weight.device, self.grid_inputs
        # The partner's view of the board, with my colour as the colour of *its* partner.
        mine = game.observe(agent)[boards][:, self.role.span("colour")]
        view = torch.from_numpy(np.hstack([game.observe(1 - agent)[boards], mine])).to(device)
        inputs = self.one_hots(view)
        inputs[:, split : split + 3] = 0  # its true colour, which the estimate stands in for
        sums = paper.by_unit(self.dense, inputs.T)
        weights = self.dense.weight.detach()[:, split : split + 3]
        not_mine = -1e4 * inputs[:, split + 3 :].float()
        state, taken = self.other_states[agent, boards], torch.from_numpy(actions).to(device)

        def f_other(estimate: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            return self.recur([sums + weights @ (estimate + not_mine).softmax(1).T], state)

        estimate = self.estimates[agent, boards]
        with torch.enable_grad():
            for _ in range(self.options.inference_steps):
                loss = cross_entropy(
                    f_other(estimate.requires_grad_())[0][0], taken, reduction="sum"
                )
                (gradient,) = torch.autograd.grad(loss, estimate)
                estimate = estimate.detach() - self.options.inference_rate * gradient
        self.estimates[agent, boards] = estimate
        self.other_states[agent, boards] = f_other(estimate)[2].float()
