"""What a model reads from a robot's sensors, and what its outputs drive.

Users write this as YAML for `icl-robot wrap`, and the policy file keeps it. Units are SI.
"""

import math
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from icl_robot.errors import suggest
from icl_robot.settings.base import Settings, VersionOne

Axis = Literal["linear.x", "linear.y", "angular.z"]
AXES: tuple[Axis, ...] = get_args(Axis)
"""The order of a velocity's three numbers, in m/s, m/s and rad/s."""
MAX_SIZE = 100_000


def _as_list(value: Any) -> Any:
    values = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(each, bool) for each in values):
        raise ValueError("true and false are not numbers. Write 1 or 0.")
    return values


def _check_range(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] > limits[1]:
        raise ValueError(f"{list(limits)} is empty. Give the lowest value first.")
    return limits


def _check_positive(values: tuple[float, ...]) -> tuple[float, ...]:
    if min(values) <= 0:
        raise ValueError(f"it holds {min(values):g}, but a deviation must be above 0")
    return values


Numbers = Annotated[tuple[float, ...], Field(min_length=1), BeforeValidator(_as_list)]
"""One number for all elements, or one for each."""
Deviations = Annotated[Numbers, AfterValidator(_check_positive)]
Range = Annotated[tuple[float, float], AfterValidator(_check_range)]
TensorName = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
"""torch numbers the tensors that it was given no names for."""
History = Annotated[int, Field(ge=1, le=1000)]


class Scaled(Settings):
    """A value is multiplied by `scale`, then `offset` is added, then it is clipped."""

    scale: Numbers = (1.0,)
    offset: Numbers = (0.0,)
    clip: Range | None = None


class Term(Scaled):
    """A slice of values in an input tensor."""

    source: str
    mean: Numbers = (0.0,)
    """Subtracted after the clip."""
    std: Deviations = (1.0,)
    """Divides the value last."""
    history: History = 1
    """How many of this term's values follow each other, one from each decision."""


class ScanTerm(Term):
    source: Literal["scan"]
    angles_deg: tuple[float, float]
    """The first and the last beam, counter-clockwise from the base's front."""
    beams: int = Field(ge=1, le=10_000)
    max_m: float = Field(gt=0, le=1000)
    """Ranges are clipped to this, and a beam with no return reads as this."""
    reading: Literal["ray", "sector_min"] = "ray"
    """The range along each beam, or the nearest return within half a step of it."""
    origin_m: tuple[float, float] = (0.0, 0.0)
    """The origin of the beams on the base: the lidar's position in training."""
    uncovered_m: float | None = Field(None, ge=0)
    """What a beam outside the lidar's field of view reads as. Without it, that is an error."""

    @model_validator(mode="after")
    def _check_angles(self) -> "ScanTerm":
        first, last = self.angles_deg
        if abs(last - first) > 360 or (first == last) != (self.beams == 1):
            raise ValueError(
                f"angles_deg is [{first:g}, {last:g}] for {self.beams} beams. Give the first and "
                "the last beam in degrees, at most 360 apart and equal only for one beam."
            )
        if self.beams > 1 and max(abs(first), abs(last)) < 6.3:
            raise ValueError(
                f"angles_deg is [{first:g}, {last:g}], which looks like radians. In degrees "
                f"that is [{math.degrees(first):.4g}, {math.degrees(last):.4g}]. For a fan "
                "that is really so narrow, add 360 to both."
            )
        if self.beams == 1 and self.reading == "sector_min":
            raise ValueError("one beam has no sector. Give two or more beams.")
        return self


class GoalTerm(Term):
    """The goal as seen from the base. The offset is (x, y), and the direction (cos, sin)."""

    source: Literal[
        "goal_distance", "goal_bearing", "goal_offset", "goal_direction", "goal_heading"
    ]


class VelocityTerm(Term):
    """The measured velocity, or the one that the policy last commanded."""

    source: Literal["velocity", "last_command"]
    axes: Annotated[tuple[Axis, ...], Field(min_length=1), BeforeValidator(_as_list)] = (
        "linear.x",
        "angular.z",
    )


class LastOutputTerm(Term):
    """The model's last output, unscaled; for `choices`, the index chosen. It starts at zero."""

    source: Literal["last_output"]
    output: str | None = None
    """Which one, if not the first under `outputs`."""


class ConstantTerm(Term):
    source: Literal["constant"]
    value: Numbers


class TopicTerm(Term):
    """A numeric field of any topic."""

    source: Literal["topic"]
    topic: str = Field(pattern=r"^/?[A-Za-z]\w*(/[A-Za-z]\w*)*$")
    """In the robot's namespace, unless it starts with a slash."""
    field: str = Field(pattern=r"^[A-Za-z]\w*(\[\d+\])?(\.[A-Za-z]\w*(\[\d+\])?)*$")
    """Such as `angular_velocity.z`, `data[2]`, or `orientation` for its x, y, z and w."""
    size: int = Field(1, ge=1, le=MAX_SIZE)
    """How many numbers the field holds."""
    joints: tuple[str, ...] = ()
    """For a JointState: the joints to take, by name and in this order."""
    type: str | None = Field(None, pattern=r"^\w+/(msg/)?\w+$")
    """Such as `sensor_msgs/msg/Imu`. By default, whatever the topic's publisher sends."""
    max_age_s: float | None = Field(None, gt=0)
    """When a message is stale, for a topic that is slower than the robot's sensors."""


