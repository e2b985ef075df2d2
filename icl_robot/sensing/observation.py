"""Turns readings into an observation: for the live node, replay, the Python API and training."""

import cmath
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from icl_robot.sensing.description import (
    AXES,
    AnyTerm,
    ConstantTerm,
    Description,
    GoalTerm,
    LastOutputTerm,
    ScanTerm,
    TopicTerm,
    VelocityTerm,
)
from icl_robot.sensing.readings import BadReading, Readings, Triple, read_field
from icl_robot.sensing.resampling import Resampler

Floats = NDArray[np.float64]
GoalPart = Callable[[Any, Any], Any]
"""One number, from the goal's place in the base's frame as x + iy, and its relative yaw."""
T = TypeVar("T")

LARGEST = 1e30
"""Anything larger may overflow a model's float32."""


class ObservationBuilder:
    """Call `reset` for each goal, then `build` for each decision.

    An observation holds the description's terms in order, in SI units, each with its history
    oldest first. Scales, normalisers and the model's own order are part of the policy's graph.

    Args:
        batch: The number of robots, if readings and observations have a first axis for them.
    """

    def __init__(self, description: Description, batch: int | None = None):
        self.description = description
        self._batched, lead = batch is not None, () if batch is None else (batch,)
        self._longest = max(slot.history for slot in description.slots)
        self._remembers = self._longest > 1 or description.counts_frames
        self._last, self._frames = np.zeros((*lead, description.size)), np.zeros((*lead, 1))
        # For each element, where its next newer value lies, and where its newest does.
        self._newer, self._first = np.arange(description.size), np.arange(description.size)
        # Where each term's newest value goes, and what gives it.
        self._resamplers: list[tuple[Any, Resampler]] = []
        self._of_goal: list[tuple[int, GoalPart]] = []
        self._of_outputs: list[tuple[Any, str]] = []
        self._others: list[tuple[Any, AnyTerm]] = []
        for slot in description.slots:
            term, at = slot.term, slot.span.stop - slot.size
            self._newer[slot.start : at] += slot.size
            self._first[slot.span] = np.tile(np.arange(at, slot.span.stop), slot.history)
            newest = np.s_[:, at : slot.span.stop] if lead else np.s_[at : slot.span.stop]
            if isinstance(term, ScanTerm):
                self._resamplers.append((newest, Resampler(term)))
            elif isinstance(term, GoalTerm):
                self._of_goal += enumerate(_GOAL_PARTS[term.source], at)
            elif isinstance(term, LastOutputTerm):
                self._of_outputs.append((newest, description.output_of(term)))
            else:
                self._others.append((newest, term))

    def reset(self, rows: Any = ...) -> None:
        """Forget the history: of all robots, or of the given rows of a batch."""
        self._frames[rows] = 0

    def resume(self, observation: Floats, frames: int) -> None:
        """Continue as if this observation had just been built, as the goal's `frames`-th."""
        self._last[...], self._frames[...] = observation, min(frames, self._longest)

    def build(
        self,
        readings: Readings,
        last_outputs: Mapping[str, ArrayLike] | None = None,
        last_command: Triple = (0.0, 0.0, 0.0),
    ) -> Floats:
        """(size,) or (batch, size). A `BadReading` leaves the history as it was.

        Args:
            last_outputs: The model's, by the tensor's name. Zeros by default.
        """
        remembers = self._remembers
        values = self._last.take(self._newer, -1) if remembers else np.empty(self._last.shape)
        self._fill(values, readings, last_outputs or {}, last_command)
        if not _length(values) < LARGEST:
            raise self._not_finite(values)
        if remembers:
            if not self._frames.all():
                values = np.where(self._frames, values, values.take(self._first, -1))
            self._frames = np.minimum(self._frames + 1, self._longest)
            if self.description.counts_frames:
                values[..., -1:] = self._frames
            self._last = values.copy()
        return values

    def _fill(
        self,
        values: Floats,
        readings: Readings,
        last_outputs: Mapping[str, ArrayLike],
        last_command: Triple,
    ) -> None:
        """Write each term's newest value."""
        if self._resamplers:
            scan = _given(readings.scan, "scan")
            mount = _given(readings.mount, "scan", "lidar's mount")
            for newest, resample in self._resamplers:
                values[newest] = resample(scan, mount, self._batched)
        if self._of_goal:
            pose, goal = _given(readings.pose, "pose"), _given(readings.goal, "goal")
            turn = (np.exp if self._batched else _exp)(-1j * pose[2])
            offset = (goal[0] - pose[0] + 1j * (goal[1] - pose[1])) * turn
            by_element = values.T
            for at, part in self._of_goal:
                by_element[at] = part(offset, goal[2] - pose[2])
        for newest, output in self._of_outputs:
            values[newest] = last_outputs.get(output, 0.0)
        for newest, term in self._others:
            values[newest] = self._read(term, readings, last_command)

    def _read(self, term: AnyTerm, readings: Readings, last_command: Triple) -> ArrayLike:
        if type(term) is VelocityTerm:  # isinstance is slow on pydantic's classes
            measured = term.source == "velocity"
            velocity = _given(readings.velocity, "velocity") if measured else last_command
            parts = [velocity[AXES.index(axis)] for axis in term.axes]
            return np.stack(np.broadcast_arrays(*parts), -1) if self._batched else parts
        if type(term) is ConstantTerm:
            return term.value
        assert type(term) is TopicTerm
        return read_field(term, _given(readings.messages.get(term.topic), term.topic))

    def _not_finite(self, values: Floats) -> BadReading:
        sizes = np.nan_to_num(np.abs(values), nan=np.inf).reshape(-1, values.shape[-1])
        row, at = np.unravel_index(sizes.argmax(), sizes.shape)
        slot = next(each for each in self.description.slots if at < each.span.stop)
        term = slot.term
        source = term.topic if isinstance(term, TopicTerm) else term.source
        value = values.reshape(sizes.shape)[row, at]
        return BadReading(
            "pose" if isinstance(term, GoalTerm) else source,
            f"The term {slot.name} reads {value:g}, which no model can take. Check its source.",
        )


# For one robot the standard library stands in for numpy, each of whose functions takes some ten
# microseconds to come back into the processor's cache between two decisions.


def _length(values: Floats) -> float:
    few = values.ndim == 1 and len(values) < 500
    return math.hypot(*values.tolist()) if few else math.sqrt(np.vdot(values, values))


def _exp(power: complex) -> complex:
    return cmath.exp(power) if cmath.isfinite(power) else complex(math.nan, math.nan)


def _bearing(offset: Any, _: Any = None) -> Any:
    return cmath.phase(offset) if type(offset) is complex else np.angle(offset)


_GOAL_PARTS: dict[str, list[GoalPart]] = {
    "goal_distance": [lambda offset, _: abs(offset)],
    "goal_bearing": [_bearing],
    "goal_offset": [lambda offset, _: offset.real, lambda offset, _: offset.imag],
    "goal_direction": [lambda x, _: np.cos(_bearing(x)), lambda x, _: np.sin(_bearing(x))],
    "goal_heading": [lambda _, turn_rad: (turn_rad + math.pi) % math.tau - math.pi],
}


def _given(reading: T | None, source: str, name: str = "") -> T:
    if reading is None:
        raise BadReading(source, f"The policy needs the {name or source}, which is missing.")
    return reading
