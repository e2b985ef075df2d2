"""Lays out an episode: the maps, the goals on them, and where the robots start."""

import cmath
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from icl_robot.errors import UserError
from icl_robot.games.navigation import geometry, maps, motion
from icl_robot.games.navigation.geometry import FAR, Array
from icl_robot.games.navigation.options import GENERATED, NavigationOptions
from icl_robot.games.navigation.state import DRIVING
from icl_robot.sensing.occupancy_map import OCCUPIED, UNKNOWN, OccupancyMap, read_map

GOALS = 16
"""On a map, or a multiple for many robots: what one vector instruction holds."""
SHARED_WAYS, MOST_WAYS = 16_000_000, 500_000_000
"""Boards share maps so as to keep the first many way lengths. One map may have the second."""
NEW_MAPS = 30
"""How often a generated map is drawn again when the robots do not fit."""
CIRCLE_NOISE_M = CIRCLE_NOISE_RAD = 0.02


class Map(NamedTuple):
    free: Array
    walls: Array
    clearance: Array
    nodes: Array
    """(n, 2): those where a robot can start."""


class Layout:
    """Its arrays are those that `motion.step` takes."""

    def __init__(self, options: NavigationOptions, boards: int):
        self._options, self._boards, radius_m = options, boards, options.base.radius_m
        self.file: OccupancyMap | None = None
        self.walls, self.spans = np.zeros((0, 4), np.float32), np.zeros((boards, 2), np.int64)
        self.ways, self.goals = np.zeros((1, 0, 0, 0), np.float32), np.zeros((boards, 0, 2))
        self.maps: list[Map] = []
        self.node_m = 0.0
        if options.circle_m:
            return
        self.cell_m = radius_m / maps.CELLS_A_RADIUS if options.map == "rooms" else options.cell_m
        if options.map in GENERATED:
            size_m = options.size_m or 60 * radius_m * math.sqrt(max(options.robots / 8, 1))
            shape = (max(round(size_m / self.cell_m), 4),) * 2
        else:
            if not Path(options.map).is_file():
                raise UserError(
                    f"The map {options.map} is no file. Name a Nav2 map's YAML file, a MovingAI "
                    f"map, or one of: {', '.join(GENERATED)}."
                )
            self.file = read_map(Path(options.map), options.cell_m)
            self.cell_m, shape = self.file.resolution_m, self.file.cells.shape
        self.node_m = 0.7 * radius_m
        if self.cell_m >= 2 * radius_m:  # so that a corridor of one cell has nodes in its middle
            self.node_m = self.cell_m / (2 * math.ceil(self.cell_m / radius_m / 2))
        fewest = options.robots * (0.5 if options.episode_s else 2)
        self._goal_count = len(options.goals_m) or GOALS * math.ceil(fewest / GOALS)
        size = math.prod(shape) * (self.cell_m / self.node_m) ** 2 * self._goal_count
        if size > MOST_WAYS:
            raise UserError(
                f"The map {options.map} is too large for {options.robots} robots of this size: "
                f"their routes take {4 * size / 1e9:.1f} GB. Crop it, or use fewer robots."
            )
        self._side, self._count = shape[0], min(max(int(SHARED_WAYS / size), 1), boards)
        if self.file:
            self.maps = [self._measured(self.file.passable)] * self._count
        self._starts = [self._given("starts", *each) for each in enumerate(options.starts)]
        self._goals = [self._given("goals_m", *each) for each in enumerate(options.goals_m)]
        for later, (x, y, _) in enumerate(self._starts):
            for earlier, start in enumerate(self._starts[:later]):
                if math.dist((x, y), start[:2]) < 2 * radius_m:
                    raise UserError(f"starts[{earlier}] and starts[{later}] overlap. Move one.")

    def draw(self, robots: Array, rules: Any, rng: Generator) -> None:
        """Give each of the (boards, bodies) that is not absent its start and its first goal."""
        if self._options.circle_m:
            self._draw_circles(robots, rng)
        else:
            self._draw_maps(robots, rules, rng)
        for board, bodies in enumerate(robots):
            ways, goals = self.ways[board % len(self.ways)], self.goals[board % len(self.goals)]
            motion.begin_trips(bodies[: self._options.robots], rules, ways, goals)

    def _draw_circles(self, robots: Array, rng: Generator) -> None:
        options, counts = self._options, (robots["status"] == DRIVING).sum(1, keepdims=True)
        ends = options.fewest_robots or options.robots, options.robots
        radii_m = np.interp(counts, ends, options.circle_m or ())
        if (radii_m * np.sin(math.pi / np.maximum(counts, 2)) < 2 * options.base.radius_m).any():
            raise UserError(f"circle_m is too small for {counts.max()} robots. Enlarge it.")
        angles = math.tau * np.arange(options.robots) / counts
        self.goals = -radii_m[..., None] * np.stack([np.cos(angles), np.sin(angles)], -1)
        robots["x"], robots["y"] = np.moveaxis(rng.normal(-self.goals, CIRCLE_NOISE_M), -1, 0)
        robots["yaw"] = rng.normal(angles + math.pi, CIRCLE_NOISE_RAD)
        robots["goal"] = np.arange(options.robots)

    def _draw_maps(self, robots: Array, rules: Any, rng: Generator) -> None:
        options = self._options
        robots["yaw"] = rng.uniform(-math.pi, math.pi, robots.shape)
        for agent, start in enumerate(self._starts):
            robots["x"][:, agent], robots["y"][:, agent], robots["yaw"][:, agent] = start
        drawn = []
        for index in range(self._count):
            for _ in range(1 if self._goals else NEW_MAPS):
                one = self.maps[0] if self.file else self._measured(self._generate(rng))
                if not self.ways.size:
                    shape = (self._count, self._goal_count, *one.clearance.shape)
                    self.ways = np.empty(shape, np.float32)
                    self.goals = np.empty((self._count, self._goal_count, 2))
                if len(one.nodes) and self._fill(
                    one, index, robots[index :: self._count], rules, rng
                ):
                    break
            else:
                raise UserError(
                    f"The map {options.map} has no room for {options.robots} robots with goals "
                    "that they can reach. Use fewer robots, other goals or a larger map."
                )
            drawn.append(one)
        self.maps, distinct = drawn, drawn[:1] if self.file else drawn
        self.walls = np.concatenate([each.walls for each in distinct])
        ends = np.cumsum([0, *(len(each.walls) for each in distinct)])
        self.spans = np.stack([ends[:-1], ends[1:]], 1)[np.arange(self._boards) % len(distinct)]

    def _fill(self, one: Map, index: int, robots: Array, rules: Any, rng: Generator) -> bool:
        """Draw one map's goals, and place the robots of its boards. Returns whether they fit."""
        options, ways, goals = self._options, self.ways[index], self.goals[index]
        goals[:] = self._goals or one.nodes[rng.integers(len(one.nodes), size=len(goals))]
        within_m = max(options.goal_tolerance_m, self.node_m) if self._goals else 1.5 * self.node_m
        swept = np.empty((*one.clearance.shape, GOALS), np.float32)
        for first in range(0, len(goals), GOALS):
            some = np.resize(goals[first : first + GOALS], (GOALS, 2))
            geometry.fill_ways(swept, one.clearance, self.node_m, options.reach_m, some, within_m)
            ways[first : first + GOALS] = np.moveaxis(swept, -1, 0)[: len(goals) - first]
        robots["goal"], paired = -1, min(len(self._goals), options.robots)
        robots["goal"][:, :paired] = np.arange(paired)
        for agent, (x, y, _) in enumerate(self._starts[:paired]):
            if geometry.way_at(ways[agent], self.node_m, x, y) > FAR / 2:
                raise UserError(
                    f"No way on {options.map} that is {2 * options.reach_m:.2g} m wide leads from "
                    f"starts[{agent}] to goals_m[{agent}]. Move one of them."
                )
        given, seeds = len(self._starts), rng.integers(2**32, size=len(robots)).tolist()
        return all(
            motion.place(bodies, rules, one.nodes, ways, goals, given, seed)
            for bodies, seed in zip(robots, seeds, strict=True)
        )

    def _generate(self, rng: Generator) -> Array:
        if self._options.map == "rooms":
            return maps.rooms(rng, self._side)
        return maps.blocks(rng, self._side, self._options.fill)

    def _measured(self, free: Array) -> Map:
        walls, reach_m = geometry.walls_of(free, self.cell_m), self._options.reach_m
        most_m = geometry.ROOMY * reach_m
        clearance = geometry.clearances(free, self.cell_m, walls, self.node_m, most_m)
        roomy = clearance > reach_m + self._options.base.radius_m / 4
        nodes = np.ascontiguousarray(np.argwhere(roomy)[:, ::-1] * self.node_m)
        return Map(free, walls, clearance, nodes)

    def _given(self, key: str, index: int, place: tuple[float, ...]) -> tuple[float, ...]:
        """A user's start or goal, checked, and measured from the map's corner."""
        assert self.file
        options, point = self._options, complex(*place[:2])
        local = (point - self.file.origin) * cmath.rect(1, -self.file.yaw_rad)
        gap_m = geometry.wall_distance(self.maps[0].walls, local.real, local.imag)
        least_m = options.reach_m - (options.goal_tolerance_m if key == "goals_m" else 0)
        if (cell := self.file.at(point)) in (OCCUPIED, UNKNOWN):
            where = "inside a wall" if cell == OCCUPIED else "outside the known floor"
        elif gap_m < least_m:
            where = f"{gap_m:.2f} m from a wall, and needs {least_m:.2f} m,"
        else:
            yaws = (math.radians(each) - self.file.yaw_rad for each in place[2:])
            return local.real, local.imag, *yaws
        raise UserError(
            f"{key}[{index}] at {list(place[:2])} is {where} on the map {options.map}. Move it."
        )