_KINDS = (ScanTerm, GoalTerm, VelocityTerm, LastOutputTerm, ConstantTerm, TopicTerm)
SOURCES = tuple(name for kind in _KINDS for name in get_args(kind.__annotations__["source"]))


def _check_source(values: Any) -> Any:
    if isinstance(values, Term):
        return values
    if not isinstance(values, Mapping) or "source" not in values:
        raise ValueError("a term names its source, as in {source: goal_distance}")
    if values["source"] not in SOURCES:
        raise ValueError(
            f"unknown source {values['source']!r}. Choose from: {', '.join(SOURCES)}. The angle "
            "to the goal is goal_bearing."
        )
    if misplaced := values.keys() & {"newest_first", "history_starts"}:
        raise ValueError(
            f"{min(misplaced)} belongs to the tensor: {{terms: [...], {min(misplaced)}: ...}}"
        )
    return values


AnyTerm = Annotated[
    ScanTerm | GoalTerm | VelocityTerm | LastOutputTerm | ConstantTerm | TopicTerm,
    Discriminator("source"),
    BeforeValidator(_check_source),
]


class InputTensor(Settings):
    """An input tensor. A plain list stands for its `terms`."""

    terms: tuple[AnyTerm, ...] = Field(min_length=1)
    history: History = 1
    """How many whole frames of the terms follow each other, as in frame stacking."""
    newest_first: bool = False
    history_starts: Literal["repeated", "zeros"] = "repeated"
    """What stands for the decisions before the first: its own values, or zeros."""
    mean: Numbers = (0.0,)
    """A normaliser over one frame, or over the whole tensor."""
    std: Deviations = (1.0,)
    clip: Range | None = None
    """Applied after the normaliser."""

    @model_validator(mode="after")
    def _check_history(self) -> "InputTensor":
        if self.history > 1 and any(term.history > 1 for term in self.terms):
            raise ValueError("give `history` to the tensor or to its terms, not to both")
        return self


class Target(Scaled):
    """One element of an output tensor."""

    target: Literal[Axis, "none"]


class Targets(Settings):
    """An output tensor whose elements drive the base. A plain list stands for its `targets`."""

    targets: tuple[Target, ...] = Field(min_length=1)

    @property
    def size(self) -> int:
        return len(self.targets)


class Choices(Settings):
    """An output tensor with a score for each velocity, or with the index of one."""

    choices: tuple[dict[Axis, float], ...] = Field(min_length=1)
    choose: Literal["argmax", "sample"] = "argmax"
    mask: AnyTerm | None = None
    """A number for each choice. One whose number is 0 cannot be chosen."""

    @property
    def size(self) -> int:
        return 1


class Published(Scaled):
    """An output tensor that moves nothing, and is only published."""

    publish: str = Field(pattern=r"^[a-z][a-z0-9]*(_[a-z0-9]+)*$", max_length=64)
    """The last part of its topic's name."""
    size: int = Field(0, ge=0, le=MAX_SIZE)
    """`wrap` reads it from the model."""


def _output_kind(value: Any) -> str | None:
    keys = type(value).model_fields if isinstance(value, Settings) else value
    kinds = ("targets", "choices", "publish")
    return next((f"<{kind}>" for kind in kinds if isinstance(keys, Mapping) and kind in keys), None)


def _as_output(value: Any) -> Any:
    value = {"targets": value} if isinstance(value, list) else value
    if _output_kind(value) is None:
        raise ValueError("give a list of targets, {choices: [...]} or {publish: NAME}")
    return value


Output = Annotated[
    Annotated[Targets, Tag("<targets>")]
    | Annotated[Choices, Tag("<choices>")]
    | Annotated[Published, Tag("<publish>")],
    Discriminator(_output_kind),
    BeforeValidator(_as_output),
]
_InputTensor = Annotated[
    InputTensor,
    BeforeValidator(lambda value: {"terms": value} if isinstance(value, list) else value),
]


class StateTensor(Settings):
    input: TensorName
    output: TensorName


class Slot(NamedTuple):
    """Where a term lies in an observation, which holds it unscaled and oldest first."""

    name: str
    term: AnyTerm
    tensor: str | None
    """The input that it fills, or None for a mask."""
    start: int
    history: int
    size: int

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.history * self.size)


