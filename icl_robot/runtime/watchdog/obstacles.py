"""What is near the robot and which directions its lidar covers, from the latest scans."""

import cmath
import math

import numpy as np
from numpy.typing import NDArray

from icl_robot.runtime.geometry import Pose, wrap
from icl_robot.sensing.scan import ERROR_CODES_M, Mount, Points, Ranges, Scan, directions
from icl_robot.settings.robots import Base

UNDECLARED_RANGE_MIN_M = 0.16
"""For a driver that declares a `range_min` of 0, as the LDS-02's does."""
VANISHING_M = 0.03
"""A return that vanishes this near to `range_min` has come closer, not gone away."""
LONGEST_APPROACH_M = 0.3
"""What an obstacle can close in between two scans. More is a new obstacle."""
MEMORY_S = 1.5
"""A dark or shiny leg gives no return in some scans, so a point outlasts this long without one."""
MOST_REMEMBERED, MERGED_M = 500, 0.02
AHEAD_RAD = math.radians(60)
"""The lidar must cover this much to each side of the way, or all of its own field of view."""
BLIND_RAD = math.radians(10)
"""A gap in the beams that is wider than this is a blind sector."""
OLDEST_BEAM_S = 0.75
CLUSTER_GAP_M = 0.07
SAME_WALL_M = 0.04
NARROW, STILL_NARROW = 0.7, 1.1
"""In the robot's radii: how wide a new turret may be, and one that noise has smeared."""
NO_POINTS = np.zeros(0, np.complex128)


