"""What a learning rule provides to the run around it: progress, checkpoints and export."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from icl_robot.errors import RunError, UserError
from icl_robot.policy.metadata import Metadata
from icl_robot.settings.training import TrainingConfig


class TrainingError(RunError):
    """Training cannot go on. The last good checkpoint is kept."""


@dataclass
class Deployable:
    """What export turns into one policy file."""

    stem: str
    agents: list[int]
    module: nn.Module
    """(observation, state, goal) -> (scores, next_state, *extras), each with the batch first.

    If the metadata has an `agent_count`, the agent's index is a fourth input.
    """
    metadata: Metadata
    """Export adds the table, the score and the test vectors."""


class BaseLearner(ABC):
    steps = 0
    torch_only: str | None = None
    """Why nothing can be exported, if so."""

    def __init__(self, config: TrainingConfig, options: Any, device: torch.device):
        """Cheap, and seeded by the config: export also makes one, to load a checkpoint into."""
        self.config, self.options, self.device = config, options, device

    @property
    def progress(self) -> float:
        return min(self.steps / self.config.steps, 1.0)

    def start(self) -> None:  # noqa: B027
        """Get ready to train, after any checkpoint is loaded."""

    @abstractmethod
    def advance(self) -> dict[str, float]:
        """Make one update or a few, add to `steps`, and return metrics: `loss`, and `reward` if
        an episode ended.
        """

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """Tensors and plain values: all it takes, with `steps`, to go on as if never stopped."""

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None: ...

    def start_from(self, state: dict[str, Any]) -> None:
        """Take the weights from another run's `state_dict`, and nothing else."""
        raise UserError(
            f"The rule {self.config.rule.name} cannot start from another run's weights."
        )

    @abstractmethod
    def deployables(self) -> list[Deployable]:
        """Between them they play every agent. The first has the stem `policy`."""

    def close(self) -> None:  # noqa: B027
        """End any processes."""
