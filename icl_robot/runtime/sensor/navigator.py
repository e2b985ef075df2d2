"""Gives the policy a waypoint on the route to each goal, and finds a detour round a blockage."""

import cmath
import random
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from icl_robot.errors import UserError
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.sensor.frames import Frames
from icl_robot.runtime.sensor.inputs import Sensors
from icl_robot.runtime.sensor.protocol import Plan
from icl_robot.runtime.sensor.trip import Trip
from icl_robot.runtime.watchdog.obstacles import NO_POINTS
from icl_robot.sensing.occupancy_map import OCCUPIED, UNKNOWN, OccupancyMap, read_map
from icl_robot.sensing.route_planner import Planner, Route
from icl_robot.sensing.scan import Points
from icl_robot.settings.fleet import WorkSettings
from icl_robot.settings.robots import Base
from icl_robot.settings.world import MAX_COORDINATE_M, MapSource

ROUNDS = 100
"""Of the search in one call, so that a large map holds up no command."""
STALLED_S = (3.0, 7.0)
"""A robot that makes no progress for a time in this range plans a detour. The time is random, so
that of two robots that meet in a narrow aisle only one turns back."""
MAX_DETOURS = 12
SCAN_AGE_S, STEADY_RAD, STEADYING_S = 0.4, 0.15, 1.0
"""A scan is placed by the present pose. That holds if the robot has turned less than this while the
scan was taken and sent. A detour waits this much longer for such a scan."""
NEAR_RADII = 8
"""A detour avoids what the lidar sees within this many of the robot's radii."""


class Navigator:
    """It keeps a trip's `waypoint`, which like the goal is in the frame of the robot's pose."""

    def __init__(
        self, source: MapSource, lookahead_m: float, sensors: Sensors, frames: Frames, seed: int
    ):
        self.frame, self._lookahead_m = source.frame, lookahead_m
        self._sensors, self._frames, self._random = sensors, frames, random.Random(seed)
        self.grid, self.planner = load_planner(source, sensors.base)
        self._origin: Pose | None = None
        """Where the map lies in the frame of the robot's pose."""
        self._trip: Trip | None = None
        self._goal, self._within_m = 0j, 0.0
        """On the map, as are all points below."""
        self._route: Route | None = None
        self._searching: Route | None = None
        self._obstacles = NO_POINTS
        self._detours, self._planned_s, self._patience_s = 0, 0.0, 0.0

    @property
    def pose(self) -> Pose | None:
        """The robot's on the map, if that is known."""
        if not (self._origin and self._sensors.reading):
            return None
        pose = self._origin.inverse().then(self._sensors.reading.pose)
        return pose if abs(pose.point) + abs(pose.heading_rad) < MAX_COORDINATE_M else None

    @property
    def why_lost(self) -> str:
        return (
            f"It does not know where it is in the frame {self.frame!r}. Give its localiser an "
            "initial pose. That needs `pose: amcl` or `pose: mocap` under base, or tf2_ros."
        )

    def locate(self, driving: bool) -> None:
        """While the localiser is silent, a robot that is driving goes on by its last correction."""
        if (origin := self._frames.origin_of(self.frame)) or not driving:
            self._origin = origin

    def plan(self, trip: Trip, within_m: float, clock_s: float) -> Plan | None:
        """Call it while `pose` is known, until it gives the plan. With no route that is empty."""
        if trip is not self._trip:
            assert self._origin
            assert trip.goal
            self._trip, self._goal = trip, self._origin.inverse().then(trip.goal).point
            self._within_m, self._obstacles, self._detours = within_m, NO_POINTS, 0
            self._route, self._searching = None, self.planner.route(self._goal, within_m)
        return self._search(trip, clock_s)

    def replan(self, trip: Trip, clock_s: float) -> Plan | None:
        """Begin a detour if the robot is stalled, and end it once the way is seen to be clear."""
        steady = self._frames.turned_rad(SCAN_AGE_S) < STEADY_RAD
        waited_s = clock_s - max(trip.progressed_s, self._planned_s)
        stalled = waited_s > self._patience_s + (0 if steady else STEADYING_S)
        stalled &= self._detours < MAX_DETOURS
        looks = stalled or (steady and len(self._obstacles))
        if looks and not self._searching and (pose := self.pose):
            planner, here, obstacles = self.planner, pose.point, self._obstacles
            seen = cmath.rect(1, pose.heading_rad) * self._sensors.returns()
            kept = obstacles[~(_seen_past(obstacles - here, seen, planner.radius_m) & steady)]
            if stalled:
                cells = planner.cells_at(here + seen[np.abs(seen) < NEAR_RADII * planner.radius_m])
                unmapped = cells[np.isfinite(planner.costs[cells])]
                kept = planner.points_of(np.union1d(planner.cells_at(kept), unmapped))
                self._detours += 1
            if stalled or 2 * len(kept) <= len(obstacles):
                self._obstacles = kept
                self._searching = planner.route(self._goal, self._within_m, kept)
        return self._search(trip, clock_s)

    def aim(self, trip: Trip) -> None:
        """Move the waypoint on. It stays where it was while the robot's place has no route."""
        route, origin, pose = self._route, self._origin, self.pose
        if not (route and origin and pose and trip.goal and route.search(pose.point, ROUNDS)):
            return
        if not (ahead := route.waypoint(pose.point, self._lookahead_m)):
            return
        if ahead.point == self._goal:
            trip.waypoint, trip.detour_m = trip.goal, 0.0
        else:
            trip.waypoint = Pose(origin.then(Pose(ahead.point, 0)).point, trip.goal.heading_rad)
            straight_m = abs(self._goal - pose.point) + 2 * self.planner.cell_m
            trip.detour_m = max(ahead.remaining_m - straight_m, 0)

    def _search(self, trip: Trip, clock_s: float) -> Plan | None:
        """Go on with any search, and take up its route once that is ready."""
        route, pose = self._searching, self.pose
        if not (route and pose and self._sensors.reading and route.search(pose.point, ROUNDS)):
            return None
        self._route, self._searching = route, None
        self._planned_s, self._patience_s = clock_s, self._random.uniform(*STALLED_S)
        self.aim(trip)
        trip.rerouted(self._sensors.reading.pose.point)
        return Plan(self.frame, route.path(pose.point))


