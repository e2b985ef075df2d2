"""Reads and writes the messages between a scan and `cmd_vel` as bytes, for raw subscriptions.

rclpy builds a Python object for every nested field, which takes longer than a small policy does.
"""

import struct
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Float64MultiArray

from icl_robot.errors import UserError
from icl_robot.runtime.codec import Numbers
from icl_robot.sensing.scan import Scan

LITTLE_ENDIAN = b"\0\1\0\0"
"""The prefix of plain CDR. A field is aligned to its size, counted from the end of this."""
_HEADER, _COUNT, _ARRAY = struct.Struct("<iII"), struct.Struct("<I"), struct.Struct("<4sIII4x")
_SCAN, _POSE, _TWIST = struct.Struct("<7fI"), struct.Struct("<7d"), struct.Struct("<6d")
_COVARIANCE_BYTES = 36 * 8

T = TypeVar("T")
Stamped = tuple[float, str, tuple[float, ...], tuple[float, ...]]
"""The stamp in seconds, the frame, a pose as x, y, z and a quaternion, and a twist's six parts."""


def _reads(kind: Any) -> Callable[[Callable[[bytes], T]], Callable[[bytes], T]]:
    """ROS converts any other encoding first. Malformed data raises UserError."""

    def decorate(read: Callable[[bytes], T]) -> Callable[[bytes], T]:
        @wraps(read)
        def checked(data: bytes) -> T:
            try:
                if data[:2] != LITTLE_ENDIAN[:2]:
                    data = serialize_message(deserialize_message(data, kind))
                return read(data)
            except (struct.error, ValueError, RuntimeError, MemoryError):
                raise UserError(f"It is not a valid {kind.__name__}. Fix its source.") from None

        return checked

    return decorate


def _header(data: bytes) -> tuple[float, str, int]:
    """The stamp, the frame, and where they end."""
    sec, nanosec, length = _HEADER.unpack_from(data, 4)
    return sec + nanosec * 1e-9, data[16 : 15 + length].decode(), 16 + length


def _aligned(at: int, size: int) -> int:
    return at + (4 - at) % size


@_reads(LaserScan)
def read_scan(data: bytes) -> Scan:
    stamp_s, frame, at = _header(data)
    at = _aligned(at, 4)
    first, _, step, time_step, _, least, most, beams = _SCAN.unpack_from(data, at)
    ranges = np.frombuffer(data, "<f4", beams, at + _SCAN.size)
    return Scan(ranges, first, step, least, most, time_step, stamp_s, frame)


@_reads(Odometry)
def read_odometry(data: bytes) -> Stamped:
    stamp_s, frame, at = _header(data)
    at = _aligned(at, 4)
    at = _aligned(at + 4 + _COUNT.unpack_from(data, at)[0], 8)  # past child_frame_id
    twist = _TWIST.unpack_from(data, at + _POSE.size + _COVARIANCE_BYTES)
    return stamp_s, frame, _POSE.unpack_from(data, at), twist


@_reads(PoseStamped)
def read_pose(data: bytes) -> Stamped:
    stamp_s, frame, at = _header(data)
    return stamp_s, frame, _POSE.unpack_from(data, _aligned(at, 8)), (0.0,) * 6


@_reads(Float64MultiArray)
def read_array(data: bytes) -> tuple[Numbers, int]:
    """Its data and data_offset."""
    if len(data) < _ARRAY.size or data[4:8] != b"\0\0\0\0":  # it is empty, or has dimensions
        message = deserialize_message(data, Float64MultiArray)
        return message.data, message.layout.data_offset
    _, _, offset, count = _ARRAY.unpack_from(data)
    return struct.unpack_from(f"<{count}d", data, _ARRAY.size), offset


def write_array(values: Numbers, offset: int) -> bytes:
    """A Float64MultiArray."""
    head = _ARRAY.pack(LITTLE_ENDIAN, 0, offset, len(values))
    if isinstance(values, np.ndarray):
        return head + values.astype("<f8", copy=False).tobytes()
    return head + struct.pack(f"<{len(values)}d", *values)


def write_twist(
    linear: float, angular: float, lateral: float, stamp_ns: int = 0, frame: str | None = None
) -> bytes:
    """A TwistStamped if there is a frame, and otherwise a Twist."""
    head = LITTLE_ENDIAN
    if frame is not None:
        name = frame.encode() + b"\0"
        head += _HEADER.pack(*divmod(stamp_ns, 10**9), len(name)) + name
        head = head.ljust(_aligned(len(head), 8), b"\0")
    return head + _TWIST.pack(linear, lateral, 0, 0, 0, angular)
