"""What every actor-critic network provides."""

from abc import ABC, abstractmethod
from functools import cache
from itertools import pairwise
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from icl_robot.estimator import Floats
from icl_robot.games.base import Game, Ints
from icl_robot.games.role import Role
from icl_robot.training.distributions import distribution_of
from icl_robot.training.normaliser import Normaliser


class ActorCritic(nn.Module, ABC):
    """Observation -> `features` -> `forward`. A robot runs `features` and `act`, exported."""

    state_size = 0
    agent_count = 0
    """If `read` puts the agent's index after the observation, how many agents there are."""
    torch_only: str | None = None
    """Why it cannot be exported, if it cannot."""

    def __init__(self, role: Role):
        super().__init__()
        self.role, self.distribution = role, distribution_of(role.action_space)

    @abstractmethod
    def features(self, observations: Tensor, goals: Tensor) -> Tensor:
        """(n, size) of any type and (n,) -> (n, ...). No weights, so it is computed only once."""

    @abstractmethod
    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(time, n, ...), (n, state_size) -> scores (time, n, size), values (time, n), state."""

    def act(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """`forward` without the values."""
        scores, _, state = self(features, state)
        return scores, state

    def normalisers(self) -> list[Normaliser]:
        """Those whose moments training is to keep up to date."""
        return []

    def use_moments(self, moments: list[Floats], keep_values: bool = False) -> None:
        for normaliser, each in zip(self.normalisers(), moments, strict=True):
            normaliser.use(each)

    def return_variance(self) -> float:
        """Over the last updates, if the network keeps track of it."""
        return 0.0

    def note_returns(self, returns: Tensor) -> None:
        """These are the values' targets in the coming update."""

    def field(self, observations: Tensor, name: str) -> Tensor:
        """(n, field size)"""
        return observations[:, self.role.span(name)]

    def read(self, game: Game, boards: Ints, agents: Ints) -> NDArray[Any]:
        """The input of `features`. Only a central critic or a torch-only network reads more than
        the agents' own observations."""
        return game.observe_at(boards, agents)


class OpponentModel(ABC):
    """Mixed into a network that infers something about the other agents from their actions."""

    @abstractmethod
    def on_reset(self, game: Game) -> None:
        """A new episode has started on every board."""

    @abstractmethod
    def on_actions(self, game: Game, actions: Ints) -> None:
        """These (boards, agents) actions are about to be applied."""

    @abstractmethod
    def metrics(self, game: Game) -> dict[str, float]:
        """How well it inferred, in the episodes that have just ended."""


def dense_layers(*widths: int) -> nn.Sequential:
    """A dense layer and a ReLU from each width to the next."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class Heads(nn.Linear):
    """Logits and a value from one layer. The policy starts out almost uniform."""

    def __init__(self, width: int, actions: int):
        super().__init__(width, actions + 1)
        with torch.no_grad():
            self.weight[:actions] *= 0.01
            self.bias.zero_()

    def split(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self(hidden).float().split([self.out_features - 1, 1], dim=-1)
        return logits, values.squeeze(-1)


def precision(choice: str, device: torch.device) -> torch.autocast:
    """Runs matrix products in the type that a config's `precision` names."""
    bfloat16 = choice == "bfloat16" or (choice == "auto" and has_bfloat16(device))
    return torch.autocast(device.type, torch.bfloat16, enabled=bfloat16)


@cache
def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported())
    # The only private name of torch's that we use: 2.7 has no public way to ask.
    return bool(torch.cpu._is_avx512_bf16_supported())


def working_type(like: Tensor) -> torch.dtype:
    """The type that matrix products run in now, for making their inputs in it at once."""
    device = like.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32


def multi_hot(indices: Tensor, size: int) -> Tensor:
    """(..., k) indices -> (..., size) with ones there.

    A dense layer on this equals a sum of embeddings, and trains several times faster on a CPU.
    """
    shape = (*indices.shape[:-1], size)
    zeros = torch.zeros(shape, dtype=working_type(indices), device=indices.device)
    return zeros.scatter_(-1, indices.long(), 1.0)
