"""What a game on a grid adds, so that real robots can play it."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, SupportsInt

import numpy as np

from icl_robot.games.base import Game, Ints
from icl_robot.games.picture import Thing

MAX_SIDE = 64
DIRECTIONS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


class GridGame(Game):
    """Cells are numbered row by row from the top left: row * columns + column."""

    positions: Ints
    """(boards, agents): the cell of each agent."""

    def __init__(self, options: Any, boards: int, rows: int, columns: int):
        super().__init__(options, boards)
        self.rows, self.columns = rows, columns
        self.walls = np.zeros(rows * columns, bool)
        """(cells,): where no agent can ever stand."""
        self.reserved = np.zeros(rows * columns, bool)
        """(cells,): blocked for now on every board, because a real robot holds them."""

    @abstractmethod
    def reset(self, rng: np.random.Generator, positions: Ints | None = None) -> None:
        """Start a new episode, with the agents on the (agents,) cells `positions` if given."""

    @abstractmethod
    def target(self, agent: int, actions: Ints) -> Ints:
        """(boards,): where each action would leave the agent, without making it."""

    def seeded_reset(self, seed: int, episode: int, positions: Ints | None = None) -> None:
        self.reset(np.random.default_rng([seed, episode]), positions)

    @contextmanager
    def reserving(self, cells: Collection[int]) -> Iterator[None]:
        """These cells are blocked for the length of the block."""
        self.reserved[list(cells)] = True
        try:
            yield
        finally:
            self.reserved[:] = False

    def neighbours(self, actions: tuple[str, ...]) -> Ints:
        """(cells, actions): the cell that each action points at; the same cell at the edge."""
        row, column = np.divmod(np.arange(self.rows * self.columns)[:, None], self.columns)
        down, right = np.array([DIRECTIONS.get(action, (0, 0)) for action in actions]).T
        cells: Ints = np.clip(row + down, 0, self.rows - 1) * self.columns + np.clip(
            column + right, 0, self.columns - 1
        )
        return cells

    def thing(self, cell: SupportsInt, **looks: Any) -> Thing:
        row, column = divmod(int(cell), self.columns)
        return Thing(row=row, column=column, **looks)
