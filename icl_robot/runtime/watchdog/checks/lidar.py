"""Limits the speed so that the robot can always stop short of what its lidar sees."""

import cmath
import math
from collections import deque
from statistics import median

import numpy as np

from icl_robot.runtime.watchdog.checks import Check
from icl_robot.runtime.watchdog.checks.slip import SlipCheck
from icl_robot.runtime.watchdog.locator import Locator
from icl_robot.runtime.watchdog.obstacles import ObstacleTracker
from icl_robot.runtime.watchdog.protocol import ZERO, Velocity
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.runtime.watchdog.stream import Stream
from icl_robot.sensing.scan import Mount, Points, Ranges, Scan, clean, directions, is_valid
from icl_robot.settings.robots import Base, approach_speed

MISSED_SCANS = 2.5
LONGEST_WAIT_S = 0.55
"""A lidar is silent after MISSED_SCANS periods, but no later than this or `timeout_s`."""
SAME_CLOCK_S = 10.0
"""A scan that is stamped less than this before the odometry is that late, not on another clock."""
SAME_PATH_M = 0.005
BRAKING_STEPS = 8
STRAIGHT = 1e-3
"""A curvature, in 1/m, below which a path counts as a line."""


class LidarCheck(Check):
    """The footprint is a circle, so the robot may turn on the spot unless something is inside it.

    Args:
        fleet: Whether a narrow obstacle may be the lidar turret of a wider robot.
    """

    def __init__(self, base: Base, locator: Locator, fleet: bool = False, real_time: bool = True):
        self._base, self._locator, self._fleet = base, locator, fleet
        self.mount = Mount.of(base)
        self._stream = Stream(LONGEST_WAIT_S, real_time)
        self._periods_s: deque[float] = deque(maxlen=5)
        self._timeout_s, self._taken_s, self._valid = base.timeout_s, self._stream.taken_s, False
        self._obstacles, self._slip = ObstacleTracker(base, fleet), SlipCheck()
        self._scanned_at, self._sweep_s = locator.odometry, 0.0

    def restart(self) -> None:
        self._slip.restart()

    def forget(self) -> None:
        """A person has seen to the robot, so what its lidar no longer sees is gone."""
        self._obstacles.forget()

    def age_s(self, now: float) -> float:
        return now - self._taken_s

    def on_scan(self, scan: Scan, now: float) -> Reason:
        """Returns a reason to stop that the scan gives, or NONE."""
        stream, base = self._stream, self._base
        before_s = stream.taken_s
        if stream.take(scan.stamp_s, now) is None or self.mount is None:
            return Reason.NONE
        self._periods_s.append(min(stream.taken_s - before_s, LONGEST_WAIT_S))
        period_s = median(self._periods_s)
        self._timeout_s = max(base.timeout_s, min(MISSED_SCANS * period_s, LONGEST_WAIT_S))
        ranges = clean(scan, self.mount)
        self._valid = is_valid(scan, ranges)
        sweep_s = scan.time_increment * len(ranges)
        sweep_s = sweep_s if 0 < sweep_s < 2 * LONGEST_WAIT_S else 0.0
        clock_s = self._locator.stream.senders_time(now)
        late_s = clock_s - scan.stamp_s
        if base.pose == "mocap" or not -base.delay_s < late_s < SAME_CLOCK_S:
            late_s = now - stream.taken_s + sweep_s
        self._taken_s = min(stream.taken_s, now - (late_s - period_s - base.delay_s))
        began_s = clock_s - max(late_s, sweep_s)
        first, last = (self._locator.odometry_at(began_s + each) for each in (0, sweep_s))
        if self._valid:
            self._scanned_at, self._sweep_s = last, sweep_s
            self._obstacles.update(scan, ranges, self.mount, first, last, now)
            if self._slip.due(last) and self._slip.slips(_returns(scan, ranges, self.mount), last):
                return Reason.SLIPPING
        return Reason.SCAN_STALE if stream.resynchronise() else Reason.NONE

    def fault(self, now: float) -> Reason:
        if self.mount is None:
            return Reason.NO_MOUNT if self._stream.stamp_s > -math.inf else Reason.SCAN_STALE
        if self._stream.whole_seconds:
            return Reason.COARSE_STAMPS
        if now - self._taken_s > self._timeout_s:
            return Reason.SCAN_STALE
        return Reason.NONE if self._valid else Reason.SCAN_INVALID

    def limit(
        self, wanted: Velocity, moving: Velocity, now: float, by_pose: bool = True
    ) -> tuple[Velocity, Reason]:
        """Without `by_pose`, the robot is taken to have gone at full speed since the scan."""
        if wanted == ZERO:
            return wanted, Reason.NONE
        base, pose, age_s = self._base, self._locator.odometry, self._locator.age_s(now)
        if not by_pose:
            pose, age_s = self._scanned_at, self.age_s(now) + self._sweep_s
        points, reach_m = self._obstacles.around(pose)
        reaction_s, speed_m_s = base.reaction_s + age_s, abs(wanted.planar)
        gap_m = float((np.abs(points) - reach_m).min()) if len(points) else math.inf
        velocity, reason = wanted, Reason.NONE
        if speed_m_s:
            safe_m_s, reason = self._speed_in_view(wanted, reaction_s), Reason.BLIND
            if safe_m_s and gap_m < self._needed_m(speed_m_s, reaction_s):
                clear_m_s = self._clear_speed(points, reach_m, wanted, moving, reaction_s)
                if clear_m_s < safe_m_s:
                    safe_m_s, reason = clear_m_s, Reason.OBSTACLE
            others_s = reaction_s + self.age_s(now)  # they have moved since the scan
            if safe_m_s and self._fleet and gap_m < 2 * self._needed_m(speed_m_s, others_s):
                sharing_m_s = self._speed_among_robots(points, reach_m, wanted.planar, others_s)
                if sharing_m_s < safe_m_s:
                    safe_m_s, reason = sharing_m_s, Reason.OBSTACLE
            if safe_m_s < min(base.least_speed_m_s, speed_m_s):
                velocity = Velocity(0.0, wanted.angular_rad_s)
            elif safe_m_s < speed_m_s:
                velocity = Velocity(*(each * safe_m_s / speed_m_s for each in wanted))
        if velocity.angular_rad_s and gap_m < self._needed_m(abs(moving.planar), reaction_s):
            touching = not velocity.planar and np.abs(points).min() < base.radius_m
            if touching or self._swerves_into(points, reach_m, velocity, moving, reaction_s):
                return ZERO, Reason.OBSTACLE
        return velocity, Reason.NONE if velocity == wanted else reason

    def _needed_m(self, speed_m_s: float, reaction_s: float) -> float:
        base = self._base
        braking_s = speed_m_s / (2 * base.acceleration_m_s2)
        return speed_m_s * (reaction_s + braking_s) + base.clearance_m / 2

    def _speed_in_view(self, wanted: Velocity, reaction_s: float) -> float:
        """The speed at which its stopping path stays within the lidar's range and field of view."""
        base, seen, speed_m_s = self._base, self._obstacles, abs(wanted.planar)
        if not seen.sees(wanted.planar):
            return 0.0
        stopping_s = reaction_s + speed_m_s / (2 * base.acceleration_m_s2)
        swing_rad = abs(wanted.angular_rad_s) * stopping_s
        turning_m_s = speed_m_s * seen.spare_view_rad / max(swing_rad, 1e-9)
        in_range_m_s = approach_speed(max(seen.sight_m, 0), reaction_s, base.acceleration_m_s2)
        return min(speed_m_s, turning_m_s, in_range_m_s)

    def _speed_among_robots(
        self, points: Points, reach_m: Ranges, way: complex, reaction_s: float
    ) -> float:
        """The speed at which it stops within its own half of the gap to each other robot.

        Two robots whose paths converge are in each other's path only when it is too late.
        """
        base = self._base
        ahead = (points * (abs(way) / way)).real
        robots = (reach_m > base.radius_m + base.clearance_m) & (ahead > 0)
        away_m, lag = np.abs(points[robots]), base.acceleration_m_s2 * reaction_s
        gap_m = np.maximum(away_m - reach_m[robots] + base.clearance_m / 2, 0)
        closing_m_s = np.sqrt(lag**2 + base.acceleration_m_s2 * gap_m) - lag
        return float((closing_m_s * away_m / ahead[robots]).min(initial=math.inf))

    def _swerves_into(
        self, points: Points, reach_m: Ranges, asked: Velocity, moving: Velocity, reaction_s: float
    ) -> bool:
        """Whether this turn steers a base that is still shedding speed into something."""
        base = self._base
        if abs(moving.planar - asked.planar) < base.least_speed_m_s or not moving.planar:
            return False
        turning_s = reaction_s + abs(asked.angular_rad_s) / (2 * base.turn_acceleration_rad_s2)
        step_s = (reaction_s + abs(moving.planar) / base.acceleration_m_s2) / BRAKING_STEPS
        most_m_s, planar, path = base.acceleration_m_s2 * step_s, moving.planar, [0j]
        for step in range(BRAKING_STEPS):
            middle_s = (step + 0.5) * step_s
            change = (asked.planar if middle_s < reaction_s else 0) - planar
            change *= min(most_m_s / max(abs(change), 1e-9), 1)
            heading = cmath.rect(step_s, asked.angular_rad_s * min(middle_s, turning_s))
            path.append(path[-1] + (planar + change / 2) * heading)
            planar += change
        apart_m = np.abs(points - np.array(path)[:, None])
        least_m = np.minimum(reach_m - base.clearance_m / 2, apart_m[0] - SAME_PATH_M)
        return bool(np.count_nonzero(apart_m < least_m))

    def _clear_speed(
        self, points: Points, reach_m: Ranges, wanted: Velocity, moving: Velocity, reaction_s: float
    ) -> float:
        base, speed_m_s = self._base, abs(wanted.planar)
        needed_m, spare_m = self._needed_m(speed_m_s, reaction_s), base.clearance_m / 2

        def along(way: complex, curvature: float) -> float:
            room_m = free_distance(points * (abs(way) / way), reach_m, curvature) - spare_m
            return approach_speed(max(room_m, 0), reaction_s, base.acceleration_m_s2)

        way, curvature = wanted.planar, wanted.angular_rad_s / speed_m_s
        if not (safe_m_s := min(speed_m_s, along(way, curvature))):
            return 0.0
        # The base takes time to change its turn, and meanwhile follows the arc that it is on.
        present_way = moving.planar if (moving.planar / way).real > 0 else way
        present = moving.angular_rad_s / max(abs(moving.planar), safe_m_s)
        apart_rad = abs(cmath.phase(present_way / way)) + abs(present - curvature) * needed_m / 2
        same_path = apart_rad * needed_m < SAME_PATH_M
        return safe_m_s if same_path else min(safe_m_s, along(present_way, present))


