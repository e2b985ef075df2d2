"""Compiled geometry of a map: its walls, and the length of the way to each goal.

Places are in metres from the map's corner. Walls are (n, 4) segments x0, y0, x1, y1 along the axes,
each with the free side to its left. The ways are measured on a grid of nodes, `node_m` apart.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

FAR = 1e9
"""Stands for infinity, which fast arithmetic may assume away. No way is longer than half of it."""
ROOMY, WALL_COST = 2.5, 0.7
"""Within this many reaches of a wall the way counts as longer, by up to this share."""
STRAIGHT = 0.97
"""A waypoint is in sight while the line to it is this share of the way there."""


def kernel(function: F) -> F:
    compile_ = numba.njit(cache=True, fastmath=True, error_model="numpy", no_cfunc_wrapper=True)
    return cast(F, compile_(function))


def walls_of(free: Array, cell_m: float) -> Array:
    """The edges between free cells and the others, joined where they are in line."""
    padded, found = np.pad(free, 1).view(np.int8), []
    for across, cells in enumerate((padded, padded.T)):
        sides = np.diff(cells, axis=0)
        for side in (1, -1):
            lines, ends = np.nonzero(np.diff(sides == side, axis=1))
            first, last = ends[::2], ends[1::2]
            if (side == 1) == across:
                first, last = last, first
            line = lines[::2]
            found.append((line, first, line, last) if across else (first, line, last, line))
    return np.ascontiguousarray(np.hstack(found).T * cell_m, np.float32)


@kernel
def square_distance(walls: Array, at: int, x: float, y: float) -> float:
    x0, y0, x1, y1 = walls[at, 0], walls[at, 1], walls[at, 2], walls[at, 3]
    apart_x = max(abs(x - (x0 + x1) / 2) - abs(x1 - x0) / 2, 0.0)
    apart_y = max(abs(y - (y0 + y1) / 2) - abs(y1 - y0) / 2, 0.0)
    return float(apart_x * apart_x + apart_y * apart_y)


@kernel
def wall_distance(walls: Array, x: float, y: float) -> float:
    least = FAR
    for at in range(len(walls)):
        least = min(least, square_distance(walls, at, x, y))
    return math.sqrt(least)


@kernel
def clearances(free: Array, cell_m: float, walls: Array, node_m: float, most_m: float) -> Array:
    """(rows, columns): each node's distance to a wall, up to `most_m`, and 0 inside one."""
    rows, columns = free.shape
    shape = int(rows * cell_m / node_m) + 2, int(columns * cell_m / node_m) + 2
    least = np.zeros(shape, np.float32)
    for row in range(shape[0]):
        for column in range(shape[1]):
            i, j = int(row * node_m / cell_m), int(column * node_m / cell_m)
            if i < rows and j < columns and free[i, j]:
                least[row, column] = most_m * most_m
    for at, wall in enumerate(walls):
        left, right = min(wall[0], wall[2]) - most_m, max(wall[0], wall[2]) + most_m
        low, high = min(wall[1], wall[3]) - most_m, max(wall[1], wall[3]) + most_m
        for row in range(max(int(low / node_m), 0), min(int(high / node_m) + 1, shape[0])):
            for column in range(max(int(left / node_m), 0), min(int(right / node_m) + 1, shape[1])):
                square = square_distance(walls, at, column * node_m, row * node_m)
                least[row, column] = min(least[row, column], square)
    for row in range(shape[0]):
        for column in range(shape[1]):
            least[row, column] = math.sqrt(least[row, column])
    return least


@kernel
def fill_ways(
    ways: Array, clearance: Array, node_m: float, reach_m: float, goals: Array, within_m: float
) -> None:
    """(rows, columns, goals): the length of the way, or FAR, by fast sweeping (Zhao 2005).

    The goals come last so that one instruction updates a node for many of them.
    """
    rows, columns, count = ways.shape
    ways[:] = FAR
    around = int(within_m / node_m) + 1
    for goal in range(count):
        x, y = goals[goal, 0], goals[goal, 1]
        i, j = round(y / node_m), round(x / node_m)
        for row in range(max(i - around, 0), min(i + around + 1, rows)):
            for column in range(max(j - around, 0), min(j + around + 1, columns)):
                apart_m = math.hypot(column * node_m - x, row * node_m - y)
                if apart_m <= within_m and clearance[row, column] >= reach_m:
                    ways[row, column, goal] = apart_m
    sweep, settled, new = 0, 0, np.empty(count, np.float32)
    half, two, zero = np.float32(0.5), np.float32(2), np.float32(0)
    while settled < 1:
        gain = zero
        for i in range(1, rows - 1):
            row = i if sweep & 1 else rows - 1 - i
            for j in range(1, columns - 1):
                column = j if sweep & 2 else columns - 1 - j
                if clearance[row, column] < reach_m:
                    continue
                nearness = max(ROOMY - clearance[row, column] / reach_m, 0) / (ROOMY - 1)
                cost = np.float32(node_m * (1 + WALL_COST * nearness * nearness))
                for goal in range(count):
                    a = min(ways[row - 1, column, goal], ways[row + 1, column, goal])
                    b = min(ways[row, column - 1, goal], ways[row, column + 1, goal])
                    apart = min(abs(a - b), cost)
                    step = half * (apart + np.sqrt(two * cost * cost - apart * apart))
                    new[goal] = min(ways[row, column, goal], min(a, b) + step)
                for goal in range(count):
                    gain += ways[row, column, goal] - new[goal]
                    ways[row, column, goal] = new[goal]
        sweep += 1
        settled = gain < node_m * count


@kernel
def way_at(ways: Array, node_m: float, x: float, y: float) -> float:
    """From one goal's (rows, columns) ways: interpolated among the nodes that have one, or FAR."""
    across, up = x / node_m, y / node_m
    row = min(max(int(up), 0), ways.shape[0] - 2)
    column = min(max(int(across), 0), ways.shape[1] - 2)
    total = weights = 0.0
    for i in range(row, row + 2):
        for j in range(column, column + 2):
            if ways[i, j] < FAR / 2:
                weight = max(1 - abs(up - i), 0) * max(1 - abs(across - j), 0) + 1e-6
                total, weights = total + weight * ways[i, j], weights + weight
    return total / weights if weights else FAR


@kernel
def waypoint(
    ways: Array, node_m: float, x: float, y: float, look_ahead_m: float
) -> tuple[float, float]:
    """Follow the way downhill for `look_ahead_m`, or until it bends out of sight."""
    to_x, to_y = x, y
    for hop in range(1, int(look_ahead_m / node_m) + 1):
        first_row = min(max(int(to_y / node_m), 1), ways.shape[0] - 3)
        first_column = min(max(int(to_x / node_m), 1), ways.shape[1] - 3)
        row, column = first_row, first_column
        for i in range(first_row, first_row + 2):
            for j in range(first_column, first_column + 2):
                if ways[i, j] < ways[row, column]:
                    row, column = i, j
        here = ways[row, column]
        left, right = ways[row, column - 1], ways[row, column + 1]
        below, above = ways[row - 1, column], ways[row + 1, column]
        down_x = max(here - min(left, right), 0) * (1 if right < left else -1)
        down_y = max(here - min(below, above), 0) * (1 if above < below else -1)
        slope = math.sqrt(down_x * down_x + down_y * down_y)
        if here > FAR / 2 or not slope:
            break
        to_x, to_y = to_x + node_m * down_x / slope, to_y + node_m * down_y / slope
        if hop > 4 and (to_x - x) ** 2 + (to_y - y) ** 2 < (STRAIGHT * hop * node_m) ** 2:
            break
    return to_x, to_y
