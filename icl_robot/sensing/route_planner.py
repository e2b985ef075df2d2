"""Routes on an occupancy map, and the waypoint that a policy is given as its goal.

A route is Dijkstra's cost-to-go from the goal, as in Nav2's NavFn. So a robot that swerves has a
route from wherever it ends up. A point is a complex number, x + iy, in the map's frame.
"""

import cmath
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from icl_robot.errors import UserError
from icl_robot.sensing.occupancy_map import OccupancyMap
from icl_robot.sensing.scan import Points

MAX_CELLS = 4_000_000
"""Of the planner's own grid, whose cells are at most half of the robot's radius."""
ROOMY, WALL_COST = 2.5, 3.0
"""Within this many radii of a wall a step costs more, up to this much more beside it."""
AVOIDED, OBSTACLE_COST = 2.0, 40.0
"""A step within this many radii of a sensed obstacle costs this. The obstacle may yet leave."""
LOOKAHEAD_M = 1.0
LEAST_LOOKAHEAD = 0.45
"""The share of it that is kept at a corner. A nearer waypoint leaves no room to steer."""
SHORTCUT_COST = 1.02
"""The straight line to a waypoint may cost this many times as much as the route there."""
ASTRAY_M = 1.0
"""How far inside a wall a poor pose may put a robot that still gets a route."""

_MOVES = np.array(
    [complex(x, y) for x in range(-2, 3) for y in range(-2, 3) if math.gcd(x, y) == 1]
)
"""With the knight's moves, a path is at most 3% longer than the straight line."""
_MOVE_LENGTHS = np.abs(_MOVES).astype(np.float32)
_RIM = 2
_ALONG = np.linspace(0, 1, 24)
_AT_GOAL = -1


