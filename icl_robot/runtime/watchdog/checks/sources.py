"""The sources of velocity commands. Each command is a lease, which expires by itself."""

from icl_robot.runtime.protocol import NEVER
from icl_robot.runtime.watchdog.checks import Check
from icl_robot.runtime.watchdog.protocol import ZERO, Command, Velocity
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.runtime.watchdog.stream import Stream
from icl_robot.settings.robots import Base

QUIET_S = 1.0
"""How long the robot cannot be armed after a second source or watchdog was last heard."""
TELEOP_S = 2.0
"""Teleop keeps its priority for this long after its last message, as between two key presses."""


class CommandSource(Check):
    """Our drive or agent. It answers the watchdog's reports even at rest, so silence is a fault."""

    def __init__(self, base: Base):
        self._base = base
        self._process: int | None = None
        self._commanded_s = self._changed_s = NEVER
        self.restart()

    def restart(self) -> None:
        self._velocity = ZERO

    def take(self, command: Command, issued_s: float, now: float) -> Reason:
        """`issued_s` is when the token that it echoes was issued. Returns any reason to stop."""
        if self._process not in (None, command.process):
            self._changed_s = now
        self._process = command.process
        if not _within(command.velocity, self._base):
            return Reason.VELOCITY_INVALID
        if issued_s >= self._commanded_s:
            self._commanded_s, self._velocity = issued_s, command.velocity
        return Reason.NONE

    def velocity(self, now: float) -> Velocity:
        return self._velocity

    def fault(self, now: float) -> Reason:
        if now - self._changed_s < QUIET_S:
            return Reason.DRIVE_CHANGED
        silent = now - self._commanded_s > self._base.timeout_s
        return Reason.DRIVE_SILENT if silent else Reason.NONE


class TwistSource(Check):
    """Any node that publishes a Twist, such as teleop or Nav2's controller. Silence means zero."""

    def __init__(self, base: Base):
        self._base = base
        self.restart()

    def restart(self) -> None:
        self._stream, self._velocity = Stream(self._base.timeout_s), ZERO
        self.heard_s, self._after_pause = NEVER, False

    def take(self, velocity: Velocity, sent_s: float, now: float) -> None:
        """`sent_s` is on the sender's clock, and reveals a message that was delayed in transit."""
        if self._stream.stamp_s == NEVER:  # one key press is one message, so the first must count
            self._stream.take(sent_s - 1e-3, now)
        counts, clipped = self._stream.take(sent_s, now) is not None, velocity.clipped(self._base)
        # A stream that is late from its first message on has a new clock, not a slow link.
        late = now - self._stream.taken_s > self._base.timeout_s / 2
        self._after_pause = late and (self._after_pause or now - self.heard_s > TELEOP_S)
        if self._after_pause:
            self._stream.resynchronise()
        finite = abs(sum(velocity)) < float("inf")
        self._velocity, self.heard_s = clipped if counts and finite else ZERO, now

    def velocity(self, now: float) -> Velocity:
        return self._velocity if now - self._stream.taken_s <= self._base.timeout_s else ZERO


class Teleop(TwistSource):
    """An operator's Twist, which has priority and can also move a disarmed robot.

    Some teleop nodes repeat their last velocity for ever. So after a stop, a stream that was
    already running moves nothing until it has sent zero or paused.
    """

    def __init__(self, base: Base):
        self._heard_s, self._latched = NEVER, False
        super().__init__(base)

    def latch(self, until_s: float = NEVER) -> None:
        """Ignore a stream that is running now, or that is first heard by about `until_s`."""
        self._latched, self._heard_s = True, max(self._heard_s, until_s)

    def release(self) -> None:
        self._latched, self._heard_s = False, NEVER

    def take(self, velocity: Velocity, sent_s: float, now: float) -> None:
        self._latched &= velocity != ZERO and now - self._heard_s < TELEOP_S
        self._heard_s = max(self._heard_s, now)
        super().take(ZERO if self._latched else velocity, sent_s, now)

    def in_use(self, now: float) -> bool:
        return now - self.heard_s < TELEOP_S


def _within(velocity: Velocity, base: Base) -> bool:
    """False for NaN too."""
    linear, angular, lateral = map(abs, velocity)
    return linear <= base.speed_m_s and angular <= base.turn_rad_s and lateral <= base.lateral_m_s
