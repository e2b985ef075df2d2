"""What PPO and A3C share: networks in shared memory, and workers who play with them."""

from contextlib import closing
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from icl_robot.estimator import Estimator, Table
from icl_robot.games.base import Game
from icl_robot.games.catalogue import make_game
from icl_robot.policy.card import Card
from icl_robot.settings.training import TrainingConfig
from icl_robot.training.catalogue import look_up
from icl_robot.training.crew import Crew
from icl_robot.training.learner import BaseLearner, Deployable, TrainingError
from icl_robot.training.network import ActorCritic, precision
from icl_robot.training.rewards import Reward
from icl_robot.training.rollout import Episodes, roll_out, teams


class Team:
    """The networks that play a game, with all their weights in one flat tensor.

    One tensor is one copy to synchronise, one block to share and one fused Adam step.
    """

    def __init__(self, config: TrainingConfig, game: Game, device: torch.device):
        module, options = look_up("network", config.network)
        self.agents = teams(game, config.shared)
        self.networks: list[ActorCritic] = [
            module.Network(game, agents[0], options).to(device) for agents in self.agents
        ]
        self.rewards = [Reward(config.reward, game, agents[0]) for agents in self.agents]
        self._parameters = [each for network in self.networks for each in network.parameters()]
        self.use(nn.utils.parameters_to_vector(self._parameters).detach())

    def use(self, weights: Tensor) -> None:
        """Make the networks' parameters views of `weights`."""
        self.weights = weights
        nn.utils.vector_to_parameters(weights, self._parameters)

    def gradient(self, loss: Tensor, out: Tensor) -> None:
        parts = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        torch.cat([part.flatten() for part in parts], out=out)


class Worker:
    """Plays its own boards, and keeps its own estimators as each of the paper's processes does."""

    def __init__(self, index: int, config: TrainingConfig, options: Any, shared: dict[str, Tensor]):
        self.index, self.config, self.options, self.shared = index, config, options, shared
        self.device = shared["weights"].device
        self.game = make_game(config.game, config.boards)
        self.team = Team(config, self.game, self.device)

    def precision(self) -> torch.autocast:
        return precision(self.config.precision, self.device)

    def play(self, steps: int) -> tuple[list[Episodes], list[Tensor], dict[str, float]]:
        """Each network's episodes and their rewards, and figures on them."""
        self.rng = np.random.default_rng([self.config.seed, self.index, steps])
        notes = [reward.key_index for reward in self.team.rewards]
        with self.precision():
            played = roll_out(self.game, self.team.networks, notes, self.config, self.rng)
        earned = self.game.rewards()
        if not np.isfinite(earned).all():
            raise TrainingError("the game paid a reward that is NaN or infinite")
        paid = [
            reward.pay(episodes) for reward, episodes in zip(self.team.rewards, played, strict=True)
        ]
        moves = sum(float(episodes.moved.sum()) for episodes in played)
        figures = {"steps": max(moves // self.game.agents, 1), "reward": float(earned.mean())}
        return played, paid, figures | self.team.networks[0].metrics(self.game)

    def tables(self) -> list[str]:
        return [reward.estimator.table().model_dump_json() for reward in self.team.rewards]

    def restore(self, tables: list[list[str]]) -> None:
        for reward, table in zip(self.team.rewards, tables[self.index % len(tables)], strict=True):
            reward.estimator = Estimator(
                reward.estimator.settings, Table.model_validate_json(table)
            )


def judge(logits: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """(time, n): the log-probability of each action, and the entropy of the policy."""
    logs = logits.permute(2, 0, 1).contiguous().log_softmax(0)
    return logs.gather(0, actions[None])[0], -(logs.exp() * logs).sum(0)


def adam_step(shared: dict[str, Tensor], gradient: Tensor, rate: float) -> None:
    """One step on the shared weights and moments, which takes no lock."""
    adam(
        [shared["weights"]], [gradient], [shared["mean"]], [shared["square"]], [],
        [shared["count"]], fused=True, amsgrad=False, beta1=0.9, beta2=0.999, lr=rate,
        weight_decay=0, eps=1e-8, maximize=False,
    )  # fmt: skip


def clip(gradient: Tensor, norm: float) -> Tensor:
    return gradient.mul_((norm / gradient.norm()).clamp(max=1))


def merged(figures: list[dict[str, float]]) -> dict[str, float]:
    """Steps added up, and the mean of everything else."""
    means = {name: float(np.mean([each[name] for each in figures])) for name in figures[0]}
    return means | {"steps": sum(each["steps"] for each in figures)}


class _Deployed(nn.Module):
    def __init__(self, network: ActorCritic):
        super().__init__()
        self.network = network

    def forward(self, observation: Tensor, state: Tensor, goal: Tensor) -> tuple[Tensor, Tensor]:
        logits, _, state = self.network(self.network.features(observation, goal)[None], state)
        return logits[0], state


class OnPolicyLearner(BaseLearner):
    worker: ClassVar[type[Worker]]
    title: ClassVar[str]
    crew: Crew | None = None
    _SAVED = ("weights", "mean", "square", "count")

    def __init__(self, config: TrainingConfig, options: Any, device: torch.device):
        super().__init__(config, options, device)
        if device.type != "cpu":  # one process drives the device, with all the boards
            boards = config.boards * config.workers
            config = config.model_copy(update={"workers": 1, "boards": boards})
        self._on_device = config
        torch.manual_seed(config.seed)
        with closing(make_game(config.game)) as game:
            self.team, self._game = Team(config, game, device), game.choice
        self.torch_only = self.team.networks[0].torch_only
        weights = self.team.weights
        self.shared = {
            "weights": weights,
            "mean": torch.zeros_like(weights),
            "square": torch.zeros_like(weights),
            "count": weights.new_zeros(()),
            "gradients": weights.new_zeros((config.workers, len(weights))),
            "updates": torch.zeros(config.workers, dtype=torch.int64),
            "steps": torch.zeros(config.workers, dtype=torch.int64),
        }
        self._tables: list[list[str]] = []

    def start(self) -> None:
        config = self._on_device
        self.crew = Crew(config.workers, self.worker, config, self.options, self.shared)
        if self._tables:
            self.call("restore", self._tables)

    def call(self, method: str, *arguments: Any) -> list[Any]:
        assert self.crew, "start() comes first"
        return self.crew.call(method, *arguments)

    def state_dict(self) -> dict[str, Any]:
        return {name: self.shared[name] for name in self._SAVED} | {"tables": self.call("tables")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self._SAVED:
            self.shared[name].copy_(state[name])
        self._tables = state["tables"]

    def deployables(self) -> list[Deployable]:
        config, team = self.config, self.team
        method = f"{self.title} on the {config.network.name} network, reward {config.reward.name}"
        return [
            Deployable(
                stem=f"policy_{agents[0]}" if agents[0] else "policy",
                agents=agents,
                module=_Deployed(network),
                card=Card(
                    game=self._game,
                    role=network.role,
                    choose=config.choose,
                    state_size=network.state_size,
                    key=reward.key,
                    estimator=reward.robot_settings,
                    method=method,
                ),
            )
            for agents, network, reward in zip(
                team.agents, team.networks, team.rewards, strict=True
            )
        ]

    def close(self) -> None:
        if self.crew:
            self.crew.close()
            self.crew.first.game.close()