class ObstacleTracker:
    """Points are kept in the odometry's frame, so that motion since the scan is counted."""

    def __init__(self, base: Base, fleet: bool):
        self._base, self._fleet = base, fleet
        self._reach_m = base.radius_m + base.clearance_m
        # What the robot can come near to before the next scan, and then stop short of.
        travel_m = base.top_speed_m_s * (base.timeout_s + OLDEST_BEAM_S)
        self._horizon_m = (3 if fleet else 1.5) * self._reach_m + base.stopping_m + travel_m
        self._points = self._visible = self._remembered = self._walls = self._turrets = NO_POINTS
        self._seen_s: Ranges = np.zeros(0)
        """When each remembered point was last seen, or was last where it cannot be seen."""
        self._scanned_s = 0.0
        self.sight_m = 0.0
        """How far the robot can go before its clearance reaches past the lidar's range."""
        self._reaches_m: Ranges = np.zeros(0)
        self._lidar_at, self._nearest_m, self._closing_m = 0j, math.inf, 0.0
        self._writes_inf = False
        self._known: Points | None = NO_POINTS
        """The directions of the beams that say something, or None if they do all round."""
        self._half_view_rad = self._widest_gap_rad = 0.0
        self._covered: dict[float, bool] = {}

    def forget(self) -> None:
        self._remembered, self._seen_s = NO_POINTS, np.zeros(0)

    def update(
        self, scan: Scan, ranges: Ranges, mount: Mount, first: Pose, last: Pose, now: float
    ) -> None:
        """Take in a cleaned scan, whose first and last beams were taken at these poses."""
        fan, raw = directions(scan, mount), np.asarray(scan.ranges)
        self._note_coverage(scan, raw, fan, mount)
        self._remember(scan, ranges, mount, last, now)
        self.sight_m = scan.range_max - self._reach_m - abs(mount.origin)
        horizon_m = self._horizon_m + abs(mount.origin)
        if self._nearest_m >= horizon_m and not len(self._points):
            return
        near = (ranges < horizon_m).nonzero()[0]
        local = mount.origin + ranges[near] * fan[near]
        if self._nearest_m <= max(scan.range_min, ERROR_CODES_M):
            too_close = raw[near] == -np.inf
            # It may be anywhere up to `range_min`, so it is put where it blocks the way.
            edge = mount.origin + scan.range_min * fan[near[too_close]]
            inside_m = self._reach_m - self._base.clearance_m / 2
            local[too_close] = edge / np.maximum(np.abs(edge) / inside_m, 1)
        share, turn_rad = near / len(ranges), wrap(last.heading_rad - first.heading_rad)
        turned = np.exp(1j * (first.heading_rad + share * turn_rad))
        self._visible = first.point + share * (last.point - first.point) + local * turned
        self._points = np.concatenate([self._visible, self._remembered])
        self._reaches_m = np.full(len(self._points), self._reach_m)
        if self._fleet and len(near):
            hidden_m = self._base.radius_m / 2 + abs(mount.origin)
            self._reaches_m[: len(near)] += hidden_m * self._find_turrets(self._visible)

    def around(self, pose: Pose) -> tuple[Points, Ranges]:
        """The points in the frame of this pose, and how near its centre may come to each."""
        if not len(self._points):
            return NO_POINTS, self._reaches_m
        return (self._points - pose.point) * cmath.rect(1, -pose.heading_rad), self._reaches_m

    def sees(self, way: complex) -> bool:
        """Whether no blind sector lies in this direction."""
        if self._known is None:
            return True
        way_rad = cmath.phase(way)
        if way_rad not in self._covered:
            half_rad = min(AHEAD_RAD, self._half_view_rad)
            off_rad = np.angle(self._known * way.conjugate())
            within = np.sort(off_rad[np.abs(off_rad) < half_rad])
            gaps_rad = np.diff(within, prepend=-half_rad, append=half_rad)
            self._covered[way_rad] = bool(len(within) and gaps_rad.max() <= self._widest_gap_rad)
        return self._covered[way_rad]

    @property
    def spare_view_rad(self) -> float:
        """How far the way can swing before it nears the edge of the field of view."""
        all_round = 2 * self._half_view_rad + self._widest_gap_rad >= math.tau
        return math.inf if all_round else max(self._half_view_rad - AHEAD_RAD, BLIND_RAD)

    def _note_coverage(self, scan: Scan, raw: Ranges, fan: Points, mount: Mount) -> None:
        # A driver that writes +inf for no return follows REP-117, where NaN is a blind beam.
        self._writes_inf = self._writes_inf or bool(np.count_nonzero(raw == np.inf))
        blind = np.isnan(raw) if self._writes_inf else np.zeros(len(raw), bool)
        if mount.self_m:
            blind |= (raw > ERROR_CODES_M) & (raw <= mount.self_m)
        step_rad = abs(scan.angle_increment)
        self._half_view_rad, self._covered = step_rad * (len(raw) - 1) / 2, {}
        self._widest_gap_rad = max(BLIND_RAD, 1.5 * step_rad)
        whole = self.spare_view_rad == math.inf and not np.count_nonzero(blind)
        self._known = None if whole else fan[~blind]

    def _remember(self, scan: Scan, ranges: Ranges, mount: Mount, pose: Pose, now: float) -> None:
        """Keep the earlier points in whose direction this scan has no return.

        Most drivers say "no return" also for what is too close. Such a point, like one that has
        left the field of view, is kept until the lidar can see its place again.
        """
        lidar = pose.then(Pose(mount.origin, mount.yaw_rad))
        least_m = scan.range_min or UNDECLARED_RANGE_MIN_M
        near_m = least_m + VANISHING_M
        coming_m = near_m if self._writes_inf else near_m + 1.5 * self._closing_m
        expected_m = self._nearest_m - abs(lidar.point - self._lidar_at)
        self._lidar_at, self._nearest_m = lidar.point, float(ranges.min())
        gain_m = expected_m - self._nearest_m
        self._closing_m = gain_m if 0 < gain_m <= LONGEST_APPROACH_M else 0.0
        before_s, self._scanned_s = self._scanned_s, now
        if not len(self._points):
            return
        into_lidar = cmath.rect(1, -lidar.heading_rad)
        points = (np.concatenate([self._visible, self._remembered]) - lidar.point) * into_lidar
        step_rad = scan.angle_increment
        angles_rad = np.arctan2(-points.imag if mount.upside_down else points.imag, points.real)
        steps = (angles_rad - (scan.angle_min - step_rad / 2)) / step_rad
        beams = (steps % abs(math.tau / step_rad)).astype(np.intp)
        beyond = (beams >= len(ranges)) & (self.spare_view_rad < math.inf)
        kept = (beyond | (ranges.take(beams, mode="clip") == np.inf)).nonzero()[0]
        if not len(kept):
            self.forget()
            return
        new = kept < len(self._visible)
        seen_s = np.concatenate([np.full(len(self._visible), before_s), self._seen_s])[kept]
        points, beyond = points[kept], beyond[kept]
        away_m = np.abs(points)
        too_close = away_m < np.where(new, coming_m, near_m)
        points /= np.where(too_close, np.maximum(away_m / least_m, 1), 1)
        seen_s = np.where(too_close | beyond, now, seen_s)
        alive = (seen_s > now - MEMORY_S) & (away_m < self._horizon_m + abs(mount.origin))
        self._remembered, self._seen_s = lidar.point + points[alive] / into_lidar, seen_s[alive]
        if len(self._seen_s) > MOST_REMEMBERED:
            _, one_each = np.unique((self._remembered / MERGED_M).round(), return_index=True)
            self._remembered, self._seen_s = self._remembered[one_each], self._seen_s[one_each]

    def _find_turrets(self, points: Points) -> NDArray[np.bool_]:
        """Which of the points, in the order of their beams, may be another robot's lidar.

        A turret is a narrow cluster. So is a door's jamb from beside it, but that was a wall.
        """
        looped = np.concatenate([points[-1:], points, points])
        gaps = np.abs(points - looped[: len(points)]) > CLUSTER_GAP_M
        starts = gaps.nonzero()[0].tolist() or [0]
        shift = starts[0]  # the last cluster wraps round
        ordered = looped[1 + shift :][: len(points)]
        edges = np.array([*starts, shift + len(points)])
        firsts, counts = edges[:-1] - shift, edges[1:] - edges[:-1]
        centres = np.add.reduceat(ordered, firsts) / counts
        radii_m = np.maximum.reduceat(np.abs(ordered - centres.repeat(counts)), firsts)
        radius_m = self._base.radius_m
        narrow, walls = radii_m < NARROW * radius_m, NO_POINTS
        if len(self._turrets):
            followed = np.abs(centres[:, None] - self._turrets).min(axis=1) < radius_m
            narrow |= followed & (radii_m < STILL_NARROW * radius_m)
        wide = ordered[~narrow.repeat(counts)]
        if np.count_nonzero(narrow) and len(self._walls):
            # The wall's old point is kept, so that a robot which leaves a wall is seen as one.
            walls = self._walls[np.abs(centres[narrow, None] - self._walls).argmin(axis=1)]
            apart = np.abs(centres[narrow] - walls) > SAME_WALL_M
            narrow[narrow], walls = apart, walls[~apart]
        self._walls, self._turrets = np.concatenate([wide, walls]), centres[narrow]
        turrets = narrow.repeat(counts)
        return np.concatenate([turrets[-shift:], turrets[:-shift]])
