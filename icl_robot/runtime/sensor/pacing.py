"""When to decide: at the policy's rate, and where that allows, just as a scan arrives."""

import math

from icl_robot.runtime.protocol import NEVER

IN_STEP = 0.1
"""A lidar sets the pace if its period, or a multiple or a fraction, is this near the policy's."""
PULL = 0.2
"""The share of a period by which one decision may shift the schedule towards the lidar's."""


class Pacer:
    """Decisions are due once a period. A scan within half a period of that time takes its place.

    So a faster lidar has scans skipped, and between those of a slower one the policy decides on
    the last scan and a new pose. A lidar that is out of step, such as 7 Hz under 10, would make the
    periods uneven, and sets off no decision. Times are on the clock of the policy's rate.
    """

    def __init__(self, rate_hz: float):
        self.period_s = 1 / rate_hz
        self._due_s = self._scan_s = NEVER
        self._scan_period_s = math.inf

    def restart(self) -> None:
        """Make a decision due at once."""
        self._due_s = NEVER

    def on_scan(self, clock_s: float, scan_period_s: float) -> bool:
        """Whether to decide on this scan. `scan_period_s` is the lidar's usual one."""
        shorter_s, longer_s = sorted((self.period_s, scan_period_s))
        if not (shorter_s and abs(math.remainder(longer_s, shorter_s)) < IN_STEP * self.period_s):
            self._scan_period_s = math.inf
            return False
        self._scan_s, self._scan_period_s = clock_s, scan_period_s
        return clock_s >= self._due_s - shorter_s / 2

    @property
    def deadline_s(self) -> float:
        """When to decide if no scan has come."""
        latest_s = self._due_s + self.period_s / 2
        return latest_s if self._scan_s + self._scan_period_s < latest_s else self._due_s

    def is_due(self, clock_s: float) -> bool:
        clock_was_reset = self._due_s - clock_s > 2 * self.period_s
        return clock_s >= self.deadline_s or clock_was_reset

    def decided(self, clock_s: float) -> None:
        off_s, period_s = clock_s - self._due_s, self.period_s
        if abs(off_s) > period_s:
            self._due_s = clock_s
        elif clock_s == self._scan_s:
            self._due_s += min(max(off_s, -PULL * period_s), PULL * period_s)
        elif self._scan_s + self._scan_period_s < clock_s:
            self._scan_period_s = math.inf  # it is overdue, so no further decision waits for it
        self._due_s += period_s
