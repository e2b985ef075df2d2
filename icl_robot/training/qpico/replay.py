"""Keeps the newest experience, and replays the surprising more often (Schaul et al. 2016)."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

LEAST_PRIORITY = 0.01


class Sample(NamedTuple):
    rows: Tensor
    rarity: Tensor
    """How many times likelier a uniform draw would have been to pick each row."""
    columns: list[Tensor]


class Replay:
    """A ring of rows. Its columns take their shapes and types from the first rows added."""

    def __init__(self, capacity: int):
        self._priorities = torch.zeros(capacity)
        self._added = 0
        self._columns: list[Tensor] = []

    def __len__(self) -> int:
        return min(self._added, len(self._priorities))

    def add(self, columns: list[Tensor], priorities: Tensor) -> None:
        capacity = len(self._priorities)
        if not self._columns:
            self._columns = [each.new_zeros((capacity, *each.shape[1:])) for each in columns]
        count = min(len(priorities), capacity)
        rows = (self._added + torch.arange(count)) % capacity
        for stored, new in zip(self._columns, columns, strict=True):
            stored[rows] = new[:count]
        self.rate(rows, priorities[:count])
        self._added += count

    def rate(self, rows: Tensor, priorities: Tensor) -> None:
        self._priorities[rows] = priorities.detach().cpu() + LEAST_PRIORITY

    def sample(self, rng: np.random.Generator, count: int, device: torch.device) -> Sample:
        running = self._priorities[: len(self)].cumsum(0)
        draws = torch.from_numpy(rng.random(count, np.float32)) * running[-1]
        rows = torch.searchsorted(running, draws).clamp(max=len(self) - 1)
        rarity = running[-1] / len(self) / self._priorities[rows]
        columns = [each.index_select(0, rows).to(device) for each in self._columns]
        return Sample(rows, rarity.to(device), columns)

    def state_dict(self) -> dict[str, Any]:
        return {"added": self._added, "priorities": self._priorities, "columns": self._columns}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._added, self._priorities = state["added"], state["priorities"]
        self._columns = state["columns"]
