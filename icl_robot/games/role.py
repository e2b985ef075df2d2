"""What one kind of agent observes and can do. A game declares it, and a policy file repeats it."""

import math
import zlib
from collections import Counter
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, model_validator

from icl_robot.errors import UserError, suggest
from icl_robot.games.actions import ActionSpace, ActionValue, Box, Discrete, MultiDiscrete
from icl_robot.sensing.description import Description, Published
from icl_robot.settings.base import Settings, parse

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
    """The actions to choose one of. With either of the next two, the elements of one action."""
    action_sizes: tuple[PositiveInt, ...] | None = None
    """For several choices at once: how many options each has."""
    action_bounds: tuple[tuple[float | None, float | None], ...] | None = None
    """For a vector: each element's least and greatest value."""
    idle_action: ActionValue | None = None
    """The action that does nothing, if there is one."""
    mask_field: str | None = None
    """The field with a flag for each option, which is 0 while that option is forbidden."""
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
        return self

    @model_validator(mode="after")
    def _check_actions(self) -> "Role":
        if self.action_sizes is not None and self.action_bounds is not None:
            raise ValueError(
                "give action_sizes for choices or action_bounds for a vector, not both"
            )
        for name in ("action_sizes", "action_bounds"):
            if (given := getattr(self, name)) is not None and len(given) != len(self.actions):
                raise ValueError(
                    f"{name} has {len(given)} entries, but there are {len(self.actions)} actions"
                )
        space = self.action_space
        if isinstance(space, Box) and (space.low > space.high).any():
            raise ValueError("action_bounds has a least value above its greatest. Swap them.")
        if self.idle_action is not None and not space.contains(self.idle_action):
            raise ValueError(f"idle_action {self.idle_action} is not among the actions {space}")
        sizes = {field.name: field.size for field in self.fields}
        if self.mask_field is not None and sizes.get(self.mask_field) != space.mask_size:
            raise ValueError(
                f"mask_field is {self.mask_field!r}, but should name a field with a flag for each "
                f"of the {space.mask_size} options"
            )
        return self

    @cached_property
    def action_space(self) -> ActionSpace:
        if self.action_bounds is not None:
            return Box(self.actions, self.action_bounds)
        if self.action_sizes is not None:
            return MultiDiscrete(self.actions, self.action_sizes)
        return Discrete(self.actions)

    def mask(self, observations: NDArray[Any]) -> NDArray[Any] | None:
        """The action masks in (batch, size) observations, if this role has one."""
        return None if self.mask_field is None else observations[:, self.span(self.mask_field)]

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
        return f"{self.name}:{','.join(fields)}:{self.action_space.layout}"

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


def role_of(description: Description) -> Role:
    """Of a robot that reads its sensors: the terms as fields, the targets or choices as actions."""
    fields: list[dict[str, Any]] = []
    for slot in description.slots:
        shape = (slot.history, slot.size) if slot.history > 1 else (slot.size,) * (slot.size > 1)
        fields.append({"name": slot.name, "shape": shape})
    if description.counts_frames:
        fields.append({"name": "frames"})
    actions: dict[str, Any]
    if choices := description.choices:
        names = [
            " ".join(f"{axis}={value:g}" for axis, value in each.items()) or "stand"
            for each in choices.choices
        ]
        actions = {"actions": names, "mask_field": choices.mask and description.slots[-1].name}
    elif targets := description.targets:
        bounds = [each.clip or (None, None) for each in targets]
        actions = {"actions": [each.target for each in targets], "action_bounds": bounds}
    else:
        first = next(each for each in description.outputs.values() if isinstance(each, Published))
        bounds = [first.clip or (None, None)] * first.size
        actions = {"actions": numbered(first.publish, first.size), "action_bounds": bounds}
    return parse(Role, {"name": "robot", "fields": fields, **actions}, "the description")


def numbered(name: str, size: int) -> list[str]:
    return [f"{name}[{at}]" for at in range(size)]
