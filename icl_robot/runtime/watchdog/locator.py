"""The robot's pose, and whether it can be trusted."""

import math
from bisect import bisect_left
from collections import deque
from operator import attrgetter
from typing import NamedTuple

from icl_robot.runtime.geometry import Pose, wrap
from icl_robot.runtime.protocol import NEVER
from icl_robot.runtime.watchdog.checks import Check
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.runtime.watchdog.stream import RESTART_S, Stream
from icl_robot.settings.robots import Base

HEADING_ERROR_RAD = 0.3
REST_S, REST_RAD = 1.0, 0.05
CONVERGING_S = 1.5
FARTHEST_M = 1e8
STEEPEST_RAD = 0.5
UNEVEN_M = 0.1
"""How far a mocap body can be below the frame's zero, or change its height, on one floor."""
ORIGIN = Pose(0, 0)


class Reading(NamedTuple):
    pose: Pose
    stamp_s: float
    frame: str = ""
    sigma_m: float = 0.0
    """The standard deviation that a localiser reports, in its worst direction."""
    sigma_rad: float = 0.0
    height_m: float = 0.0
    tilt_rad: float = 0.0
    """Between the body's z axis and the frame's."""


class Displacement(NamedTuple):
    """From one reading to the next, in the frame of the first."""

    pose: Pose
    elapsed_s: float


class ErrorBound:
    """The worst-case odometry error since the last placement or AMCL pose."""

    def __init__(self, base: Base, error_m: float = 0.0, error_rad: float = 0.0):
        self._base, self.start_m, self._heading_rad = base, error_m, error_rad
        self.drift_m = self.driven_m = self.turned_rad = 0.0

    def add(self, driven_m: float, turned_rad: float) -> None:
        """Unequal wheels also bend a straight run: by `distance_drift` radians a metre."""
        base = self._base
        self._heading_rad += base.turn_drift * turned_rad + base.distance_drift * driven_m
        self.drift_m += driven_m * math.hypot(self._heading_rad, base.distance_drift)
        self.driven_m += driven_m
        self.turned_rad += turned_rad

    @property
    def error_m(self) -> float:
        # AMCL reports a standard deviation, while a placement gives a hard bound.
        amcl = self._base.pose == "amcl"
        return math.hypot(self.start_m, self.drift_m) if amcl else self.start_m + self.drift_m