class Planner:
    """For a round robot. Occupied and unknown cells are walls, and so is the map's edge.

    Args:
        radius_m: How near to a wall the robot's centre may come.
    """

    def __init__(self, grid: OccupancyMap, radius_m: float):
        self.radius_m = radius_m
        free = grid.passable
        rows, columns = (np.flatnonzero(free.any(axis=axis)) for axis in (1, 0))
        if not len(rows):
            raise UserError("The map has no free cell. Check its `negate` and `free_thresh`.")
        free = free[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        split = math.ceil(2 * grid.resolution_m / radius_m)
        pixel_m = grid.resolution_m / split
        stride = max(int(radius_m / 2 / pixel_m), 1)
        self.cell_m = stride * pixel_m
        if (count := free.size * (split / stride) ** 2) > MAX_CELLS:
            raise UserError(
                f"For a robot of this size the map takes {count:,.0f} cells of {self.cell_m:.2g} m "
                f"to plan on, and the limit is {MAX_CELLS:,}. Crop the map."
            )
        squares = np.where(free, np.float32(np.inf), np.float32(0))
        squares = squares.repeat(split, axis=0).repeat(split, axis=1)
        for _ in range(2):
            squares = _spread(squares, stride, math.ceil(ROOMY * radius_m / pixel_m) + 1).T
        clearance_m = (np.sqrt(squares) - 0.5) * pixel_m
        nearness = np.maximum(ROOMY - clearance_m / radius_m, 0) / (ROOMY - 1)
        costs = np.where(clearance_m >= radius_m, 1 + WALL_COST * nearness**2, np.inf)
        costs = np.pad(costs.astype(np.float32), _RIM, constant_values=np.inf)
        self._rows, self._columns = costs.shape
        self.costs: NDArray[np.float32] = costs.ravel()
        """Of a step through each cell, and infinite where the robot does not fit."""
        self.offsets = (_MOVES.imag * self._columns + _MOVES.real).astype(np.intp)
        """From a cell's index to its neighbours'."""
        self._step = cmath.rect(self.cell_m, grid.yaw_rad)
        first = grid.point(rows[0] + 0.5 / split, columns[0] + 0.5 / split)
        self._origin = first - _RIM * (1 + 1j) * self._step

    def route(
        self, goals: complex | Sequence[complex], within_m: float = 0.0, avoid: Points | None = None
    ) -> "Route":
        """To the nearest of the goals, or to within this of one. It keeps off `avoid` if it can."""
        costs = self.costs
        if avoid is not None and len(avoid):
            costs = costs.copy()
            costs[self.cells_around(avoid, AVOIDED * self.radius_m)] += OBSTACLE_COST
        ends = {self.nearest_cell(goal, within_m): goal for goal in np.atleast_1d(goals).tolist()}
        return Route(self, costs, {cell: goal for cell, goal in ends.items() if cell is not None})

    def nearest_cell(self, point: complex, within_m: float = 0.0) -> int | None:
        """Of those where the robot fits."""
        if math.isfinite(self.costs[cell := int(self.cells_at(point))]):
            return cell
        cells = self.cells_around(np.array([point]), within_m).ravel()
        away_m = np.where(self.costs[cells] < np.inf, np.abs(self.points_of(cells) - point), np.inf)
        return int(cells[away_m.argmin()]) if away_m.min() <= within_m + self.cell_m else None

    def cells_at(self, points: Any) -> Any:
        """Indices into `costs`. A point off the map gets a cell of the rim, which is a wall."""
        places = np.rint((points - self._origin) / self._step)
        rows = np.minimum(np.maximum(places.imag, 0), self._rows - 1)
        columns = np.minimum(np.maximum(places.real, 0), self._columns - 1)
        return (rows * self._columns + columns).astype(np.intp)

    def cells_around(self, points: Points, radius_m: float) -> Any:
        """(points, cells): a disc about each."""
        reach = int(radius_m / self.cell_m) + 1
        side = np.arange(-reach, reach + 1)
        disc = (side + 1j * side[:, None]) * self._step
        centres = self.points_of(self.cells_at(points))
        return self.cells_at(centres[:, None] + disc[np.abs(disc) <= radius_m])

    def points_of(self, cells: NDArray[np.intp]) -> Points:
        rows, columns = np.divmod(cells, self._columns)
        points: Points = self._origin + (columns + 1j * rows) * self._step
        return points


class Waypoint(NamedTuple):
    point: complex
    remaining_m: float
    """From the robot to the goal, along the route."""


class Route:
    """It spreads from its goal only as far as it is asked about."""

    def __init__(self, planner: Planner, costs: NDArray[np.float32], goals: dict[int, complex]):
        self._planner, self._costs, self._goals = planner, costs, goals
        self._to_go = np.full(len(costs), np.inf, np.float32)
        self._lengths = np.zeros(len(costs), np.float32)
        self._moves = np.full(len(costs), _AT_GOAL, np.int8)
        """By which of `offsets` the search came to each cell."""
        self._open = np.array(list(goals), np.intp)
        self._to_go[self._open], self._settled = 0, 0.0
        self._offsets: list[int] = planner.offsets.tolist()

    def search(self, point: complex, rounds: float = math.inf) -> bool:
        """Search on, for at most this many rounds. Returns whether the point's route is known,
        or known not to exist. A round takes about 0.1 ms, and covers a cell of the way.
        """
        cell = self._planner.nearest_cell(point, ASTRAY_M)
        return cell is None or self._settle(cell, rounds)

    def path(self, point: complex) -> Points:
        """From about this point to the goal itself. Empty if there is no way."""
        cell = self._start(point)
        return np.zeros(0, np.complex128) if cell is None else self._walk(cell, math.inf)[1]

    def waypoint(self, point: complex, lookahead_m: float = LOOKAHEAD_M) -> Waypoint | None:
        """The farthest point within `lookahead_m` along the route to which the straight line is
        about as clear as the route. None if there is no way.
        """
        if (start := self._start(point)) is None:
            return None
        cells, points = self._walk(start, lookahead_m)
        first = points[0] if len(points) > 1 else point
        lines = self._planner.cells_at(first + (points[:, None] - first) * _ALONG)
        straight = self._costs[lines].mean(axis=1) * np.abs(points - first) / self._planner.cell_m
        clear = straight <= SHORTCUT_COST * (self._to_go[start] - self._to_go[cells]) + 1
        length_m = float(self._lengths[start]) * self._planner.cell_m
        along_m = length_m - self._lengths[cells] * self._planner.cell_m
        clear |= along_m <= LEAST_LOOKAHEAD * lookahead_m
        return Waypoint(complex(points[clear][-1]), length_m)

    def _start(self, point: complex) -> int | None:
        if (cell := self._planner.nearest_cell(point, ASTRAY_M)) is None:
            return None
        self._settle(cell, math.inf)
        return cell if math.isfinite(self._to_go[cell]) else None

    def _walk(self, cell: int, length_m: float) -> tuple[list[int], Points]:
        cells, lengths, moves = [cell], self._lengths, self._moves
        last = lengths.item(cell) - length_m / self._planner.cell_m
        while (move := moves.item(cell)) != _AT_GOAL and lengths.item(cell) > last:
            cells.append(cell := cell - self._offsets[move])
        points = self._planner.points_of(np.array(cells))
        if cell in self._goals:
            points[-1] = self._goals[cell]
        return cells, points

    def _settle(self, cell: int, rounds: float) -> bool:
        """No step costs under 1, so all open cells within 1 of the cheapest are final at once."""
        to_go, offsets = self._to_go, self._planner.offsets
        while len(self._open) and not to_go[cell] < self._settled:
            if (rounds := rounds - 1) < 0:
                return False
            waiting = to_go[self._open]
            self._settled = waiting.min() + 1
            final = waiting < self._settled
            cells = self._open[final]
            near = cells[:, None] + offsets
            offered = waiting[final, None] + _MOVE_LENGTHS * self._costs[near]
            source, move = np.nonzero(offered < to_go[near])
            near, offered = near[source, move], offered[source, move]
            new = np.isinf(to_go[near])
            order = np.argsort(-offered)  # of several offers to a cell, the last is kept
            to_go[near[order]], self._moves[near[order]] = offered[order], move[order]
            won = self._moves[near] == move
            self._lengths[near[won]] = self._lengths[cells[source[won]]] + _MOVE_LENGTHS[move[won]]
            self._open = np.concatenate([self._open[~final], near[won & new]])
        return True


def _spread(squares: NDArray[np.float32], stride: int, reach: int) -> NDArray[np.float32]:
    """One axis of a squared distance transform, up to `reach`, for every `stride`th row."""
    padded = np.pad(squares, ((reach, reach), (0, 0)))
    least = np.full_like(squares[::stride], reach**2)
    for shift in range(-reach, reach + 1):
        np.minimum(least, padded[reach + shift :][: len(squares) : stride] + shift**2, out=least)
    return least
