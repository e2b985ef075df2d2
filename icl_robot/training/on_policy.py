"""What PPO and A3C share: networks in shared memory, and workers that collect rollouts."""

from abc import abstractmethod
from contextlib import closing
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim.adam import adam

from icl_robot.estimator import Floats, Table
from icl_robot.games.base import Game
from icl_robot.games.catalogue import make_game
from icl_robot.policy.metadata import MODEL_OUTPUT, Metadata
from icl_robot.settings.training import TrainingConfig
from icl_robot.training.catalogue import look_up
from icl_robot.training.distributions import masked
from icl_robot.training.learner import BaseLearner, Deployable
from icl_robot.training.metrics import Row, merged
from icl_robot.training.network import ActorCritic, OpponentModel, precision
from icl_robot.training.rewards import Reward
from icl_robot.training.rollout import Rollout, Segment, agent_groups
from icl_robot.training.worker_pool import WorkerPool

WARM_UP_MOVES = 16
"""Moves on each board, from which the normalisers take their first moments."""


class Model:
    """The networks that play a game, with all their weights in one flat tensor.

    One tensor is one copy to synchronise, one block to share and one fused Adam step.
    """

    def __init__(self, config: TrainingConfig, game: Game, device: torch.device):
        torch.manual_seed(config.seed)
        make, options, _ = look_up("network", config.network)
        if not config.shared and hasattr(options, "agent_id"):  # each network has one agent
            options = options.model_copy(update={"agent_id": False})
        self.agents = agent_groups(game, config.shared)
        # Dropout and batch statistics would make the policy that is updated differ from the one
        # that played, so a user's network has them off.
        self.networks: list[ActorCritic] = [
            make(game, agents[0], options).to(device).eval() for agents in self.agents
        ]
        self.rewards = [Reward(config.reward, game, agents[0]) for agents in self.agents]
        self.normalisers = [each for network in self.networks for each in network.normalisers()]
        every = (each for network in self.networks for each in network.parameters())
        self._parameters = [each for each in every if each.requires_grad]
        self.shapes = [each.shape for each in self._parameters]
        self.use(nn.utils.parameters_to_vector(self._parameters).detach())

    def use(self, weights: Tensor) -> None:
        """Make the networks' parameters views of `weights`."""
        self.weights = weights
        nn.utils.vector_to_parameters(weights, self._parameters)

    def use_moments(self, moments: list[Floats], keep_values: bool = False) -> None:
        """One for each of `normalisers`. `keep_values` changes weights, so one process does it."""
        if len(moments) != len(self.normalisers):
            raise ValueError("the moments are those of another network")
        each = iter(moments)
        for network in self.networks:
            network.use_moments([next(each) for _ in network.normalisers()], keep_values)

    def gradient(self, losses: list[Tensor], out: Tensor) -> None:
        """Of the sum of the losses."""
        if not losses:
            out.zero_()
            return
        parts = torch.autograd.grad(losses, self._parameters, materialize_grads=True)
        torch.cat([part.flatten() for part in parts], out=out)


class Worker:
    """Plays its own boards, and keeps its own estimators as each of the paper's processes does."""

    def __init__(self, index: int, config: TrainingConfig, options: Any, shared: dict[str, Tensor]):
        self.index, self.config, self.options, self.shared = index, config, options, shared
        self.device = shared["weights"].device
        self.game = make_game(config.game, config.board_count)
        self.model = Model(config, self.game, self.device)
        self.rollout = Rollout(self.game, self.model.networks, self.model.rewards, config)
        for normaliser in self.model.normalisers:
            normaliser.noted = []

    def precision(self) -> torch.autocast:
        return precision(self.config.precision, self.device)

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def play(self, steps: int, length: int | None) -> tuple[list[tuple[ActorCritic, Segment]], Row]:
        """The segment of each network whose agents moved, and metrics of the rollout."""
        self.rng = np.random.default_rng([self.config.seed, self.index, steps])
        for reward in self.model.rewards:
            reward.recalibrate()
        with self.precision():
            played = self.rollout.play(length, self.rng)
        figures: Row = {"steps": played.steps}
        if played.rewards:
            figures["reward"] = float(np.mean(played.rewards))
            figures |= played.metrics
            if isinstance(network := self.model.networks[0], OpponentModel):
                figures |= network.metrics(self.game)
        pairs = zip(self.model.networks, played.segments, strict=True)
        return [(network, segment) for network, segment in pairs if segment], figures

    @torch.no_grad()
    def warm_up(self) -> Row:
        """Play without learning, so that the first update already has normalised inputs."""
        self.model.weights.copy_(self.shared["weights"])
        return self.play(0, getattr(self.options, "segment", None) and WARM_UP_MOVES)[1]

    def take_moments(self) -> list[Floats]:
        return [normaliser.take_moments() for normaliser in self.model.normalisers]

    def use_moments(self, moments: list[Floats]) -> None:
        self.model.use_moments(moments)

    def tables(self) -> list[str]:
        return [reward.estimator.table().model_dump_json() for reward in self.model.rewards]

    def restore(self, tables: list[list[str]]) -> None:
        for reward, table in zip(self.model.rewards, tables[self.index % len(tables)], strict=True):
            reward.restore(Table.model_validate_json(table))


