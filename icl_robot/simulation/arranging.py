"""Builds a grid's walls, and stands robots on free floor."""

import cmath
import math
from collections.abc import Sequence
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from icl_robot.errors import UserError
from icl_robot.runtime.geometry import GridFrame, Pose
from icl_robot.sensing.occupancy_map import FREE
from icl_robot.settings.robots import Room
from icl_robot.settings.world import Placement, SimulatedRobot, World
from icl_robot.simulation import people
from icl_robot.simulation.obstacles import Obstacles, box_at, rectangles, to_pose, walls_around

SEARCHED = 60
"""How many robots' widths from the origin a start is looked for."""


def with_grid_walls(world: World, room: Room, walls: NDArray[np.bool_]) -> World:
    """A box on each wall cell, and walls along the grid's edge unless the world has its own."""
    corner, heading_rad = GridFrame(room, True).centre((0, 0)), math.radians(room.heading_deg)

    def block(row: int, column: int, rows: int, columns: int) -> tuple[Pose, tuple[float, float]]:
        centre = complex(column + (columns - 1) / 2, -row - (rows - 1) / 2)
        pose = Pose(corner + centre * cmath.rect(room.cell_m, heading_rad), heading_rad)
        return pose, (columns * room.cell_m, rows * room.cell_m)

    boxes = [*world.boxes, *(box_at(*block(*each)) for each in rectangles(walls))]
    if not world.map:
        centre, size_m = block(0, 0, *walls.shape)
        boxes += walls_around(centre, world.size_m or size_m)
    return world.model_copy(update={"boxes": tuple(boxes), "size_m": None})


def choose_starts(
    world: World,
    obstacles: Obstacles,
    given: Sequence[Placement],
    count: int,
    radius_m: float,
    source: object,
    near: complex = 0j,
) -> list[Placement]:
    """Those given, and for the other robots the roomy places that are nearest to `near`."""
    starts, apart_m = list(given), 4 * radius_m
    if len(starts) == count:
        return starts
    steps = range(-SEARCHED, SEARCHED + 1)
    for step in sorted((complex(*each) for each in product(steps, steps)), key=abs):
        point = near + 2 * radius_m * step
        taken = [to_pose(start).point for start in starts]
        taken += [complex(*person.path_m[0]) for person in world.people]
        alone = all(abs(point - other) > apart_m + people.RADIUS_M for other in taken)
        if alone and not _fault(world, obstacles, point, 3 * radius_m):
            starts.append((point.real, point.imag, 0.0))
            if len(starts) == count:
                return starts
    raise UserError(
        f"{source}: there is no free floor for {count} robots near {_place(near)}. Place each with "
        "world: {starts: [[x, y, yaw in degrees]]}."
    )


def check_places(
    world: World, obstacles: Obstacles, robots: Sequence[SimulatedRobot], source: object
) -> None:
    standing = [
        (f"{robot.name}'s start", to_pose(robot.start).point, robot.base.radius_m)
        for robot in robots
    ]
    standing += [
        (f"the start of world.people.{index}", complex(*person.path_m[0]), people.RADIUS_M)
        for index, person in enumerate(world.people)
    ]
    goals = [("the goal", complex(*goal), 0.0) for goal in world.goals_m]
    for what, point, radius_m in standing + goals:
        if fault := _fault(world, obstacles, point, radius_m):
            raise UserError(f"{source}: {what} at {_place(point)} is {fault}. Move it.")
    for (what, point, radius_m), (other, near, its_radius_m) in combinations(standing, 2):
        if abs(point - near) < radius_m + its_radius_m:
            raise UserError(f"{source}: {what} at {_place(point)} overlaps {other}. Move one.")


def _fault(world: World, obstacles: Obstacles, point: complex, radius_m: float) -> str | None:
    if obstacles.clearance_m(point) <= radius_m:
        return "in or against a wall, a box or a post"
    if world.map and obstacles.map and obstacles.map.at(point) != FREE:
        return f"not on a free cell of {world.map.file}"
    if (
        world.size_m
        and max(abs(point.real) / world.size_m[0], abs(point.imag) / world.size_m[1]) > 0.5
    ):
        return "outside the walls, which size_m centres on [0, 0]"
    return None


def _place(point: complex) -> str:
    return f"[{point.real:g}, {point.imag:g}]"
