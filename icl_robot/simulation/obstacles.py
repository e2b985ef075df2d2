"""What stands still in a world, seen from above. A point is x + iy, in metres."""

import cmath
import math

import numpy as np
from numpy.typing import NDArray

from icl_robot.errors import UserError
from icl_robot.runtime.geometry import Pose
from icl_robot.sensing.occupancy_map import OCCUPIED, OccupancyMap, read_map
from icl_robot.sensing.scan import Points, Ranges
from icl_robot.settings.robots import Base
from icl_robot.settings.world import Box, Placement, World

WALL_M = 0.1
"""How thick the walls around a rectangle are."""
MAX_MAP_BOXES = 20_000
BURGER_RADIUS_M = 0.11
BURGER_SCAN_HEIGHT_M = 0.18


def scan_height_m(base: Base) -> float:
    """A simulated robot is a TurtleBot3 Burger, scaled to the base's radius."""
    return BURGER_SCAN_HEIGHT_M * base.radius_m / BURGER_RADIUS_M


def to_pose(placement: Placement) -> Pose:
    x_m, y_m, yaw_deg = placement
    return Pose(complex(x_m, y_m), math.radians(yaw_deg))


def box_at(centre: Pose, size_m: tuple[float, float]) -> Box:
    at_m = centre.point.real, centre.point.imag
    return Box(at_m=at_m, size_m=size_m, yaw_deg=math.degrees(centre.heading_rad))


def walls_around(centre: Pose, size_m: tuple[float, float]) -> list[Box]:
    """Four boxes that leave a rectangle of this size clear."""
    x_m, y_m = (side + WALL_M for side in size_m)
    sides = [(x_m / 2, (WALL_M, y_m + WALL_M)), (1j * y_m / 2, (x_m + WALL_M, WALL_M))]
    return [
        box_at(centre.then(Pose(sign * offset, 0)), size)
        for offset, size in sides
        for sign in (1, -1)
    ]


def rectangles(filled: NDArray[np.bool_]) -> list[tuple[int, int, int, int]]:
    """Covers the true cells: (first row, first column, rows, columns) of each rectangle."""
    found, began = [], dict[tuple[int, int], int]()
    for row, cells in enumerate(np.pad(filled, ((0, 1), (1, 1)))):
        edges = np.flatnonzero(np.diff(cells)).tolist()
        runs = {run: began.pop(run, row) for run in zip(edges[::2], edges[1::2], strict=True)}
        found += [(top, left, row - top, right - left) for (left, right), top in began.items()]
        began = runs
    return found


def map_walls(grid: OccupancyMap, source: object) -> list[Box]:
    found, side_m = rectangles(grid.cells == OCCUPIED), grid.resolution_m
    if len(found) > MAX_MAP_BOXES:
        raise UserError(
            f"The walls of {source} make {len(found):,} boxes, and the simulator's limit is "
            f"{MAX_MAP_BOXES:,}. Crop the map, or remove its specks."
        )
    return [
        box_at(
            Pose(grid.point(row + rows / 2, column + columns / 2), grid.yaw_rad),
            (columns * side_m, rows * side_m),
        )
        for row, column, rows, columns in found
    ]


def cast_circles(centres: Points, radii_m: Ranges, directions: Points) -> Ranges:
    """(beams,) distances from the origin along unit vectors, and +inf for a miss."""
    centre = centres[:, None] / directions
    with np.errstate(invalid="ignore"):
        enter = centre.real - np.sqrt(radii_m[:, None] ** 2 - centre.imag**2)
    ranges: Ranges = np.where(enter >= 0, enter, np.inf).min(axis=0)
    return ranges


class Obstacles:
    """A world's walls, boxes and posts that are higher than `above_m`."""

    def __init__(self, world: World, above_m: float = 0.0):
        walls = walls_around(Pose(0, 0), world.size_m) if world.size_m else []
        self.map = read_map(world.map.file, world.map.cell_m) if world.map else None
        walls += map_walls(self.map, world.map.file) if self.map and world.map else []
        self.boxes = [box for box in (*world.boxes, *walls) if box.height_m > above_m]
        self.posts = world.posts
        self._centres = np.array([complex(*box.at_m) for box in self.boxes], complex)
        self._halves = np.array([complex(*box.size_m) / 2 for box in self.boxes], complex)
        turns = [cmath.rect(1, -math.radians(box.yaw_deg)) for box in self.boxes]
        self._into_box = np.array(turns, complex)
        self._post_centres = np.array([complex(*post.at_m) for post in self.posts], complex)
        self._post_radii = np.array([post.radius_m for post in self.posts], float)

    def clearance_m(self, point: complex) -> float:
        """The distance to the nearest obstacle, which is 0 or less inside one."""
        to_posts = abs(self._post_centres - point) - self._post_radii
        return float(min(self._to_boxes(point).min(initial=np.inf), to_posts.min(initial=np.inf)))

    def cast(self, origin: complex, directions: Points, longest_m: float) -> Ranges:
        """(beams,) distances along unit vectors, and +inf where nothing is near enough."""
        ranges = np.full(len(directions), np.inf)
        with np.errstate(all="ignore"):
            if self.boxes and (near := self._to_boxes(origin) < longest_m).any():
                turn, half = self._into_box[near, None], self._halves[near, None]
                start, way = (origin - self._centres[near, None]) * turn, directions * turn
                enter, leave = np.zeros(way.shape), np.full(way.shape, np.inf)
                for axis in (np.real, np.imag):
                    faces = [(sign * axis(half) - axis(start)) / axis(way) for sign in (1, -1)]
                    enter, leave = np.fmax(enter, np.fmin(*faces)), np.fmin(leave, np.fmax(*faces))
                ranges = np.where(enter <= leave, enter, np.inf).min(axis=0)
        if self.posts:
            to_posts = cast_circles(self._post_centres - origin, self._post_radii, directions)
            ranges = np.minimum(ranges, to_posts)
        return ranges

    def _to_boxes(self, point: complex) -> Ranges:
        local = (point - self._centres) * self._into_box
        outside = abs(local.real) - self._halves.real, abs(local.imag) - self._halves.imag
        distances: Ranges = np.hypot(*np.maximum(outside, 0))
        return distances
