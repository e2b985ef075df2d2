"""The Coin Game (Raileanu et al. 2018), as Uwano (2023, section 4.2) plays it.

Where the paper leaves a rule open, OpenSpiel's `coin_game` settles it.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from icl_robot.games.base import Bools, Ints
from icl_robot.games.grid import MAX_SIDE, GridGame
from icl_robot.games.picture import Picture
from icl_robot.games.role import ObservationField, Role
from icl_robot.settings.base import Settings

ACTIONS = ("up", "down", "left", "right", "stay")
COLOURS = {"red": "#ef5350", "green": "#66bb6a", "blue": "#42a5f5"}
EMPTY, WALL, ME, PARTNER, FIRST_COIN = range(5)
"""What a cell of the observed grid holds. A coin is FIRST_COIN plus its colour."""


class CoinOptions(Settings):
    rows: int = Field(8, ge=1, le=MAX_SIDE)
    columns: int = Field(8, ge=1, le=MAX_SIDE)
    walls: tuple[tuple[int, int], ...] = ()
    """[row, column] of each wall, counted from 0 at the top left."""
    coins_per_colour: int = Field(4, ge=1, le=20)
    moves: int = Field(10, ge=1, le=1000)
    """For each agent in an episode."""

    @model_validator(mode="after")
    def _check_room(self) -> "CoinOptions":
        for row, column in self.walls:
            if not (0 <= row < self.rows and 0 <= column < self.columns):
                raise ValueError(
                    f"the wall [{row}, {column}] is off the {self.rows}x{self.columns} board"
                )
        free = self.rows * self.columns - len(set(self.walls))
        if free < (needed := 2 + 3 * self.coins_per_colour):
            raise ValueError(
                f"the agents and coins need {needed} cells, but {free} are free. "
                "Enlarge the board or use fewer coins."
            )
        return self


def _role(options: CoinOptions) -> Role:
    coins, last_cell = options.coins_per_colour, options.rows * options.columns - 1
    tallies = (coins + 1) ** 3
    fields = [
        ("grid", (options.rows, options.columns), 0, FIRST_COIN + 2),
        ("colour", (), 0, 2),
        ("gathered", (3,), 0, coins),
        ("moves_left", (), 0, options.moves),
        ("cell", (), 0, last_cell),
        ("partner_cell", (), 0, last_cell),
        ("coin_cells", (3, coins), -1, last_cell),  # -1 once gathered
        ("partner_gathered", (3,), 0, coins),
        ("partner_moves_left", (), 0, options.moves),
        ("partner_moves", (options.moves,), -1, len(ACTIONS) - 1),  # in order; -1 until made
        ("outcome", (), 0, 3 * tallies - 1),
        ("partner_aware_outcome", (), 0, 2 * tallies - 1),
    ]
    return Role(
        name="gatherer",
        fields=tuple(
            ObservationField(name=name, shape=shape, low=low, high=high)
            for name, shape, low, high in fields
        ),
        actions=ACTIONS,
        idle_action=ACTIONS.index("stay"),
    )


def team_reward(held: Ints, neither: Ints) -> NDArray[np.float64]:
    """Equation 13: the squared count of each agent's colour, less that of the third.

    held is (n, 3), both agents' coins by colour; neither is (n,), the colour that nobody wants.
    """
    squares = held.astype(np.float64) ** 2
    unwanted = squares[np.arange(len(held)), neither]
    reward: NDArray[np.float64] = squares[:, 0] + squares[:, 1] + squares[:, 2] - 2 * unwanted
    return reward


class CoinGame(GridGame):
    """Two agents with different private colours gather coins for one shared reward."""

    name = "coin"
    Options = CoinOptions
    options: CoinOptions
    map_options = ("walls",)
    outcome_field = "outcome"
    pays_at_end = True

    def __init__(self, options: CoinOptions, boards: int = 1):
        super().__init__(options, boards, options.rows, options.columns)
        role = _role(options)
        self.roles = (role, role)
        for row, column in options.walls:
            self.walls[row * self.columns + column] = True
        self._neighbours = self.neighbours(ACTIONS)
        self._every = np.arange(boards)
        # The two observations are the whole state, kept up to date move by move.
        self._views = np.zeros((2, boards, role.size), np.int16)
        self._field = {
            field.name: self._views[
                :, :, role.span(field.name) if field.shape else role.index(field.name)
            ]
            for field in role.fields
        }
        self.positions = self._field["cell"].T  # type: ignore[assignment]
        self.colours = self._field["colour"].T
        """(boards, agents)"""

    def reset(self, rng: np.random.Generator, positions: Ints | None = None) -> None:
        free = np.flatnonzero(~self.walls)
        if positions is not None:
            free = np.setdiff1d(free, positions)
        cells = free[np.argsort(rng.random((self.boards, len(free)), np.float32), axis=1)]
        coins = cells[:, : 3 * self.options.coins_per_colour].reshape(self.boards, 3, -1)
        first = rng.integers(3, size=self.boards)
        colours = np.stack([first, (first + rng.integers(1, 3, size=self.boards)) % 3], axis=1)
        self.place(cells[:, -2:] if positions is None else positions[None], coins, colours)

    def place(self, agents: Ints, coins: Ints, colours: Ints, walls: Bools | None = None) -> None:
        """Start from given boards.

        agents and colours are (boards, 2), coins (boards, 3, coins_per_colour) with -1 for a coin
        that is missing, and walls (boards, cells).
        """
        field = self._field
        self._views[:] = 0
        field["grid"][:] = WALL * (self.walls if walls is None else walls)
        board, colour, _ = np.nonzero(present := coins >= 0)
        field["grid"][:, board, coins[present]] = FIRST_COIN + colour
        field["coin_cells"][:] = coins.reshape(self.boards, -1)
        field["colour"][:] = colours.T
        field["moves_left"][:] = field["partner_moves_left"][:] = self.options.moves
        field["partner_moves"][:] = -1
        for agent in range(2):
            self._stand(agent, self._every, agents[:, agent])
        self._name_outcomes(self._every)

    def observe(self, agent: int) -> NDArray[Any]:
        view: NDArray[Any] = self._views[agent]
        return view

    def observe_at(self, boards: Ints, agents: Ints) -> NDArray[Any]:
        return self._views.reshape(2 * self.boards, -1).take(agents * self.boards + boards, axis=0)

    def can_act(self) -> Bools:
        return self._field["moves_left"].T > 0

    def target(self, agent: int, actions: Ints) -> Ints:
        return self._target(agent, self._every, actions)

    def step(self, actions: Ints) -> None:
        for agent in range(2):
            (boards,) = np.nonzero(actions[:, agent] >= 0)
            if len(boards):
                self._move(agent, boards, actions[boards, agent])

    def rewards(self) -> NDArray[np.float64]:
        held = self._field["gathered"][0] + self._field["gathered"][1]
        reward = team_reward(held, 3 - self.colours[:, 0] - self.colours[:, 1])
        return np.stack([reward, reward], axis=1)

    def picture(self, board: int = 0) -> Picture:
        names, paints = list(COLOURS), list(COLOURS.values())
        grid = self._field["grid"][0, board]
        things = [
            self.thing(cell, kind="wall", glyph="██") for cell in np.flatnonzero(grid == WALL)
        ]
        things += [
            self.thing(cell, kind="item", glyph="●", colour=paints[grid[cell] - FIRST_COIN])
            for cell in np.flatnonzero(grid >= FIRST_COIN)
        ]
        captions = []
        for agent, colour in enumerate(self.colours[board]):
            cell = self.positions[board, agent]
            things.append(
                self.thing(cell, kind="agent", glyph=str(agent), colour=paints[colour], agent=agent)
            )
            held = zip(self._field["gathered"][agent, board], names, strict=True)
            coins = ", ".join(f"{count} {name}" for count, name in held if count)
            captions.append(f"wants {names[colour]}, has {coins or 'nothing'}")
        return Picture(
            rows=self.rows, columns=self.columns, things=tuple(things), captions=tuple(captions)
        )

    # For `evaluate`. These modules build on this one, and a robot loads neither.

    def ceiling(self) -> NDArray[np.float64]:
        from icl_robot.games.coin import baselines

        return baselines.ceiling(self)

    def read_boards(self, path: Path) -> Iterator[Any]:
        from icl_robot.games.coin import boards

        return boards.read_boards(path, self.options)

    def set_boards(self, starts: list[Any]) -> None:
        from icl_robot.games.coin import boards

        boards.place(self, starts)

    def describe_boards(self) -> list[dict[str, object]]:
        from icl_robot.games.coin import boards

        return boards.describe(self)

    def _target(self, agent: int, boards: Ints, actions: Ints) -> Ints:
        here = self._field["cell"][agent][boards]
        there = self._neighbours[here, actions]
        found = self._field["grid"][agent][boards, there]
        blocked = (found == WALL) | (found == PARTNER) | self.reserved[there]
        cells: Ints = np.where(blocked, here, there)
        return cells

    def _move(self, agent: int, boards: Ints, actions: Ints) -> None:
        field, partner = self._field, 1 - agent
        there = self._target(agent, boards, actions)
        colour = field["grid"][agent][boards, there] - FIRST_COIN
        field["grid"][:, boards, field["cell"][agent][boards]] = EMPTY
        self._stand(agent, boards, there)
        left = field["moves_left"][agent][boards]
        field["partner_moves"][partner][boards, self.options.moves - left] = actions
        field["moves_left"][agent][boards] = field["partner_moves_left"][partner][boards] = left - 1
        if (found := colour >= 0).any():
            boards, colour = boards[found], colour[found]
            field["gathered"][agent][boards, colour] += 1
            field["partner_gathered"][partner][boards, colour] += 1
            coin = (field["coin_cells"][agent][boards] == there[found, None]).argmax(axis=1)
            field["coin_cells"][:, boards, coin] = -1
            self._name_outcomes(boards)

    def _stand(self, agent: int, boards: Ints, cells: Ints) -> None:
        field, partner = self._field, 1 - agent
        field["grid"][agent][boards, cells] = ME
        field["grid"][partner][boards, cells] = PARTNER
        field["cell"][agent][boards] = field["partner_cell"][partner][boards] = cells

    def _name_outcomes(self, boards: Ints) -> None:
        """The estimator's two keys, each a number whose digits are coin counts.

        `outcome` is the paper's (section 4.2): my colour and my coins. `partner_aware_outcome`
        orders my coins as (my colour, the one that my partner has most of, the rest), after a
        digit that is 1 while the partner's coins leave that order open.
        """
        field, base = self._field, self.options.coins_per_colour + 1
        colour = field["colour"][:, boards]
        mine = field["gathered"][:, boards]
        field["outcome"][:, boards] = (
            (colour * base + mine[..., 0]) * base + mine[..., 1]
        ) * base + mine[..., 2]

        agent, second, third = np.arange(2)[:, None], (colour + 1) % 3, (colour + 2) % 3
        held, theirs = field["gathered"], field["partner_gathered"]
        own, one, other = (held[agent, boards, each] for each in (colour, second, third))
        lead = theirs[agent, boards, second] - theirs[agent, boards, third]
        swap = (lead < 0) | ((lead == 0) & (other > one))
        field["partner_aware_outcome"][:, boards] = (
            ((lead == 0) * base + own) * base + np.where(swap, other, one)
        ) * base + np.where(swap, one, other)
