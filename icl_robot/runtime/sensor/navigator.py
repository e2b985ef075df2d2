"""Gives the policy a waypoint on the route to each goal, and finds a detour round a blockage."""

import random
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from icl_robot.errors import UserError
from icl_robot.runtime.watchdog.obstacles import NO_POINTS
from icl_robot.sensing.occupancy_map import read_map
from icl_robot.sensing.route_planner import Planner, Route, Waypoint
from icl_robot.sensing.scan import Points
from icl_robot.settings.fleet import WorkSettings
from icl_robot.settings.robots import Base
from icl_robot.settings.world import MapSource

ROUNDS = 100
"""Of the search in one call, so that a large map holds up no command."""
STALLED_S = (3.0, 7.0)
"""A robot that makes no progress for a time in this range plans a detour. The time is random, so
that of two robots that meet in a narrow aisle only one turns back."""
MAX_DETOURS = 12
NEAR_RADII = 8
"""A detour avoids what the lidar sees within this many of the robot's radii."""


class Navigator:
    """All points are in the map's frame."""

    def __init__(self, source: MapSource, base: Base, seed: int = 0):
        self.frame, self._file = source.frame, source.file
        self.grid = read_map(source.file, source.cell_m)
        try:
            self.planner = Planner(self.grid, base.radius_m + base.clearance_m)
        except UserError as error:
            raise UserError(f"{source.file}: {error}") from None
        self._random = random.Random(seed)
        self.goal, self._within_m = 0j, 0.0
        self.route: Route | None = None
        self._searching: Route | None = None
        self._obstacles = NO_POINTS
        self._detours, self._planned_s, self._patience_s = 0, 0.0, 0.0

    def begin(self, goal: complex, within_m: float) -> None:
        self.goal, self._within_m, self._detours = goal, within_m, 0
        self._obstacles = NO_POINTS
        self.route, self._searching = None, self.planner.route(goal, within_m)

    def search(self, here: complex, clock_s: float) -> bool:
        """Go on with any search. Returns whether that has just given a new `route`."""
        if not (self._searching and self._searching.search(here, ROUNDS)):
            return False
        self.route, self._searching = self._searching, None
        self._planned_s, self._patience_s = clock_s, self._random.uniform(*STALLED_S)
        return True

    def waypoint(self, here: complex, lookahead_m: float) -> Waypoint | None:
        """None if there is no route, or while the search has yet to cover where the robot is."""
        if self.route and self.route.search(here, ROUNDS):
            return self.route.waypoint(here, lookahead_m)
        return None

    def replan(
        self, here: complex, progressed_s: float, clock_s: float, seen: Callable[[], Points]
    ) -> None:
        """Begin a detour if the robot is stalled, and end it once the way is seen to be clear.

        `seen` gives the lidar's returns.
        """
        stalled = clock_s - max(progressed_s, self._planned_s) > self._patience_s
        stalled &= self._detours < MAX_DETOURS
        if self._searching or not (stalled or len(self._obstacles)):
            return
        planner, points = self.planner, seen()
        kept = self._obstacles[~_seen_past(self._obstacles - here, points - here, planner.radius_m)]
        if stalled:
            unmapped = np.isfinite(planner.costs[planner.cells_at(points)])
            near = np.abs(points - here) < NEAR_RADII * planner.radius_m
            cells = np.unique(planner.cells_at(np.append(kept, points[unmapped & near])))
            kept, self._detours = planner.points_of(cells), self._detours + 1
        elif 2 * len(kept) > len(self._obstacles):
            return
        self._obstacles, self._searching = kept, planner.route(self.goal, self._within_m, kept)

    def nearest_dropoffs(self, work: WorkSettings) -> dict[str, str]:
        """For each station. Raises UserError for a place that the robot cannot get to."""
        planner, places = self.planner, work.places
        first = next(iter(work.dropoffs))
        for name, point in places.items():
            if planner.nearest_cell(point, work.within_m) is None:
                raise UserError(
                    f"{_tell(work, name)} is off {self._file}, in a wall, or where a robot of this "
                    "size does not fit. Move it."
                )
        to_first = planner.route(places[first], work.within_m)
        if cut_off := [name for name, point in places.items() if not to_first.waypoint(point)]:
            if len(cut_off) == len(places) - 1 > 1:
                cut_off, first = [first], cut_off[0]
            raise UserError(
                f"{_tell(work, cut_off[0])} cannot be reached from {first!r}: {self._file} has no "
                f"way between them that is {2 * planner.radius_m:.2g} m wide. Move it, or mend "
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
