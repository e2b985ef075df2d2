"""What one kind of agent observes and can do. A game declares it, and a policy file repeats it."""

import math
import zlib
from collections import Counter
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, model_validator

from icl_robot.errors import UserError, suggest
from icl_robot.settings.base import Settings

MAX_OBSERVATION_SIZE = 100_000


class ObservationField(Settings):
    name: str
    shape: tuple[PositiveInt, ...] = ()
    low: float | None = None
    """The least value that an element can take, if there is one."""
    high: float | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Role(Settings):
    name: str
    fields: tuple[ObservationField, ...] = Field(min_length=1)
    """An observation is these fields, flattened and joined in this order."""
    actions: tuple[str, ...] = Field(min_length=1)
    idle_action: int = Field(0, ge=0)
    """The action that does nothing."""
    goals: tuple[str, ...] = ()
    """Goals that the agent itself chooses between before an episode."""
    goal_count_field: str | None = None
    """The field that tells how many of the goals, from the first, exist on this floor."""

    @model_validator(mode="after")
    def _check_sizes(self) -> "Role":
        if self.size > MAX_OBSERVATION_SIZE:
            raise ValueError(
                f"an observation has {self.size:,} values; the limit is {MAX_OBSERVATION_SIZE:,}"
            )
        names = [field.name for field in self.fields]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"two fields are named {twice[0]!r}. Rename one.")
        if self.idle_action >= len(self.actions):
            raise ValueError(f"idle_action {self.idle_action} is not among the actions")
        return self

    @cached_property
    def size(self) -> int:
        return sum(field.size for field in self.fields)

    @cached_property
    def layout(self) -> str:
        """The role in one line, such as `gatherer:grid[8x8],colour:up,down`."""
        fields = (
            f"{field.name}[{'x'.join(map(str, field.shape))}]" if field.shape else field.name
            for field in self.fields
        )
        return f"{self.name}:{','.join(fields)}:{','.join(self.actions)}"

    @cached_property
    def layout_id(self) -> int:
        """Travels with each observation, so that no policy reads one that it would misread."""
        return zlib.crc32(self.layout.encode())

    @property
    def bounds(self) -> NDArray[np.float64]:
        """(2, size): the least and the greatest value of each element, within float32's range."""
        largest = float(np.finfo(np.float32).max)
        limits = [
            (
                -largest if each.low is None else each.low,
                largest if each.high is None else each.high,
            )
            for each in self.fields
        ]
        return np.repeat(np.array(limits).T, [each.size for each in self.fields], axis=1)

    @cached_property
    def _spans(self) -> dict[str, slice]:
        edges = pairwise(accumulate((field.size for field in self.fields), initial=0))
        return {field.name: slice(*edge) for field, edge in zip(self.fields, edges, strict=True)}

    def span(self, name: str) -> slice:
        """Where a field lies in an observation."""
        if name not in self._spans:
            hint = suggest(name, self._spans)
            raise UserError(f"The {self.name} observes no field {name!r}. {hint}")
        return self._spans[name]

    def index(self, name: str) -> int:
        """Where a field of one number lies in an observation."""
        start: int = self.span(name).start
        return start