def load_planner(source: MapSource, base: Base) -> tuple[OccupancyMap, Planner]:
    grid = read_map(source.file, source.cell_m)
    try:
        return grid, Planner(grid, base.radius_m + base.clearance_m)
    except UserError as error:
        raise UserError(f"{source.file}: {error}") from None


def nearest_dropoffs(
    grid: OccupancyMap, planner: Planner, work: WorkSettings, file: Path
) -> dict[str, str]:
    """For each station. Raises UserError for a place that the robot cannot get to."""
    places = work.places
    first = next(iter(work.dropoffs))
    for name, point in places.items():
        in_wall = grid.at(point) in (OCCUPIED, UNKNOWN)
        if in_wall or planner.nearest_cell(point, work.within_m) is None:
            raise UserError(
                f"{_tell(work, name)} is off {file}, in a wall, or where a robot of this "
                "size does not fit. Move it."
            )
    to_first = planner.route(places[first], work.within_m)
    if cut_off := [name for name, point in places.items() if not to_first.waypoint(point)]:
        if len(cut_off) == len(places) - 1 > 1:
            cut_off, first = [first], cut_off[0]
        raise UserError(
            f"{_tell(work, cut_off[0])} cannot be reached from {first!r}: {file} has no "
            f"way between them that is {2 * planner.radius_m:.2g} m wide. Move it, or fix "
            "the map."
        )
    names = {places[name]: name for name in work.dropoffs}
    to_any = planner.route(list(names), work.within_m)
    return {name: names[to_any.path(places[name])[-1]] for name in work.stations}


def _seen_past(obstacles: Points, returns: Points, radius_m: float) -> NDArray[np.bool_]:
    """Which of them are near, with nothing on or before them. Both are relative to the robot."""
    away_m = np.abs(obstacles) + 1e-9
    along = returns * (obstacles.conjugate() / away_m)[:, None]
    before = (along.real > 0) & (along.real < (away_m + radius_m)[:, None])
    hidden = (before & (np.abs(along.imag) < radius_m / 2)).any(axis=1)
    gone: NDArray[np.bool_] = ~hidden & (away_m < 2 * NEAR_RADII * radius_m) & bool(len(returns))
    return gone


def _tell(work: WorkSettings, name: str) -> str:
    kind, point = "station" if name in work.stations else "drop-off", work.places[name]
    return f"The {kind} {name!r} at [{point.real:g}, {point.imag:g}]"
