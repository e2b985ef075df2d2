"""What the watchdog checks before it lets a velocity through. Times are on a steady clock."""

from icl_robot.runtime.watchdog.protocol import Velocity
from icl_robot.runtime.watchdog.reasons import Reason


class Check:
    """The watchdog holds the robot for a reason in `GAPS` or `IN_THE_WAY`, and disarms it for any
    other.
    """

    def fault(self, now: float) -> Reason:
        """Why the robot may not move at all, or be armed."""
        return Reason.NONE

    def limit(self, wanted: Velocity, moving: Velocity, now: float) -> tuple[Velocity, Reason]:
        """The part of `wanted` that is safe for a base that is `moving`, and the reason for any
        cut.
        """
        return wanted, Reason.NONE

    def restart(self) -> None:
        """The robot has just been armed or disarmed."""
