"""Juiced (Lim et al. 2020): a human who knows the customer's order, and a robot that does not.

The paper's agents move in lockstep for 10 steps. Here each has that many moves and a clock of its
own, joined by one waiting rule:

    The robot has one free `stay` for each move of the human's. After the n-th, it cannot act until
    the human has made n moves.

The human never waits for the robot, and a human with no moves left has released every wait, so
some agent can act until both are done. Waits are counted rather than flagged, so a `stay` that
crosses the human's move in flight does not put the robot to sleep on news that it has not seen.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationInfo, field_validator

from icl_robot.errors import UserError
from icl_robot.games.base import Bools, Ints
from icl_robot.games.grid import GridGame
from icl_robot.games.juiced import entities as the
from icl_robot.games.juiced.entities import FACINGS, HUMAN, LOADS, ORDERS, ROBOT
from icl_robot.games.juiced.level import Level, wiring
from icl_robot.games.juiced.looks import looks
from icl_robot.games.juiced.roles import roles
from icl_robot.games.picture import Picture
from icl_robot.settings.base import Settings, folder_of
from icl_robot.settings.shipped import find
from icl_robot.settings.yaml_file import load


class JuicedOptions(Settings):
    level: Level = Field("standin", validate_default=True)
    """The name of a shipped level, the path of a level file, or the level itself."""

    @field_validator("level", mode="before")
    @classmethod
    def _read_level(cls, level: Any, info: ValidationInfo) -> Any:
        if not isinstance(level, str):
            return level
        return load(Level, find(level, "config/levels", ".yaml", folder_of(info)))


class JuicedGame(GridGame):
    """Agent 0 is the human and agent 1 the robot. They share what the customers pay."""

    name = "juiced"
    Options = JuicedOptions
    options: JuicedOptions
    map_options = ("level",)

    grid: Ints
    """(boards, cells): the entity in each cell, which is the index of its one-hot plane."""
    orders: Ints
    """(boards,)"""
    moves_left: Ints
    """(boards, agents)"""
    waits: Ints
    """(boards,): the free stays that the robot has taken."""
    human_moves: Ints
    """(boards, moves): in order; -1 until made."""
    human_loads: Ints
    """(boards, moves): what the human held after each of those."""
    served: Ints
    """(boards, agents): how many servings of each were paid for."""
    earned: NDArray[np.float64]
    """(boards, agents): what they were paid."""

    def __init__(self, options: JuicedOptions, boards: int = 1):
        self.level = level = options.level
        super().__init__(options, boards, len(level.rows), len(level.rows[0]))
        self.roles = roles(level)
        cells = "".join(level.rows)
        self.homes = np.array([cells.index("H"), cells.index("R")])
        """(agents,): where the level starts them."""
        self.furniture = np.array(the.entities(cells.replace("H", ".").replace("R", ".")))
        """(cells,): the level at the start, without the agents."""
        self.walls = ~np.isin(self.furniture, the.ON_FLOOR)
        self.ahead = self.neighbours(FACINGS)
        """(cells, facings)"""
        self.cabinet_of = np.full(len(cells), -1)
        """(cells,): the cell that a button works, and -1 elsewhere."""
        for (row, column), (to_row, to_column) in wiring(level.rows).items():
            self.cabinet_of[row * self.columns + column] = to_row * self.columns + to_column
        self.prices = np.zeros((len(ORDERS), len(LOADS)))
        """[order, load]"""
        self.prices[[0, 1], the.FRUITS] = level.pay.fruit
        self.prices[[0, 1], the.JUICES] = level.pay.juice
        self._every = np.arange(boards)
        self.reset(np.random.default_rng(0))

    def reset(self, rng: np.random.Generator, positions: Ints | None = None) -> None:
        cells = self.homes if positions is None else np.asarray(positions)
        self.grid = np.tile(self._make_room(cells), (self.boards, 1))
        self.grid[:, cells] = np.add(the.FIRST_POSE, FACINGS.index("right"))
        self.positions = np.tile(cells, (self.boards, 1))
        self.orders = rng.integers(len(ORDERS), size=self.boards)
        self.moves_left = np.full((self.boards, 2), self.level.moves)
        self.waits = np.zeros(self.boards, np.int64)
        self.human_moves = np.full((self.boards, self.level.moves), -1)
        self.human_loads = self.human_moves.copy()
        self.served = np.zeros((self.boards, 2), np.int64)
        self.earned = np.zeros((self.boards, 2))

    def observe(self, agent: int) -> NDArray[Any]:
        own = (self.orders[:, None], self.served), (self.human_moves, self.human_loads)
        clocks = self.moves_left[:, [agent, 1 - agent]]
        return np.concatenate([self.grid, clocks, *own[agent]], axis=1, dtype=np.int16)

    def can_act(self) -> Bools:
        able = self.moves_left > 0
        able[:, ROBOT] &= self.waits <= self.level.moves - self.moves_left[:, HUMAN]
        return able

    def target(self, agent: int, actions: Ints) -> Ints:
        return self._target(agent, self._every, actions)

    def step(self, actions: Ints) -> None:
        for agent in (HUMAN, ROBOT):
            (boards,) = np.nonzero(actions[:, agent] >= 0)
            if len(boards):
                self._move(agent, boards, actions[boards, agent])
                self._spend(agent, boards, actions[boards, agent])

    def rewards(self) -> NDArray[np.float64]:
        return np.repeat(self.earned.sum(axis=1, keepdims=True), 2, axis=1)

    def pose(self, agent: int, boards: Any) -> tuple[Ints, Ints]:
        """An agent's load and facing on some boards."""
        entity = self.grid[boards, self.positions[boards, agent]]
        return np.divmod(entity - the.FIRST_POSE[agent], len(FACINGS))

    def planes(self) -> Bools:
        """(boards, entities, rows, columns): the paper's one-hot state tensor."""
        grid = self.grid.reshape(self.boards, 1, self.rows, self.columns)
        return np.equal(grid, np.arange(the.ENTITIES)[:, None, None])

    def steps_from(self, cell: int) -> NDArray[np.float64]:
        """(cells,): how far each is from `cell`; infinite beyond the walls."""
        steps = np.full(len(self.walls), np.inf)
        edge, count = np.array([cell]), 0
        while len(edge):
            steps[edge], count = count, count + 1
            edge = np.unique(self.ahead[edge])
            edge = edge[~self.walls[edge] & np.isinf(steps[edge])]
        return steps

    def briefing(self, agent: int, observation: NDArray[Any]) -> str:
        if agent != HUMAN:
            return "Only the human knows the order. Watch, and serve the same."
        role, pay = self.roles[HUMAN], self.level.pay
        fruit = ORDERS[int(observation[role.index("order")])]
        wanted = [f"an {fruit}"] * (pay.fruit > 0) + [f"{fruit} juice"] * (pay.juice > 0)
        mine, robots = observation[role.span("served")]
        return (
            f"The customer wants {' or '.join(wanted) or 'nothing'}. "
            f"You have served {mine:.0f} and the robot {robots:.0f}. "
            "When you are done, stay to the end."
        )

    def picture(self, board: int = 0) -> Picture:
        """Anyone may see it, so it shows neither the order nor what has been paid."""
        things = [
            self.thing(cell, **looks(int(entity)))
            for cell, entity in enumerate(self.grid[board])
            if entity != the.FLOOR
        ]
        captions = []
        for agent, left in enumerate(self.moves_left[board]):
            caption = f"holds {LOADS[self.pose(agent, board)[0]]}, {left} moves left"
            waiting = left and not self.can_act()[board, agent]
            captions.append(f"{caption}, waiting" if waiting else caption)
        return Picture(
            rows=self.rows, columns=self.columns, things=tuple(things), captions=tuple(captions)
        )

    def _make_room(self, cells: Ints) -> Ints:
        """The furniture, with any loose item under an agent moved to the nearest free floor."""
        if cells[HUMAN] == cells[ROBOT] or self.walls[cells].any():
            places = [list(divmod(int(cell), self.columns)) for cell in cells]
            raise UserError(
                f"The human and the robot stand at {places}, but need two cells of floor. "
                "Move them onto the floor."
            )
        furniture = self.furniture.copy()
        for cell in cells[furniture[cells] != the.FLOOR]:
            free = np.setdiff1d(np.flatnonzero(furniture == the.FLOOR), cells)
            apart = np.abs(np.divmod(free, self.columns) - np.c_[[*divmod(cell, self.columns)]])
            furniture[free[apart.sum(axis=0).argmin()]] = furniture[cell]
        return furniture

    def _spend(self, agent: int, boards: Ints, actions: Ints) -> None:
        if agent == HUMAN:
            made = self.level.moves - self.moves_left[boards, HUMAN]
            self.human_moves[boards, made] = actions
            self.human_loads[boards, made] = self.pose(HUMAN, boards)[0]
        else:
            free = (actions == the.STAY) & (self.waits[boards] < self.level.moves)
            self.waits[boards] += free
            boards = boards[~free]
        self.moves_left[boards, agent] -= 1

    def _target(self, agent: int, boards: Ints, actions: Ints) -> Ints:
        here = self.positions[boards, agent]
        there = self.ahead[here, (actions - the.UP) % len(FACINGS)]
        free = (self.grid[boards, there] == the.FLOOR) & ~self.reserved[there]
        cells: Ints = np.where(_walks(actions) & free, there, here)
        return cells

    def _move(self, agent: int, boards: Ints, actions: Ints) -> None:
        here, there = self.positions[boards, agent], self._target(agent, boards, actions)
        load, facing = self.pose(agent, boards)
        facing = np.where(_walks(actions), actions - the.UP, facing)
        faced = self.ahead[here, facing]
        # Nothing can be put down where a real robot stands.
        busy = (actions == the.INTERACT) & ~self.reserved[faced]
        if busy.any():
            load[busy] = self._interact(agent, boards[busy], faced[busy], load[busy])
        self.grid[boards, here] = the.FLOOR
        self.grid[boards, there] = the.FIRST_POSE[agent] + len(FACINGS) * load + facing
        self.positions[boards, agent] = there

    def _interact(self, agent: int, boards: Ints, faced: Ints, load: Ints) -> Ints:
        """Returns the new loads. At the edge an agent faces itself, which does nothing."""
        found = self.grid[boards, faced]
        paid = self.prices[self.orders[boards], load] * (found == the.CUSTOMER)
        self.earned[boards, agent] += paid
        self.served[boards, agent] += paid > 0
        after: Ints = the.AFTER_INTERACTING[found, load]
        self.grid[boards, faced] = after[:, 0]
        pressed = self.cabinet_of[faced] >= 0
        cabinets = boards[pressed], self.cabinet_of[faced[pressed]]
        self.grid[cabinets] = the.AFTER_PRESSING[self.grid[cabinets]]
        return after[:, 1]


def _walks(actions: Ints) -> Bools:
    return (actions >= the.UP) & (actions <= the.RIGHT)
