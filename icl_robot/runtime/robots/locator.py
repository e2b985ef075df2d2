"""Where the robot is in the room, and whether that can be believed."""

from collections import deque
from typing import NamedTuple

from icl_robot.runtime.protocol import NEVER
from icl_robot.runtime.robots.plane import Pose, wrap
from icl_robot.runtime.robots.reasons import Reason
from icl_robot.settings.robots import Base

OUTAGE_S = 3.0
"""After a gap this long the pose's source may have restarted, with a new clock or a new zero."""
CLOCK_DRIFT = 1e-3
"""How much slower than ours the source's clock may run."""
HEADING_ERROR_RAD = 0.3
REST_S = 1.0
FARTHEST_M = 1e8


class Reading(NamedTuple):
    pose: Pose
    stamp_s: float
    frame: str = ""


class Locator:
    """`track` and `correct` return a reason to stop that the reading gives, or NONE.

    Args:
        anchor: The pose of the odometry's zero in the room, if that is known for good.
        real_time: Whether stamps keep pace with our clock, so that a backlog shows.
    """

    def __init__(self, base: Base, frame: str, anchor: Pose | None = None, real_time: bool = True):
        self._base, self._frame, self._real_time = base, frame, real_time
        self._anchor = self._lasting_anchor = Pose(0, 0) if base.pose == "mocap" else anchor
        self.stamp_s = NEVER
        self._history: deque[Reading] = deque(maxlen=512)
        self._taken_s = self._moved_s = NEVER
        self._least_delay_s = -NEVER
        self._flaw = Reason.NONE
        self._rest_point, self._driven_m = 0j, 0.0

    @property
    def pose(self) -> Pose | None:
        return self._anchor.then(self._history[-1].pose) if self._anchor and self._history else None

    def fault(self, now: float) -> Reason:
        if self._flaw:
            return self._flaw
        if now - self._taken_s > self._base.timeout_s:
            return Reason.POSE_STALE
        if self._anchor is None:
            return Reason.UNFIXED if self._base.pose == "amcl" else Reason.UNPLACED
        if self._base.pose != "mocap" and self._driven_m > self._base.odometry_range_m:
            return Reason.RANGE_SPENT
        return Reason.NONE

    def at_rest(self, now: float) -> bool:
        return now - self._moved_s > REST_S

    def track(self, reading: Reading, now: float) -> Reason:
        """Take in odometry, or a pose from motion capture."""
        self._flaw = self._inspect(reading, in_room=self._base.pose == "mocap")
        if self._flaw:
            return self._flaw
        if now - self._taken_s > OUTAGE_S:
            self._history.clear()
            self._anchor, self._least_delay_s = self._lasting_anchor, -NEVER
            if reading.stamp_s <= self.stamp_s or self.stamp_s == NEVER:
                self.stamp_s = reading.stamp_s  # it counts once the next shows that it advances
        if reading.stamp_s <= self.stamp_s:
            return Reason.NONE
        elapsed_s, self.stamp_s = reading.stamp_s - self.stamp_s, reading.stamp_s
        self._taken_s = max(self._taken_s, now - self._backlog_s(now, elapsed_s))
        jumped = bool(self._history) and self._apart(
            reading.pose, self._history[-1].pose, elapsed_s
        )
        step_m = abs(reading.pose.point - self._rest_point)
        if not self._history or jumped or step_m > self._base.pose_error_m:
            self._driven_m += step_m if self._history else 0
            self._rest_point, self._moved_s = reading.pose.point, now
        if jumped:
            self._history.clear()
            self._anchor = self._lasting_anchor
        self._history.append(reading)
        return Reason.POSE_JUMPED if jumped else Reason.NONE

    def correct(self, fix: Reading, now: float) -> Reason:
        """Take in AMCL's pose, which comes seldom and late, and is carried on by odometry."""
        if flaw := self._inspect(fix, in_room=True):
            self._anchor = None
            return flaw
        then = min(self._history, key=lambda each: abs(each.stamp_s - fix.stamp_s), default=None)
        if then is None or abs(then.stamp_s - fix.stamp_s) > self._base.timeout_s:
            return Reason.NONE
        while self._history[0] is not then:  # so that an older fix finds no odometry to match
            self._history.popleft()
        jumped = self._anchor and self._apart(fix.pose, self._anchor.then(then.pose), 0)
        self._anchor, self._driven_m = fix.pose.then(then.pose.inverse()), 0.0
        if jumped:
            self._moved_s = now
        return Reason.POSE_JUMPED if jumped else Reason.NONE

    def place(self, pose: Pose, now: float) -> bool:
        """An operator says that the robot stands here. Returns whether odometry can follow it."""
        if now - self._taken_s > self._base.timeout_s or not self.at_rest(now):
            return False
        if self._base.pose == "odometry":
            self._anchor, self._driven_m = pose.then(self._history[-1].pose.inverse()), 0.0
        return True

    def _inspect(self, reading: Reading, in_room: bool) -> Reason:
        point, heading_rad = reading.pose
        if not abs(point.real) + abs(point.imag) + abs(heading_rad) < FARTHEST_M:
            return Reason.POSE_INVALID
        in_other_frame = in_room and reading.frame.lstrip("/") != self._frame.lstrip("/")
        return Reason.POSE_FRAME if in_other_frame else Reason.NONE

    def _backlog_s(self, now: float, elapsed_s: float) -> float:
        """How much later than the quickest this reading is, as when a link lets a queue go."""
        delay_s = now - self.stamp_s
        self._least_delay_s = min(delay_s, self._least_delay_s + CLOCK_DRIFT * elapsed_s)
        return delay_s - self._least_delay_s if self._real_time else 0.0

    def _apart(self, one: Pose, other: Pose, elapsed_s: float) -> bool:
        """Whether no robot that obeys could have gone from one to the other."""
        base = self._base
        driven_m = min(1.5 * base.speed_m_s * elapsed_s, base.stopping_m)
        turned_rad = 1.5 * base.turn_rad_s * elapsed_s
        return (
            abs(one.point - other.point) > driven_m + 2 * base.pose_error_m
            or abs(wrap(one.heading_rad - other.heading_rad)) > turned_rad + HEADING_ERROR_RAD
        )
