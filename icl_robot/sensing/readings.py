"""A robot's sensor readings at one moment, taken from messages as rclpy or a bag gives them."""

import math
import re
from collections import deque
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from icl_robot.errors import UserError, suggest
from icl_robot.sensing.description import TopicTerm
from icl_robot.sensing.scan import Mount, Scan

Triple = tuple[Any, Any, Any]
"""Three numbers, or three (batch,) arrays."""

DIFFERENCE_S = 0.1
"""A velocity from poses spans at least this long, which evens out the jitter of their stamps."""


class BadReading(UserError):
    """An input that gives no observation. The message says why."""

    def __init__(self, source: str, message: str):
        super().__init__(message)
        self.source = source
        """`scan`, `pose`, `goal`, `velocity`, or the name of a further topic."""


class Readings(NamedTuple):
    """Only those that the policy reads need be given."""

    scan: Scan | None = None
    mount: Mount | None = None
    pose: Triple | None = None
    """The base's x and y in metres and its yaw in radians, in the goal's frame."""
    goal: Triple | None = None
    """Its x, y and yaw."""
    velocity: Triple | None = None
    """As measured: linear.x, linear.y and angular.z."""
    messages: Mapping[str, Any] = {}
    """The last message of each further topic, by its name in the description."""


class Odometry(NamedTuple):
    stamp_s: float
    pose: Triple
    twist: Triple

    @classmethod
    def from_message(cls, message: Any) -> "Odometry":
        twist = message.twist.twist
        velocity = twist.linear.x, twist.linear.y, twist.angular.z
        return cls(stamp_of(message), planar(message.pose.pose), velocity)


def stamp_of(message: Any) -> float:
    stamp = message.header.stamp
    return float(stamp.sec + stamp.nanosec * 1e-9)


def planar(pose: Any) -> Triple:
    """The x, y and yaw of a `geometry_msgs/Pose`."""
    return pose.position.x, pose.position.y, yaw_of(pose.orientation)


def yaw_of(q: Any) -> float:
    """Of a quaternion, which need not be normalised."""
    return math.atan2(2 * (q.w * q.z + q.x * q.y), q.w * q.w + q.x * q.x - q.y * q.y - q.z * q.z)


def measured_velocity(latest: Odometry, earlier: Odometry) -> Triple:
    """The odometry's twist. Some drivers leave that at zero, and then the poses give it."""
    elapsed_s = latest.stamp_s - earlier.stamp_s
    if any(latest.twist) or any(earlier.twist) or elapsed_s <= 0:
        return latest.twist
    (x, y, yaw), (x0, y0, yaw0) = latest.pose, earlier.pose
    if not math.isfinite(yaw + yaw0):
        return math.nan, math.nan, math.nan
    turned = math.remainder(yaw - yaw0, math.tau)
    midway = yaw0 + turned / 2
    moved = complex(x - x0, y - y0) * complex(math.cos(midway), -math.sin(midway))
    return moved.real / elapsed_s, moved.imag / elapsed_s, turned / elapsed_s


class Odometer:
    """Keeps the two odometry messages that `measured_velocity` takes."""

    def __init__(self) -> None:
        self._recent: deque[Odometry] = deque(maxlen=1000)

    def add(self, odometry: Odometry) -> None:
        recent = self._recent
        if recent and odometry.stamp_s < recent[-1].stamp_s:  # its clock was set back
            recent.clear()
        recent.append(odometry)
        while len(recent) > 2 and odometry.stamp_s - recent[1].stamp_s >= DIFFERENCE_S:
            recent.popleft()

    @property
    def pair(self) -> tuple[Odometry, Odometry] | None:
        """The latest message, and an earlier one."""
        return (self._recent[-1], self._recent[0]) if self._recent else None

    @property
    def velocity(self) -> Triple | None:
        return measured_velocity(*pair) if (pair := self.pair) else None


def read_field(term: TopicTerm, message: Any) -> NDArray[np.float64]:
    """(size,): the numbers of a message that a term names."""
    value = message
    for part in _path(term.field):
        try:
            value = value[part] if isinstance(part, int) else getattr(value, part)
        except (AttributeError, IndexError, TypeError):
            known = _field_names(value)
            hint = suggest(part, known) if known and isinstance(part, str) else ""
            raise _bad(term, f"has no field {term.field}. {hint}") from None
    if hasattr(value, "x"):  # a Vector3, a Point or a Quaternion
        value = [getattr(value, axis) for axis in "xyzw" if hasattr(value, axis)]
    numbers = np.ravel(value)
    if numbers.dtype.kind not in "biuf":
        inner = _field_names(value)
        hint = f"Name one of its fields: {', '.join(inner)}." if inner else "Name another field."
        raise _bad(term, f"has no numbers in {term.field}. {hint}")
    if term.joints:
        return _of_joints(term, list(getattr(message, "name", ())), numbers)
    if len(numbers) != term.size:
        problem = f"has {len(numbers)} numbers in {term.field}, but the policy takes {term.size}."
        raise _bad(term, f"{problem} Check the term's `size`.")
    return numbers.astype(np.float64)


def _of_joints(term: TopicTerm, names: list[str], numbers: NDArray[Any]) -> NDArray[np.float64]:
    if absent := [joint for joint in term.joints if joint not in names]:
        hint = suggest(absent[0], names) if names else "It names none."
        raise _bad(term, f"has no joint {absent[0]!r}. {hint}")
    if len(numbers) != len(names):
        raise _bad(term, f"has {len(numbers)} numbers in {term.field} for {len(names)} joints.")
    return numbers[[names.index(joint) for joint in term.joints]].astype(np.float64)


@cache
def _path(field: str) -> list[str | int]:
    return [int(part) if part.isdigit() else part for part in re.findall(r"\w+", field)]


def _field_names(message: Any) -> list[str]:
    if hasattr(message, "get_fields_and_field_types"):
        return list(message.get_fields_and_field_types())
    return [name for name in getattr(message, "__dict__", ()) if not name.startswith("_")]


def _bad(term: TopicTerm, problem: str) -> BadReading:
    return BadReading(term.topic, f"The message on {term.topic} {problem}".strip())
