"""Turns readings into an observation: for the live node, replay, the Python API and training."""

import cmath
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from icl_robot.sensing.description import (
    AXES,
    ConstantTerm,
    Description,
    GoalTerm,
    LastOutputTerm,
    ScanTerm,
    Slot,
    TopicTerm,
    VelocityTerm,
)
from icl_robot.sensing.readings import BadReading, Readings, Triple, read_field
from icl_robot.sensing.resampling import Resampler
from icl_robot.sensing.scan import clean, is_valid

Floats = NDArray[np.float64]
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
        self._lead = () if batch is None else (batch,)
        slots = description.slots
        self._newest = [(slot, slot.span.stop - slot.size) for slot in slots]
        self._resamplers = {
            slot.start: Resampler(slot.term) for slot in slots if isinstance(slot.term, ScanTerm)
        }
        self._longest = max(slot.history for slot in slots)
        # For each element, where its next newer value lies, and where its newest does.
        self._newer, self._first = np.arange(description.size), np.arange(description.size)
        for slot, at in self._newest:
            self._newer[slot.start : at] += slot.size
            self._first[slot.span] = np.tile(np.arange(at, at + slot.size), slot.history)
        self._last = np.zeros((*self._lead, description.size))
        self._frames = np.zeros((*self._lead, 1))

    def reset(self, rows: Any = ...) -> None:
        """Forget the history: of all robots, or of the given rows of a batch."""
        self._frames[rows] = 0

    def resume(self, observation: Floats, frames: int) -> None:
        """Go on as if this observation had just been built, as the goal's `frames`-th."""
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
        remembers = self._longest > 1 or self.description.counts_frames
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
        if self.description.needs_scan:
            scan = _given(readings.scan, "scan")
            mount = _given(readings.mount, "scan", "lidar's mount")
            cleaned = clean(scan, mount)
            if not (self._lead or is_valid(scan, cleaned)):
                raise BadReading(
                    "scan", "The scan has no valid beam. Is the lidar covered, or not turning?"
                )
        if self.description.needs_goal:
            pose, goal = _given(readings.pose, "pose"), _given(readings.goal, "goal")
            offset = (goal[0] - pose[0] + 1j * (goal[1] - pose[1])) * (np.exp if self._lead else _exp)(-1j * pose[2])
        by_element = values.T
        for slot, at in self._newest:
            term = slot.term
            kind = type(term)  # isinstance is slow on pydantic's classes
            if kind is ScanTerm:
                values[..., at : at + slot.size] = self._resamplers[slot.start](
                    scan, mount, cleaned
                )
            elif kind is GoalTerm:
                for index, value in enumerate(_of_goal(term.source, offset, pose, goal), at):
                    by_element[index] = value
            else:
                values[..., at : at + slot.size] = self._of_other(
                    slot, readings, last_outputs, last_command
                )

    def _of_other(
        self,
        slot: Slot,
        readings: Readings,
        last_outputs: Mapping[str, ArrayLike],
        last_command: Triple,
    ) -> ArrayLike:
        match term := slot.term:
            case LastOutputTerm():
                return last_outputs.get(self.description.output_of(term), 0.0)
            case VelocityTerm():
                measured = term.source == "velocity"
                velocity = _given(readings.velocity, "velocity") if measured else last_command
                parts = [velocity[AXES.index(axis)] for axis in term.axes]
                return np.stack(np.broadcast_arrays(*parts), -1) if self._lead else parts
            case ConstantTerm():
                return term.value
        assert isinstance(term, TopicTerm)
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


def _of_goal(source: str, offset: Any, pose: Triple, goal: Triple) -> Sequence[Any]:
    """`offset` is the goal's place in the base's frame, as x + iy."""
    if source == "goal_distance":
        return (abs(offset),)
    if source == "goal_offset":
        return offset.real, offset.imag
    if source == "goal_heading":
        return ((goal[2] - pose[2] + np.pi) % (2 * np.pi) - np.pi,)
    bearing = cmath.phase(offset) if type(offset) is complex else np.angle(offset)
    return (bearing,) if source == "goal_bearing" else (np.cos(bearing), np.sin(bearing))


def _given(reading: T | None, source: str, name: str = "") -> T:
    if reading is None:
        raise BadReading(source, f"The policy needs the {name or source}, which is missing.")
    return reading
