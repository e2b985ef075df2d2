"""A lidar's scan, cleaned and moved into the base's frame, for the policy and the watchdog alike.

A point or a direction is a complex number, x + iy, in metres: x is forward and y is left.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from icl_robot.settings.robots import Base

ERROR_CODES_M = 0.02
"""Drivers write 0, or an error code below this, for a beam with no return."""
MAX_BEAMS = 20_000

Ranges = NDArray[np.float64]
Points = NDArray[np.complex128]


class Scan(NamedTuple):
    """The fields of a `sensor_msgs/LaserScan`, as its driver sent them."""

    ranges: Any
    """(beams,), or (batch, beams) for lidars of one geometry. Any sequence of numbers."""
    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float
    time_increment: float = 0.0
    stamp_s: float = 0.0
    frame: str = ""

    @classmethod
    def from_message(cls, message: Any) -> "Scan":
        """From a LaserScan, as rclpy or a bag reader gives it."""
        header = message.header
        return cls(
            message.ranges, message.angle_min, message.angle_increment, message.range_min,
            message.range_max, message.time_increment,
            header.stamp.sec + header.stamp.nanosec * 1e-9, header.frame_id,
        )  # fmt: skip


class Mount(NamedTuple):
    """Where the lidar sits on the base."""

    x_m: float = 0.0
    y_m: float = 0.0
    yaw_rad: float = 0.0
    upside_down: bool = False
    """Then its angles run clockwise, seen from above."""
    self_m: float = 0.0
    """Returns that are nearer to the lidar than this are parts of the robot."""

    @classmethod
    def of(cls, base: Base) -> "Mount | None":
        """As the settings give it. None if they leave it to TF."""
        if base.scan_pose is None:
            return None
        x_m, y_m, yaw_deg = base.scan_pose
        return cls(x_m, y_m, math.radians(yaw_deg), base.scan_upside_down, base.scan_self_m)

    @property
    def origin(self) -> complex:
        return complex(self.x_m, self.y_m)


def clean(scan: Scan, mount: Mount, beams: NDArray[Any] | None = None) -> Ranges:
    """Each beam's range from the lidar, and +inf where it has no return.

    Drivers spell no return as 0, NaN, +inf or a range past `range_max`. REP-117's -inf is a return
    that is too close to measure, and becomes half of `range_min`.

    Args:
        beams: The indices of those to take, if not all.
    """
    raw = np.asarray(scan.ranges)
    ranges: Ranges = (raw if beams is None else raw.take(beams, -1)).astype(np.float64)
    lowest = ranges.item(ranges.argmin()) if ranges.size else 0.0  # NaN, if there is any
    too_close = None if lowest > -math.inf else ranges == -np.inf
    returned = (ranges > max(ERROR_CODES_M, mount.self_m)) & (ranges < scan.range_max)
    ranges = np.where(returned, ranges, np.inf)
    if too_close is not None and mount.self_m < max(scan.range_min, ERROR_CODES_M):
        ranges[too_close] = max(scan.range_min / 2, ERROR_CODES_M)
    return ranges


def has_geometry(scan: Scan, beams: int) -> bool:
    """Whether its angles and limits can be a lidar's."""
    finite = math.isfinite(scan.angle_min + scan.angle_increment + scan.range_min)
    return bool(finite and scan.angle_increment and scan.range_max > 0 and 1 < beams <= MAX_BEAMS)


def is_valid(scan: Scan, cleaned: Ranges) -> bool:
    """Whether a scan has any usable range.

    A covered or stalled lidar sends only zeros or NaN. An empty room can be told apart from that
    only if the driver writes +inf, or a range past `range_max`.
    """
    if not has_geometry(scan, len(cleaned)):
        return False
    return bool(cleaned.min() < np.inf or (np.asarray(scan.ranges) >= scan.range_max).any())


def directions(scan: Scan, mount: Mount) -> Points:
    """(beams,) unit vectors in the base's frame. A return lies at `origin + range * direction`."""
    sign = -1 if mount.upside_down else 1
    first_rad, step_rad = mount.yaw_rad + sign * scan.angle_min, sign * scan.angle_increment
    beams = len(scan.ranges) if np.ndim(scan.ranges[0]) == 0 else len(scan.ranges[0])
    return _fan(first_rad, step_rad, beams)


@lru_cache(maxsize=16)
def _fan(first_rad: float, step_rad: float, beams: int) -> Points:
    fan: Points = np.exp(1j * (first_rad + step_rad * np.arange(beams)))
    fan.flags.writeable = False
    return fan
