"""What the watchdog checks before it lets a velocity through. Times are on a steady clock."""

from icl_robot.runtime.watchdog.protocol import Velocity
from icl_robot.runtime.watchdog.reasons import Reason


class Check:
    """A reason in `GAPS` or `IN_THE_WAY` holds the robot. Any other disarms it."""

    def fault(self, now: float) -> Reason:
        """Why the robot may not move at all, or be armed."""
        return Reason.NONE

    def limit(self, wanted: Velocity, moving: Velocity, now: float) -> tuple[Velocity, Reason]:
        """The part of `wanted` that is safe at the velocity `moving`, and why it was cut."""
        return wanted, Reason.NONE

    def restart(self) -> None:
        """The robot has just been armed or disarmed."""
