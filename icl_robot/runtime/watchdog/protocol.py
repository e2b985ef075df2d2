"""What a watchdog, its drive, the floor and an operator say. See docs/robots-reference.md.

The watchdog sends a Report on each tick. Everything else answers one, and echoes its token.
"""

import cmath
from enum import IntEnum
from typing import NamedTuple, TypeVar

from icl_robot.errors import UserError
from icl_robot.runtime.geometry import Lane, Pose
from icl_robot.runtime.protocol import VERSION, Numbers, header
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.settings.robots import Base

NO_LANE = Lane((-1, -1), (-1, -1))
E = TypeVar("E", bound=IntEnum)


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
        parts = zip(self, wanted, (linear, angular, linear), strict=True)
        return Velocity(*(min(max(aim, has - most), has + most) for has, aim, most in parts))


ZERO = Velocity()


def _split(
    data: Numbers, offset: int, whole: int, real: int, what: str, added: int = 0
) -> tuple[list[int], list[float]]:
    """The last `added` reals are missing from older bags, where they read as 0."""
    numbers, size = header(data, offset, 1 + whole, what), 1 + whole + real
    if len(data) not in (size, size - added):
        raise UserError(f"{what} has {len(data)} elements, not {size}.")
    return numbers, [*map(float, data[1 + whole :]), *[0.0] * (size - len(data))]


def _member(kind: type[E], value: int) -> E:
    try:
        return kind(value)
    except ValueError as error:
        raise UserError(f"{error}. Run one release of icl_robot everywhere.") from None


def _lane(numbers: list[int]) -> Lane:
    row, column, to_row, to_column = numbers
    if max(abs(row - to_row), abs(column - to_column)) > 1:
        raise UserError(f"The cells {numbers[:2]} and {numbers[2:]} of a move do not touch.")
    return Lane((row, column), (to_row, to_column))


class Report(NamedTuple):
    token: int
    """Rises with each report of one process."""
    room: int
    process: int
    epoch: int
    """Rises when the robot is armed, stopped, reset or placed, which voids all earlier tokens."""
    run: int
    """The floor's that it is armed for, or else the last one heard."""
    echo: int
    """That floor's newest token."""
    armed: bool
    located: bool
    """Whether the pose is fresh and known in the room."""
    still: bool
    move: int
    """The number of the last move that it took up since it was armed, or 0."""
    arrived: bool
    cause: Reason
    """Of the last stop."""
    arm_blocker: Reason
    """To being armed now."""
    lane: Lane
    pose: Pose
    reach_m: float
    """What it needs clear around the pose."""
    velocity: Velocity
    """What the base is being sent."""
    hold: Reason = Reason.NONE
    """Why the robot is refused all or a part of its velocity, until that clears."""
    teleop: bool = False
    """Whether `cmd_vel_teleop` has taken over."""
    elsewhere: bool = False
    """Whether its odometry has carried it from the start cell, and still knows where it is."""

    @property
    def state(self) -> str:
        return "stopped" if not self.armed else "holding" if self.hold else "armed"

    @property
    def advice(self) -> str:
        """For a robot that is not armed: why it stopped, and what to do."""
        remedy = (
            self.arm_blocker.text if self.arm_blocker else "Run `icl-robot arm` once that is safe."
        )
        told = self.cause in (Reason.STARTED, self.arm_blocker)
        return remedy if told else f"It stopped for {self.cause.name}. {remedy}"

    def pack(self) -> tuple[Numbers, int]:
        point, heading_rad = self.pose
        whole = (VERSION, *self[:13], *self.lane.source, *self.lane.target)
        real = (point.real, point.imag, heading_rad, self.reach_m, *self.velocity)
        return (*whole, *real, self.hold, self.teleop, self.elsewhere), 18

    @classmethod
    def unpack(cls, data: Numbers, offset: int) -> "Report":
        whole, real = _split(data, offset, 17, 10, "A watchdog's report", added=4)
        if not all(cmath.isfinite(value) for value in real):
            raise UserError(f"A watchdog's report holds {real}, which should all be finite.")
        token, room, process, epoch, run, echo, armed, located, still, move, arrived = whole[:11]
        cause, arm_blocker = (_member(Reason, value) for value in whole[11:13])
        return cls(
            token, room, process, epoch, run, echo, bool(armed), bool(located), bool(still), move,
            bool(arrived), cause, arm_blocker, _lane(whole[13:]), Pose(complex(*real[:2]), real[2]),
            real[3], Velocity(*real[4:7]), _member(Reason, int(real[7])), bool(real[8]),
            bool(real[9]),
        )  # fmt: skip


class Grant(NamedTuple):
    """The floor's answer. Each one extends the robot's lease, with or without a move."""

    echo: int
    room: int
    run: int
    token: int
    objection: Reason
    move: int = 0
    """Rises with each move that the floor grants."""
    lane: Lane = NO_LANE

    def pack(self) -> tuple[Numbers, int]:
        return (VERSION, *self[:6], *self.lane.source, *self.lane.target), 11

    @classmethod
    def unpack(cls, data: Numbers, offset: int) -> "Grant":
        echo, room, run, token, objection, move, *lane = _split(data, offset, 10, 0, "A grant")[0]
        return cls(echo, room, run, token, _member(Reason, objection), move, _lane(lane))


class Command(NamedTuple):
    """The answer of the drive, or of an agent that follows its sensors."""

    echo: int
    process: int
    finished: int
    """The number of the move that it has finished, or 0."""
    velocity: Velocity

    def pack(self) -> tuple[Numbers, int]:
        return (VERSION, *self[:3], *self.velocity), 4

    @classmethod
    def unpack(cls, data: Numbers, offset: int) -> "Command":
        (echo, process, finished), velocity = _split(data, offset, 3, 3, "A command", added=1)
        return cls(echo, process, finished, Velocity(*velocity))


class OrderType(IntEnum):
    ARM = 1
    RESET = 2
    PLACE = 3
    """The robot stands on its start cell, unless it knows that it is elsewhere."""
    PLACE_BY_NAME = 4
    """It stands there, whatever it believes."""


class Order(NamedTuple):
    """An operator's answer."""

    echo: int
    run: int
    order_type: OrderType

    def pack(self) -> tuple[Numbers, int]:
        return (VERSION, *self), 4

    @classmethod
    def unpack(cls, data: Numbers, offset: int) -> "Order":
        echo, run, order_type = _split(data, offset, 3, 0, "An order")[0]
        return cls(echo, run, _member(OrderType, order_type))
