"""Robots each head for a dock of their own choice, as in Uwano (2023, section 3.1 and Figure 4)."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationInfo, model_validator

from icl_robot.errors import UserError
from icl_robot.games.base import Bools, Ints
from icl_robot.games.grid import DIRECTIONS, GridGame
from icl_robot.games.picture import Picture, Thing, robot_colour
from icl_robot.games.role import ObservationField, Role
from icl_robot.games.warehouse.layout import MAX_DOCKS, Layout, distances
from icl_robot.games.warehouse.site_maps import SiteMap, layout_of
from icl_robot.settings.base import Settings, folder_of, parse
from icl_robot.settings.shipped import find
from icl_robot.settings.text_map import places
from icl_robot.settings.yaml_file import read_yaml

ACTIONS = (*DIRECTIONS, "stay")
STAY = len(DIRECTIONS)
MAX_ROBOTS, MAX_MOVES = 16, 10_000
SIGHT = 2
"""Cells in each direction."""
FREE, SHELF, PARKED, MOVING = range(4)
"""What a cell in sight holds. A moving robot is MOVING plus its last action."""
NO_ROUTE = 9999
_SHIPPED = ((2, "maze"), (4, "small"), (8, "medium"), (MAX_ROBOTS, "large"))


ROLE = Role(
    name="courier",
    fields=(
        ObservationField(name="sight", shape=(2 * SIGHT + 1,) * 2, low=0, high=MOVING + STAY),
        # From the robot's own map: moves to each dock from the 3x3 cells around it.
        ObservationField(name="routes", shape=(MAX_DOCKS, 3, 3), low=0, high=NO_ROUTE),
        ObservationField(name="docks", low=1, high=MAX_DOCKS),
        ObservationField(name="held_up", low=0, high=MAX_MOVES),  # moves since it was last nearest
        ObservationField(name="moves_left", low=0, high=MAX_MOVES),
    ),
    actions=ACTIONS,
    idle_action=STAY,
    goals=tuple(f"dock {dock}" for dock in range(MAX_DOCKS)),
    goal_count_field="docks",
)


def _load_layout(path: Path) -> Layout:
    moving_ai = path.suffix.lower() == ".map"
    content = None if moving_ai else read_yaml(path)
    if moving_ai or (isinstance(content, dict) and "image" in content):
        docks = "docks: [[row, column]]" if moving_ai else "cell_m: 0.7, docks_m: [[x, y]]"
        raise UserError(f"{path} has no docks. Write layout: {{file: {path.name}, {docks}}}.")
    return parse(Layout, content, path)


class WarehouseOptions(Settings):
    robots: int = Field(4, ge=2, le=MAX_ROBOTS)
    layout: Layout
    """A map file, the name of a shipped one, a map, or a `SiteMap`. By default the smallest
    that suits."""
    moves: int | None = Field(None, ge=1, le=MAX_MOVES)
    """For each robot in an episode. By default four times the longest route."""

    @model_validator(mode="before")
    @classmethod
    def _open_layout(cls, values: Any, info: ValidationInfo) -> Any:
        robots = str(values.get("robots", 4))
        suited = (name for most, name in _SHIPPED if not robots.isdigit() or int(robots) <= most)
        layout = values.get("layout") or next(suited, "large")
        if isinstance(layout, str):
            layout = _load_layout(find(layout, "config/maps", ".yaml", folder_of(info)))
        elif isinstance(layout, dict) and "file" in layout:
            layout = layout_of(parse(SiteMap, layout, "layout", folder_of(info)))
        return {**values, "layout": layout}

    @model_validator(mode="after")
    def _check_room(self) -> "WarehouseOptions":
        if (free := self.layout.map.count(".")) < 2 * self.robots:
            raise ValueError(
                f"{self.robots} robots need {2 * self.robots} floor cells, and the map has {free}. "
                "Use fewer robots or a larger map."
            )
        return self


class WarehouseGame(GridGame):
    """A robot is paid 1 on reaching its dock, unless that is closed or was taken first.

    It parks there, or where it stands once it sees another robot parked on its dock.
    """

    name = "warehouse"
    Options = WarehouseOptions
    options: WarehouseOptions
    map_options = ("layout",)
    reads_any_map = True
    reward_scale = 0.5  # no reward of 0 or 1 deviates more, so docks rank by how often they pay
    forgetting = 0.8

    def __init__(self, options: WarehouseOptions, boards: int = 1):
        rows = options.layout.rows
        super().__init__(options, boards, len(rows), len(rows[0]))
        self.roles = (ROLE,) * options.robots
        symbols = np.array(list("".join(rows)))
        self.walls, self.docks = symbols == "#", np.flatnonzero(symbols == "D")
        self._floor = np.flatnonzero(symbols == ".")
        self._closed = np.zeros(len(self.docks), bool)
        self._neighbours = self.neighbours(ACTIONS)

        routes = np.full((MAX_DOCKS, self.rows + 2, self.columns + 2), NO_ROUTE, np.int16)
        for dock, place in enumerate(places(rows, "D")):
            for (row, column), moves in distances(rows, place).items():
                routes[dock, row + 1, column + 1] = moves
        self.distances = routes[:, 1:-1, 1:-1].reshape(MAX_DOCKS, -1)
        """(MAX_DOCKS, cells)"""
        windows = np.lib.stride_tricks.sliding_window_view(routes, (3, 3), axis=(1, 2))
        self._views = np.full((len(symbols), ROLE.size), len(self.docks), np.int16)
        """For each cell, the fields of an observation that never change there."""
        around = windows.transpose(1, 2, 0, 3, 4)
        self._views[:, ROLE.span("routes")] = around.reshape(len(symbols), -1)
        self._moves = options.moves or min(4 * int(routes[routes < NO_ROUTE].max()), MAX_MOVES)

        # The grid has a margin of shelves, so that sight needs no check for the edge.
        shelves = np.pad(self.walls.reshape(self.rows, -1), SIGHT, constant_values=True)
        self._empty = (SHELF * shelves).astype(np.int16).ravel()
        index = np.arange(shelves.size).reshape(shelves.shape)
        self._inside = index[SIGHT:-SIGHT, SIGHT:-SIGHT].ravel()
        self._in_sight = index[: 2 * SIGHT + 1, : 2 * SIGHT + 1].ravel() - self._inside[0]
        self._every = np.arange(boards)

    def reset(self, rng: np.random.Generator, positions: Ints | None = None) -> None:
        shape = self.boards, self.agents
        order = np.argsort(rng.random((self.boards, len(self._floor))), axis=1)[:, : self.agents]
        self.positions = self._floor[order] if positions is None else np.full(shape, positions)
        self._grid = np.tile(self._empty, (self.boards, 1))
        self._grid[self._every[:, None], self._inside[self.positions]] = MOVING + STAY
        self._goals, self._left = np.full(shape, -1), np.full(shape, self._moves)
        self._nearest, self._held_up = np.full(shape, NO_ROUTE), np.zeros(shape, np.int64)
        self._parked, self._paid = np.zeros(shape, bool), np.zeros(shape)

    def goal_count(self, agent: int) -> int:
        return len(self.docks)

    def set_goal(self, agent: int, goals: Ints) -> None:
        self._goals[:, agent] = goals

    def sample_goals(self, rng: np.random.Generator) -> Ints:
        """A dock each while there are enough, as a fleet has once it has sorted itself out."""
        order = np.argsort(rng.random((self.boards, len(self.docks))), axis=1)
        goals: Ints = order[:, np.arange(self.agents) % len(self.docks)]
        return goals

    def close_goals(self, goals: tuple[int, ...]) -> None:
        for goal in goals:
            if not 0 <= goal < len(self.docks):
                last = len(self.docks) - 1
                raise UserError(f"There is no dock {goal} to close. This map has 0 to {last}.")
        self._closed[:] = False
        self._closed[list(goals)] = True

    def observe(self, agent: int) -> NDArray[Any]:
        return self.observe_at(self._every, agent)

    def observe_at(self, boards: Ints, agents: Ints | int) -> NDArray[Any]:
        here = self.positions[boards, agents]
        seen: NDArray[Any] = self._views.take(here, axis=0)
        cells = (boards * len(self._empty) + self._inside[here])[:, None] + self._in_sight
        seen[:, : len(self._in_sight)] = self._grid.take(cells)
        seen[:, -2], seen[:, -1] = self._held_up[boards, agents], self._left[boards, agents]
        return seen

    def can_act(self) -> Bools:
        return ~self._parked

    def target(self, agent: int, actions: Ints) -> Ints:
        return self._target(self._every, self.positions[:, agent], actions)

    def step(self, actions: Ints) -> None:
        """First the first mover of every board, whichever robot that is; then every second one."""
        boards, agents = np.nonzero(actions >= 0)
        turns = np.arange(len(boards)) - np.searchsorted(boards, boards)
        for turn in range(turns.max(initial=-1) + 1):
            movers = boards[turns == turn], agents[turns == turn]
            self._move(*movers, actions[movers])

    def rewards(self) -> NDArray[np.float64]:
        return self._paid.copy()

    def picture(self, board: int = 0) -> Picture:
        goals = self._goals[board].tolist()
        paints = [robot_colour(agent) for agent in range(self.agents)]
        things = list(self._shelves)
        for dock, cell in enumerate(self.docks):
            agent = goals.index(dock) if dock in goals else None
            colour = {} if agent is None else {"colour": paints[agent]}
            colour |= {"label": "closed dock"} if self._closed[dock] else {}
            glyph = "X" if self._closed[dock] else f"d{dock}" if dock < 10 else str(dock)
            things.append(self.thing(cell, kind="goal", glyph=glyph, agent=agent, **colour))
        things += [
            self.thing(cell, kind="agent", glyph=str(agent), colour=paints[agent], agent=agent)
            for agent, cell in enumerate(self.positions[board])
        ]
        states = zip(goals, self._parked[board], self._paid[board], strict=True)
        captions = tuple(
            ""
            if goal < 0
            else f"{'paid at' if paid else 'unpaid at' if parked else 'to'} dock {goal}"
            for goal, parked, paid in states
        )
        return Picture(
            rows=self.rows, columns=self.columns, things=tuple(things), captions=captions
        )

    @cached_property
    def _shelves(self) -> list[Thing]:
        return [self.thing(cell, kind="wall", glyph="██") for cell in np.flatnonzero(self.walls)]

    def _target(self, boards: Ints, here: Ints, actions: Ints) -> Ints:
        there = self._neighbours[here, actions]
        blocked = (self._grid[boards, self._inside[there]] != FREE) | self.reserved[there]
        cells: Ints = np.where(blocked, here, there)
        return cells

    def _move(self, boards: Ints, agents: Ints, actions: Ints) -> None:
        """One robot on each of these boards."""
        movers = boards, agents
        here, goal = self.positions[movers], self._goals[movers]
        there, dock = self._target(boards, here, actions), self.docks[goal]
        self.positions[movers] = there
        self._left[movers] = left = self._left[movers] - 1
        way, nearest = self.distances[goal, there], self._nearest[movers]
        self._held_up[movers] = (self._held_up[movers] + 1) * (way >= nearest)
        self._nearest[movers] = np.minimum(way, nearest)
        taken = (way <= SIGHT) & (self._grid[boards, self._inside[dock]] == PARKED)
        self._parked[movers] = parked = (way == 0) | taken | (left == 0)
        self._paid[movers] = (way == 0) & ~self._closed[goal]
        self._grid[boards, self._inside[here]] = FREE
        moving = MOVING + np.where(there == here, STAY, actions)
        self._grid[boards, self._inside[there]] = np.where(parked, PARKED, moving)