def adam_step(shared: dict[str, Tensor], gradient: Tensor, rate: float) -> None:
    """One step on the shared weights and moments, which takes no lock."""
    adam(
        [shared["weights"]], [gradient], [shared["mean"]], [shared["square"]], [],
        [shared["count"]], fused=True, amsgrad=False, beta1=0.9, beta2=0.999, lr=rate,
        weight_decay=0, eps=1e-8, maximize=False,
    )  # fmt: skip


def clip(gradient: Tensor, norm: float) -> Tensor:
    return gradient.mul_((norm / gradient.norm()).clamp(max=1))


class _Deployed(nn.Module):
    def __init__(self, network: ActorCritic, reads_sensors: bool):
        super().__init__()
        self.network, self.reads_sensors = network, reads_sensors

    def forward(
        self, observation: Tensor, state: Tensor, goal: Tensor, agent: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        network, field = self.network, self.network.role.mask_field
        seen = observation if agent is None else torch.cat([observation, agent[:, None].float()], 1)
        scores, state = network.act(network.features(seen, goal)[None], state)
        if self.reads_sensors:  # the agent records the model's own output beside its command
            return scores[0], state, scores[0, :, : len(network.role.actions)] + 0
        return masked(scores[0], network.field(observation, field) if field else None), state


class OnPolicyLearner(BaseLearner):
    worker: ClassVar[type[Worker]]
    title: ClassVar[str]
    pool: WorkerPool | None = None
    _SAVED = ("weights", "mean", "square", "count")

    def __init__(self, config: TrainingConfig, options: Any, device: torch.device):
        super().__init__(config, options, device)
        if device.type != "cpu":  # one process drives the device, with all the boards
            boards = config.board_count * config.workers
            config = config.model_copy(update={"workers": 1, "boards": boards})
        self._on_device = config
        with closing(make_game(config.game)) as game:
            self.model, self._game = Model(config, game, device), game.choice
            self._sensors = game.sensors
        self.torch_only = self.model.networks[0].torch_only
        weights = self.model.weights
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
        self.pool = WorkerPool(config.workers, self.worker, config, self.options, self.shared)
        if self._tables:
            self.call("restore", self._tables)
        self.call("use_moments", [each.moments.numpy() for each in self.model.normalisers])

    @abstractmethod
    def update(self) -> Row:
        """Play and learn for a moment. The metrics include the `steps` played."""

    def advance(self) -> Row:
        if self.model.normalisers and not self.model.normalisers[0].fitted:
            self.steps += int(merged(self.call("warm_up"))["steps"])
            self._normalise()
        figures = self.update()
        self._normalise()
        self.steps += int(figures.pop("steps"))
        return figures

    def _normalise(self) -> None:
        """Give every process the moments of all that the workers have seen."""
        if normalisers := self.model.normalisers:
            seen = zip(*self.call("take_moments"), strict=True)
            moments = [each.merged(list(new)) for each, new in zip(normalisers, seen, strict=True)]
            self.model.use_moments(moments, keep_values=True)
            self.call("use_moments", moments)

    def call(self, method: str, *arguments: Any) -> list[Any]:
        assert self.pool, "start() comes first"
        return self.pool.call(method, *arguments)

    def state_dict(self) -> dict[str, Any]:
        moments = [each.moments for each in self.model.normalisers]
        more = {"tables": self.call("tables"), "moments": moments}
        return {name: self.shared[name] for name in self._SAVED} | more

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self._SAVED:
            self.shared[name].copy_(state[name])
        self._tables = state["tables"]
        self.model.use_moments([each.numpy() for each in state.get("moments", [])])

    def start_from(self, state: dict[str, Any]) -> None:
        self.shared["weights"].copy_(state["weights"])
        self.model.use_moments([each.numpy() for each in state.get("moments", [])])

    def deployables(self) -> list[Deployable]:
        config, model = self.config, self.model
        method = f"{self.title} on the {config.network.name} network, reward {config.reward.name}"
        return [
            Deployable(
                stem=f"policy_{agents[0]}" if agents[0] else "policy",
                agents=agents,
                module=_Deployed(network, bool(self._sensors)),
                metadata=Metadata(
                    game=self._game,
                    role=network.role,
                    sensors=self._sensors,
                    extras={MODEL_OUTPUT: network.role.actions} if self._sensors else {},
                    choose="argmax" if config.choose == "argmax" else "sample",
                    agent_count=network.agent_count,
                    state_size=network.state_size,
                    key=reward.key,
                    estimator=reward.robot_settings,
                    method=method,
                ),
            )
            for agents, network, reward in zip(
                model.agents, model.networks, model.rewards, strict=True
            )
        ]

    def close(self) -> None:
        if self.pool:
            self.pool.close()
            self.pool.first.game.close()