class Description(Settings):
    version: VersionOne = 1
    rate_hz: float = Field(ge=0.1, le=1000)
    """How often the policy decides: the rate of its training."""
    goal_tolerance_m: float = Field(0.2, gt=0)
    """The robot stops when it is this near to its goal."""
    inputs: dict[TensorName, _InputTensor] = Field(min_length=1)
    outputs: dict[TensorName, Output] = Field(min_length=1)
    state: tuple[StateTensor, ...] = ()
    """Recurrent tensors, which start at zero for each goal."""
    method: str = "Trained elsewhere"

    @model_validator(mode="after")
    def _check_parts(self) -> "Description":
        outputs = self.outputs.values()
        names = [*(each.target for each in self.targets), *self.published]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"two outputs go to {twice[0]}. Keep one.")
        if not (names or self.choices):
            raise ValueError("no output drives or publishes anything. Give one a target.")
        if self.choices and (mask := self.choices.mask):
            if mask.model_dump(include=set(Term.model_fields) - {"source"}, exclude_defaults=True):
                raise ValueError("a mask is taken as it is. Give it no scaling and no history.")
            if (flags := self._size_of(mask)) != (count := len(self.choices.choices)):
                raise ValueError(f"the mask has {flags} numbers, but there are {count} choices")
        if sum(isinstance(each, Choices) for each in outputs) + bool(self.targets) > 1:
            raise ValueError("drive the base by targets or by one list of choices, not by more")
        for term in self.terms:
            if isinstance(term, LastOutputTerm) and term.output not in (None, *self.outputs):
                hint = suggest(str(term.output), self.outputs)
                raise ValueError(
                    f"last_output names {term.output!r}, which is not an output. {hint}"
                )
        if (size := self.slots[-1].span.stop) > MAX_SIZE:
            raise ValueError(f"the terms hold {size:,} numbers. The limit is {MAX_SIZE:,}.")
        return self

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        """The observation's terms, in order."""
        placed: list[tuple[AnyTerm, str | None, int]] = [
            (term, name, max(term.history, tensor.history))
            for name, tensor in self.inputs.items()
            for term in tensor.terms
        ]
        if self.choices and self.choices.mask:
            placed.append((self.choices.mask, None, 1))
        slots, start, seen = [], 0, Counter[str]()
        for term, tensor, history in placed:
            name = f"{term.topic}.{term.field}" if isinstance(term, TopicTerm) else term.source
            seen[name] += 1
            name += f"_{seen[name]}" if seen[name] > 1 else ""
            slots.append(Slot(name, term, tensor, start, history, self._size_of(term)))
            start = slots[-1].span.stop
        return tuple(slots)

    @property
    def terms(self) -> list[AnyTerm]:
        tensors = [term for tensor in self.inputs.values() for term in tensor.terms]
        return tensors + ([self.choices.mask] if self.choices and self.choices.mask else [])

    @cached_property
    def counts_frames(self) -> bool:
        """Whether an observation ends in the number of real frames in its history.

        The graph needs that to put zeros, after its scaling, in the place of the others.
        """
        return any(tensor.history_starts == "zeros" for tensor in self.inputs.values())

    @cached_property
    def size(self) -> int:
        """The size of an observation."""
        return int(self.slots[-1].span.stop + self.counts_frames)

    @cached_property
    def needs_scan(self) -> bool:
        return any(isinstance(term, ScanTerm) for term in self.terms)

    @cached_property
    def needs_goal(self) -> bool:
        return any(isinstance(term, GoalTerm) for term in self.terms)

    @cached_property
    def needs_velocity(self) -> bool:
        return any(term.source == "velocity" for term in self.terms)

    @cached_property
    def topics(self) -> dict[str, list[TopicTerm]]:
        """The further topics that it reads, each with its terms."""
        found: dict[str, list[TopicTerm]] = {}
        for term in self.terms:
            if isinstance(term, TopicTerm):
                found.setdefault(term.topic, []).append(term)
        return found

    @property
    def targets(self) -> list[Target]:
        """The elements that drive the base."""
        tensors = (each for each in self.outputs.values() if isinstance(each, Targets))
        return [each for tensor in tensors for each in tensor.targets if each.target != "none"]

    @property
    def choices(self) -> Choices | None:
        return next((each for each in self.outputs.values() if isinstance(each, Choices)), None)

    @property
    def published(self) -> list[str]:
        return [each.publish for each in self.outputs.values() if isinstance(each, Published)]

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        """The parts of a Twist that it can set. None, if it only publishes."""
        named: set[str] = {each.target for each in self.targets}
        for choice in self.choices.choices if self.choices else ():
            named |= {axis for axis, value in choice.items() if value}
        return tuple(axis for axis in AXES if axis in named)

    def output_of(self, term: LastOutputTerm) -> str:
        return term.output or next(iter(self.outputs))

    def _size_of(self, term: AnyTerm) -> int:
        match term:
            case ScanTerm():
                return term.beams
            case GoalTerm():
                return 2 if term.source in ("goal_offset", "goal_direction") else 1
            case VelocityTerm():
                return len(term.axes)
            case LastOutputTerm():
                return self.outputs[self.output_of(term)].size
            case ConstantTerm():
                return len(term.value)
        assert isinstance(term, TopicTerm)
        return len(term.joints) or term.size
