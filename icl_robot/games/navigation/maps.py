"""Random occupancy maps to train on. Each is (rows, columns) of whether a cell is free."""

import cmath
import math

import numpy as np
from numpy.random import Generator

from icl_robot.games.base import Bools

CELLS_A_RADIUS = 2
"""The resolution of `rooms`, whose sizes all follow the robot's. The lengths below are cells."""
AISLE = (11, 26)
"""From too narrow for two robots, to room for three."""
SHELF_DEPTH, SHELF_LENGTH = (3, 14), (15, 60)
DOOR, BOX_SIDE, POST_RADIUS = (10, 24), (3, 24), (0.6, 4.5)
CELLS_AN_OBSTACLE = 1000


def blocks(rng: Generator, side: int, fill: tuple[float, float]) -> Bools:
    """Blocks at random inside a wall, as in JaxNav (Rutherford et al. 2024)."""
    inside = (side - 2) ** 2
    free = rng.permutation(inside) >= int(rng.uniform(*fill) * inside)
    return np.pad(free.reshape(side - 2, side - 2), 1)


def rooms(rng: Generator, side: int) -> Bools:
    """Aisles of shelves, rooms with doors, or a hall, with boxes and posts standing about."""
    free, kind = np.ones((side, side), bool), rng.random()
    free[rng.integers(2 * side // 3, side) :] = False
    if kind < 0.45:
        _add_shelves(rng, free)
    elif kind < 0.7:
        _divide(rng, free[: free[:, 0].sum()])
    most = side**2 / CELLS_AN_OBSTACLE * (0.3 if kind < 0.7 else 1.2)
    for _ in range(rng.integers(round(most) + 1)):
        _add_obstacle(rng, free)
    return free


def _add_shelves(rng: Generator, free: Bools) -> None:
    side, row = len(free), rng.integers(*AISLE)
    while row < side - AISLE[0]:
        depth, column = rng.integers(*SHELF_DEPTH), rng.integers(*AISLE) * (rng.random() < 0.85)
        while column < side - AISLE[1]:
            end = min(int(column + rng.integers(*SHELF_LENGTH)), side - AISLE[0])
            free[row : row + depth, column:end] = False
            column = end + rng.integers(*AISLE)
        row += depth + rng.integers(*AISLE)


def _divide(rng: Generator, free: Bools) -> None:
    """Put a wall with a door or two across the longer side, and divide each part in turn."""
    free = free if free.shape[0] >= free.shape[1] else free.T
    length, width = free.shape
    if length < 2.5 * DOOR[1] or width <= DOOR[1]:
        return
    at = rng.integers(length // 3, 2 * length // 3)
    free[at : at + 2] = False
    for _ in range(rng.integers(1, 3)):
        door = rng.integers(*DOOR)
        first = rng.integers(width - door)
        free[at : at + 2, first : first + door] = True
    for part in (free[:at], free[at + 2 :]):
        if rng.random() < 0.7:
            _divide(rng, part)


def _add_obstacle(rng: Generator, free: Bools) -> None:
    """A post, an upright box or a turned one."""
    (row, column), reach, kind = rng.integers(len(free), size=2), BOX_SIDE[1], rng.random()
    rows, columns = (
        np.arange(max(at - reach, 0), min(at + reach, len(free))) for at in (row, column)
    )
    offsets = columns - column + 1j * (rows[:, None] - row)
    if kind < 0.45:
        inside = abs(offsets) < rng.uniform(*POST_RADIUS)
    else:
        offsets *= cmath.rect(1, rng.uniform(0, math.pi) * (kind < 0.55))
        half_length, half_width = rng.uniform(*BOX_SIDE, 2) / 2
        inside = (abs(offsets.real) < half_length) & (abs(offsets.imag) < half_width)
    free[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] &= ~inside