class Locator(Check):
    """Tracks the pose. `track` and `correct` return a reason to stop the robot, or NONE.

    Args:
        frame: The room's frame. With None the robot needs no localisation, only a pose topic.
        anchor: The pose of the odometry's origin in the room, if that is fixed and known.
        real_time: Whether stamps keep pace with our clock, so that a backlog shows.
    """

    def __init__(
        self, base: Base, frame: str | None, anchor: Pose | None = None, real_time: bool = True
    ):
        self._base, self._frame = base, frame
        self._drifts = frame is not None and base.pose != "mocap"
        self._anchor = self._lasting_anchor = anchor if self._drifts else ORIGIN
        placement = base.placement_m, math.radians(base.placement_deg)
        self._placement, self.bound = placement, ErrorBound(base, *placement)
        self.stream = Stream(base.timeout_s, real_time)
        self.step: Displacement | None = None
        """What the last call of `track` added, if anything."""
        self._history: deque[Reading] = deque(maxlen=512)
        self._flaw, self._unfixed = Reason.NONE, Reason.UNFIXED
        self._rest, self._moved_s = ORIGIN, NEVER
        self._frozen: Pose | None = None
        self._height_m, self._fixed_s, self._improved_s = 0.0, NEVER, NEVER

    @property
    def odometry(self) -> Pose:
        """The newest pose in the stream's own frame."""
        return self._history[-1].pose if self._history else ORIGIN

    @property
    def pose(self) -> Pose | None:
        return self._anchor.then(self._history[-1].pose) if self._anchor and self._history else None

    @property
    def elsewhere(self) -> bool:
        """Whether odometry has carried the robot from where it was placed."""
        moved = self.bound.driven_m > self._base.arrival_m or self.bound.turned_rad > 2 * REST_RAD
        return self._drifts and self._base.pose == "odometry" and bool(self._anchor) and moved

    @property
    def wants_a_fix(self) -> bool:
        """Whether to request an AMCL update: twice its error still exceeds pose_error_m."""
        return self._anchor is None or 2 * self.bound.error_m > self._base.pose_error_m

    def converging(self, now: float) -> bool:
        """Whether AMCL's error is barely acceptable, and still falling."""
        return self.wants_a_fix and now - self._improved_s < CONVERGING_S

    def odometry_at(self, stamp_s: float) -> Pose:
        """The odometry interpolated at this stamp, or else the nearest reading."""
        history = self._history
        index = bisect_left(history, stamp_s, key=attrgetter("stamp_s"))
        if not 0 < index < len(history):
            return self.odometry if index or not history else history[0].pose
        (one, from_s), (other, to_s) = history[index - 1][:2], history[index][:2]
        share, turn_rad = (stamp_s - from_s) / (to_s - from_s), other.heading_rad - one.heading_rad
        point = one.point + share * (other.point - one.point)
        return Pose(point, one.heading_rad + share * wrap(turn_rad))

    def age_s(self, now: float) -> float:
        return now - self.stream.taken_s

    def at_rest(self, now: float) -> bool:
        return now - self._moved_s > REST_S

    def fault(self, now: float) -> Reason:
        if self._flaw:
            return self._flaw
        if self.stream.whole_seconds:
            return Reason.COARSE_STAMPS
        if self.age_s(now) > self._base.timeout_s:
            return Reason.POSE_STALE
        if self._frozen == self.odometry:
            return Reason.POSE_FROZEN
        if self._anchor is None:
            return self._unfixed if self._base.pose == "amcl" else Reason.UNPLACED
        base, bound = self._base, self.bound
        spent = bound.error_m > base.pose_error_m or bound.driven_m > base.odometry_range_m
        return Reason.RANGE_SPENT if self._drifts and spent else Reason.NONE

    def restart(self) -> None:
        self._height_m = self._history[-1].height_m if self._history else 0.0

    def track(self, reading: Reading, now: float) -> Reason:
        """Take in odometry, or a pose from motion capture."""
        base, history, self.step = self._base, self._history, None
        mocap = base.pose == "mocap"
        self._flaw = self._inspect(reading, in_room=mocap)
        if self._flaw:
            return self._flaw
        restarted = now - self.stream.heard_s > max(RESTART_S, base.outage_s)
        if (elapsed_s := self.stream.take(reading.stamp_s, now)) is None:
            return Reason.NONE
        jumped = False
        if history and not restarted:  # after a long gap its source may have a new origin
            last = history[-1]
            jumped = self._apart(reading.pose, last.pose, elapsed_s, 2 * base.pose_error_m)
            if reading.stamp_s <= last.stamp_s:
                history.clear()
                self._fixed_s = NEVER
            if not jumped:
                self.step = Displacement(last.pose.inverse().then(reading.pose), elapsed_s)
        if self.step is None:
            history.clear()
            self._anchor, self._rest, self._moved_s = self._lasting_anchor, reading.pose, now
            self._height_m, self._fixed_s = reading.height_m, NEVER
        history.append(reading)
        self._note_motion(reading.pose, now)
        if jumped:
            return Reason.POSE_JUMPED
        if mocap and abs(reading.height_m - self._height_m) > UNEVEN_M:
            return Reason.POSE_TILTED
        return Reason.POSE_STALE if self.stream.resynchronise() else Reason.NONE

    def correct(self, fix: Reading, now: float) -> Reason:
        """Take in an AMCL pose. Those are rare and late, so odometry extrapolates from them."""
        if not self._drifts:
            return Reason.NONE
        if flaw := self._inspect(fix, in_room=True):
            self._anchor, self._unfixed = None, flaw
            return flaw
        history, error_m = self._history, self._base.pose_error_m
        slack_s = self._base.timeout_s
        if not history or not -slack_s <= fix.stamp_s - history[0].stamp_s:
            return Reason.NONE
        if fix.stamp_s > history[-1].stamp_s + slack_s or fix.stamp_s < self._fixed_s:
            return Reason.NONE
        self._fixed_s, then = fix.stamp_s, self.odometry_at(fix.stamp_s)
        # Two fixes that are each within the bound can be twice that apart, and their noise more.
        tolerance_m = 2 * error_m + 2 * (self.bound.start_m + min(fix.sigma_m, error_m))
        jumped = self._anchor and self._apart(fix.pose, self._anchor.then(then), 0, tolerance_m)
        if not (fix.sigma_m <= error_m and fix.sigma_rad <= HEADING_ERROR_RAD):
            if self._anchor and not jumped and fix.sigma_m <= 2 * error_m:
                return Reason.NONE  # keep extrapolating from the last good pose
            self._anchor, self._unfixed = None, Reason.UNCERTAIN
            return Reason.UNCERTAIN
        if self._anchor is None or fix.sigma_m < 0.95 * self.bound.start_m:
            self._improved_s = now
        self._anchor, self._unfixed = fix.pose.then(then.inverse()), Reason.UNFIXED
        self.bound = ErrorBound(self._base, fix.sigma_m, fix.sigma_rad)
        since = then.inverse().then(self.odometry)
        self.bound.add(abs(since.point), abs(since.heading_rad))
        if jumped:
            self._moved_s = now
        return Reason.POSE_JUMPED if jumped else Reason.NONE

    def place(self, pose: Pose, now: float) -> bool:
        """An operator says that the robot stands here. Returns whether odometry can follow it."""
        if self.age_s(now) > self._base.timeout_s or not self.at_rest(now):
            return False
        if self._drifts and self._base.pose == "odometry":
            self._anchor, self._rest = pose.then(self.odometry.inverse()), self.odometry
            self.bound = ErrorBound(self._base, *self._placement)
        return True

    def distrust(self) -> None:
        """The pose has not followed the robot, so localisation by odometry is lost."""
        self._anchor = self._lasting_anchor
        if self._base.pose == "mocap":
            self._frozen = self.odometry

    def _note_motion(self, pose: Pose, now: float) -> None:
        """Only what exceeds the pose's jitter counts."""
        driven_m = abs(pose.point - self._rest.point)
        turned_rad = abs(wrap(pose.heading_rad - self._rest.heading_rad))
        drove, turned = driven_m > self._base.arrival_m, turned_rad > REST_RAD
        if drove or turned:
            self.bound.add(driven_m * drove, turned_rad * turned)
            point = pose.point if drove else self._rest.point
            heading_rad = pose.heading_rad if turned else self._rest.heading_rad
            self._rest, self._moved_s = Pose(point, heading_rad), now

    def _inspect(self, reading: Reading, in_room: bool) -> Reason:
        point, heading_rad = reading.pose
        if not abs(point.real) + abs(point.imag) + abs(heading_rad) < FARTHEST_M:
            return Reason.POSE_INVALID
        on_floor = -UNEVEN_M <= reading.height_m <= self._base.height_m
        if in_room and not (on_floor and reading.tilt_rad < STEEPEST_RAD):
            return Reason.POSE_TILTED
        if in_room and self._frame and reading.frame.lstrip("/") != self._frame.lstrip("/"):
            return Reason.POSE_FRAME
        return Reason.NONE

    def _apart(self, one: Pose, other: Pose, elapsed_s: float, tolerance_m: float) -> bool:
        """Whether the poses are too far apart for a robot that keeps to its limits."""
        base = self._base
        driven_m = min(1.5 * base.top_speed_m_s * elapsed_s, base.stopping_m)
        turned_rad = 1.5 * base.turn_rad_s * elapsed_s
        return (
            abs(one.point - other.point) > driven_m + tolerance_m
            or abs(wrap(one.heading_rad - other.heading_rad)) > turned_rad + HEADING_ERROR_RAD
        )
