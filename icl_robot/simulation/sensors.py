"""What stands between a simulated robot's true pose and its watchdog: AMCL, and a poor link."""

import math
import random
from collections import deque
from typing import Generic, TypeVar

from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.watchdog.locator import Reading

T = TypeVar("T")


class Amcl:
    """AMCL's habits without its particles: seldom, late and noisy, and silent at rest."""

    UPDATE_M, UPDATE_RAD, DELAY_S = 0.25, 0.2, 0.08
    FIRST_SIGMA_M = 0.5
    """What RViz states for an initial pose. Each update halves it."""
    RAD_PER_M = 0.8
    """The heading's deviation, for each metre of the position's."""
    KEPT = 0.5
    """The share of its error that is still there after an update."""

    def __init__(self, error_m: float, frame: str, draws: random.Random):
        self._error_m, self._frame, self._random = error_m, frame, draws
        self._sigma_m, self._error = 2 * self.FIRST_SIGMA_M, [draws.gauss(0, 1) for _ in range(3)]
        self._last: Pose | None = None

    def request_update(self) -> None:
        """What its service `request_nomotion_update` does."""
        self._last = None

    def on_scan(self, true: Pose, odometry: Pose, stamp_s: float) -> Reading | None:
        if self._last:
            moved = self._last.inverse().then(odometry)
            if abs(moved.point) < self.UPDATE_M and abs(moved.heading_rad) < self.UPDATE_RAD:
                return None
        self._last, self._sigma_m = odometry, max(self._sigma_m / 2, self._error_m)
        fresh = math.sqrt(1 - self.KEPT**2)
        self._error = [self.KEPT * old + self._random.gauss(0, fresh) for old in self._error]
        x_m, y_m, turn_m = (self._sigma_m * error for error in self._error)
        pose = true.then(Pose(complex(x_m, y_m), self.RAD_PER_M * turn_m))
        return Reading(pose, stamp_s, self._frame, self._sigma_m, self.RAD_PER_M * self._sigma_m)


class Stalls:
    """A real TurtleBot3's link, as one bag of 69 s shows it.

    Odometry and scans were held up 12 times and then came in a burst, once after 1.2 s and
    otherwise after 0.26 to 0.32 s. One scan in 50 was lost.
    """

    EVERY_S, SHORT_S, LONG_S, LONG_SHARE, SCANS_LOST = 5.4, 0.26, 1.15, 1 / 12, 0.02

    def __init__(self, draws: random.Random):
        self._random, self._ends_s = draws, 0.0
        self._begins_s = draws.uniform(1, self.EVERY_S)

    def stalled(self, now: float) -> bool:
        if now >= self._begins_s:
            long = self._random.random() < self.LONG_SHARE
            self._ends_s = now + (self.LONG_S if long else self.SHORT_S)
            self._begins_s = self._ends_s + self._random.uniform(0.8, 2 * self.EVERY_S - 0.8)
        return now < self._ends_s

    def loses_scan(self) -> bool:
        return self._random.random() < self.SCANS_LOST


class Delay(Generic[T]):
    def __init__(self, delay_s: float):
        self._delay_s = delay_s - 1e-9
        self._under_way: deque[tuple[float, T]] = deque()

    def send(self, message: T, now: float) -> None:
        self._under_way.append((now + self._delay_s, message))

    def due(self, now: float) -> list[T]:
        found = []
        while self._under_way and self._under_way[0][0] <= now:
            found.append(self._under_way.popleft()[1])
        return found
