"""One goal from its arrival to its end, and the reward for it."""

import math
from dataclasses import dataclass

from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.sensor.protocol import GoalResult, Outcome
from icl_robot.runtime.watchdog.locator import Reading

PROGRESS_M = 0.1
"""A robot makes progress by coming this much nearer to its goal than it has been."""
PATH_STEP_M = 0.05
"""Shorter steps are left out of the path's length, since most of theirs is noise."""


@dataclass
class Trip:
    episode: int
    sent: Reading | None
    """The goal as it came. A policy that reads no goal has none."""
    arrived_s: float
    """On the steady clock. The other times are on the clock of the policy's rate."""
    goal: Pose | None = None
    """In the frame of the robot's pose, once it has started."""
    waypoint: Pose | None = None
    """What the policy is given in its place, on a map."""
    detour_m: float = 0.0
    """How much longer the route is than the straight line."""
    of_work: bool = False
    """Whether the robot gave itself this goal."""
    tracked: bool = False
    """Whether the goal follows corrections of its frame."""
    started_s: float | None = None
    decisions: int = 0
    swapped: bool = False
    """Whether two policies have driven it, so that its reward says nothing about either."""
    site_reward: float = 0.0
    path_m: float = 0.0
    first_m: float = math.inf
    remaining_m: float = math.inf
    progressed_s: float = 0.0
    _nearest_m: float = math.inf
    _point: complex | None = None

    @property
    def aim(self) -> Pose | None:
        return self.waypoint or self.goal

    def rerouted(self, point: complex) -> None:
        """Progress now counts along the new route."""
        assert self.goal
        self._nearest_m = abs(self.goal.point - point) + self.detour_m

    def follow(self, point: complex, clock_s: float) -> None:
        """The robot is here now."""
        if self._point is None:
            self._point = point
        elif (step_m := abs(point - self._point)) > PATH_STEP_M:
            self._point, self.path_m = point, self.path_m + step_m
        if self.goal:
            self.remaining_m = abs(self.goal.point - point) + self.detour_m
            if self.first_m == math.inf:
                self.first_m = self.remaining_m
            if self.remaining_m < self._nearest_m - PROGRESS_M or clock_s < self.progressed_s:
                self._nearest_m, self.progressed_s = self.remaining_m, clock_s

    def result(self, run: int, outcome: Outcome, reason: str, clock_s: float) -> GoalResult:
        point = self.sent.pose.point if self.sent else math.nan
        return GoalResult(
            run=run,
            episode=self.episode,
            outcome=outcome,
            reason=reason,
            goal=(point.real, point.imag) if math.isfinite(point.real + point.imag) else None,
            frame=self.sent.frame if self.sent else "",
            decisions=self.decisions,
            duration_s=0.0 if self.started_s is None else max(clock_s - self.started_s, 0),
            path_m=self.path_m,
            remaining_m=self.remaining_m if math.isfinite(self.remaining_m) else None,
        )

    def reward(self, result: GoalResult, tolerance_m: float, speed_m_s: float) -> float:
        """1 for a straight drive at top speed, less for a slower one, and 0 for not arriving."""
        least_s = (self.first_m - tolerance_m) / speed_m_s
        return least_s / max(result.duration_s, least_s) if result.outcome == "reached" else 0.0