def free_distance(points: Points, reach_m: Ranges, curvature: float) -> float:
    """How far the centre can go along an arc before it is within `reach_m` of its point.

    The arc starts at the origin along x, and bends left for a positive curvature. A point that is
    within reach already blocks only motion towards it.
    """
    x, y = points.real, points.imag
    if abs(curvature) < STRAIGHT:
        ahead = (np.abs(y) < reach_m) & (x > 0)
        free_m = x[ahead] - np.sqrt(reach_m[ahead] ** 2 - y[ahead] ** 2)
    else:
        radius_m = 1 / abs(curvature)
        inward = radius_m - (y if curvature > 0 else -y)
        from_centre_m = np.hypot(x, inward) + 1e-9
        swept = np.abs(from_centre_m - radius_m) < reach_m
        if not np.count_nonzero(swept):
            return math.inf
        x, inward, from_centre_m, reach_m = (a[swept] for a in (x, inward, from_centre_m, reach_m))
        nearest_rad = np.arctan2(x, inward) % math.tau
        cosine = (from_centre_m**2 + (radius_m**2 - reach_m**2)) / (2 * radius_m * from_centre_m)
        free_m = radius_m * (nearest_rad - np.arccos(np.maximum(np.minimum(cosine, 1), -1)))
    return max(float(free_m.min()), 0) if len(free_m) else math.inf


def _returns(scan: Scan, ranges: Ranges, mount: Mount) -> Points:
    hit = ranges < np.inf
    points: Points = mount.origin + ranges[hit] * directions(scan, mount)[hit]
    return points
