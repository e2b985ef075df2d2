"""The messages between a watchdog, its drive, the floor and an operator.

The watchdog sends a Report on each tick. Every other message answers a report, and echoes its
token. See docs/robots-reference.md.
"""

import math
from enum import IntEnum
from typing import NamedTuple

from icl_robot.errors import UserError
from icl_robot.runtime.codec import Codec, Numbers
from icl_robot.runtime.geometry import Lane, Pose
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.settings.robots import Base

NO_LANE = Lane((-1, -1), (-1, -1))


def ramp(value: float, wanted: float, most: float) -> float:
    """`value`, changed by at most `most` towards `wanted`."""
    return min(max(wanted, value - most), value + most)


class Velocity(NamedTuple):
    linear_m_s: float = 0.0
    angular_rad_s: float = 0.0
    lateral_m_s: float = 0.0

    @property
    def planar(self) -> complex:
        """Forward and to the left, in m/s."""
        return complex(self.linear_m_s, self.lateral_m_s)

    def clipped(self, base: Base) -> "Velocity":
        """Each part within the base's limit. NaN stays NaN."""
        limits = base.speed_m_s, base.turn_rad_s, base.lateral_m_s
        return Velocity(*(min(max(v, -most), most) for v, most in zip(self, limits, strict=True)))

    def towards(self, wanted: "Velocity", base: Base, step_s: float) -> "Velocity":
        """As near to `wanted` as the base's accelerations get in `step_s`."""
        linear, angular = base.acceleration_m_s2 * step_s, base.turn_acceleration_rad_s2 * step_s
        return Velocity(*map(ramp, self, wanted, (linear, angular, linear)))


ZERO = Velocity()


def _check_lane(lane: Lane) -> None:
    (row, column), (to_row, to_column) = lane
    if max(abs(row - to_row), abs(column - to_column)) > 1:
        raise UserError(f"The cells {lane.source} and {lane.target} of a move do not touch.")


class Report(NamedTuple):
    token: int
    """Increases with each report of one process."""
    room: int
    process: int
    epoch: int
    """Increases when the robot is armed, stopped, reset or placed. Older tokens expire."""
    run: int
    """The id of the floor run that the robot is armed for, or else of the last one heard."""
    echo: int
    """That floor's newest token."""
    armed: bool
    located: bool
    """Whether the pose is fresh and known in the room."""
    still: bool
    move: int
    """The number of the last move that the robot accepted since it was armed, or 0."""
    arrived: bool
    cause: Reason
    """The reason for the last stop."""
    arm_blocker: Reason
    """Why the robot cannot be armed now."""
    lane: Lane
    pose: Pose
    reach_m: float
    """The radius around the pose that must be free."""
    velocity: Velocity
    """The command that the base is being sent."""
    hold: Reason = Reason.NONE
    """Why the velocity is being reduced or zeroed for now."""
    teleop: bool = False
    """Whether `cmd_vel_teleop` has taken over."""
    elsewhere: bool = False
    """Whether the robot is localised by odometry alone, and has left its start cell."""

    @property
    def state(self) -> str:
        return "stopped" if not self.armed else "holding" if self.hold else "armed"

    @property
    def advice(self) -> str:
        """For a robot that is not armed: why it stopped, and what to do."""
        if self.teleop and self.cause is Reason.TELEOP:
            return "An operator is driving it by cmd_vel_teleop. Run `icl-robot arm` afterwards."
        remedy = "Run `icl-robot arm` once that is safe."
        if self.arm_blocker:
            remedy = self.arm_blocker.text
        elif self.cause is Reason.STARTED:
            return f"{self.cause.text} {remedy}"
        told = self.cause in (Reason.STARTED, self.arm_blocker)
        return remedy if told else f"It stopped for {self.cause.name}. {remedy}"

    def pack(self) -> tuple[Numbers, int]:
        return _REPORT.pack(self)

    @staticmethod
    def unpack(data: Numbers, offset: int) -> "Report":
        read = _REPORT.unpack(data, offset)
        if not math.isfinite(sum(data)):
            raise UserError(f"A watchdog's report holds {list(data)}, which should all be finite.")
        _check_lane(read.lane)
        return read


class Grant(NamedTuple):
    """The floor's answer to a report. Each grant renews the lease, with or without a move."""

    echo: int
    room: int
    run: int
    token: int
    objection: Reason
    move: int = 0
    """Increases with each move that the floor grants."""
    lane: Lane = NO_LANE

    def pack(self) -> tuple[Numbers, int]:
        return _GRANT.pack(self)

    @staticmethod
    def unpack(data: Numbers, offset: int) -> "Grant":
        _check_lane((read := _GRANT.unpack(data, offset)).lane)
        return read


class Command(NamedTuple):
    """The answer of the drive, or of an agent that follows its sensors."""

    echo: int
    process: int
    finished: int
    """The number of the move that it has finished, or 0."""
    velocity: Velocity

    def pack(self) -> tuple[Numbers, int]:
        return _COMMAND.pack(self)

    @staticmethod
    def unpack(data: Numbers, offset: int) -> "Command":
        return _COMMAND.unpack(data, offset)


class OrderType(IntEnum):
    ARM = 1
    RESET = 2
    PLACE = 3
    """The robot stands on its start cell, unless its odometry says otherwise."""
    PLACE_BY_NAME = 4
    """The robot stands on its start cell, whatever its odometry says."""


class Order(NamedTuple):
    """An operator's command, sent in answer to a report."""

    echo: int
    run: int
    order_type: OrderType

    def pack(self) -> tuple[Numbers, int]:
        return _ORDER.pack(self)

    @staticmethod
    def unpack(data: Numbers, offset: int) -> "Order":
        return _ORDER.unpack(data, offset)


_REPORT = Codec(Report, "A watchdog's report", added=4)
_GRANT = Codec(Grant, "A grant")
_COMMAND = Codec(Command, "A command", added=1)
_ORDER = Codec(Order, "An order")
