"""Baselines for the Coin Game: a scripted player, and the exact upper bound on the reward."""

import numpy as np
from numpy.typing import NDArray

from icl_robot.errors import UserError
from icl_robot.games.base import Ints
from icl_robot.games.coin.game import ACTIONS, FIRST_COIN, WALL, CoinGame, team_reward
from icl_robot.games.players import Player, Turn

MAX_COINS = 14
MAX_CELLS = 64


class OwnColour(Player):
    """Walks to the nearest coin of its own colour, avoiding other coins where that is no detour."""

    def act(self, turn: Turn) -> Ints:
        game, seen = self.game, turn.observations
        assert isinstance(game, CoinGame)
        role, rows = game.roles[self.agent], np.arange(len(seen))[:, None]
        colour, here, partner = (seen[:, role.span(n)] for n in ("colour", "cell", "partner_cell"))
        coins = seen[:, role.span("coin_cells")].reshape(len(seen), 3, -1)[rows, colour]
        there = game.neighbours(ACTIONS)[here[:, 0]]
        found = seen[:, role.span("grid")][rows, there]
        (row, column), (coin_row, coin_column) = (
            np.divmod(cells, game.columns) for cells in (there[:, :, None], coins)
        )
        distances = np.where(coins < 0, 999, abs(row - coin_row) + abs(column - coin_column))
        cost = distances.min(axis=2) + 0.5 * (
            (found >= FIRST_COIN) & (found != FIRST_COIN + colour)
        )
        actions: Ints = np.where((found == WALL) | (there == partner), np.inf, cost).argmin(axis=1)
        return actions


def ceiling(game: CoinGame) -> NDArray[np.float64]:
    """(boards,): the most that two agents could earn who know both colours and never block."""
    role, coins = game.roles[0], 3 * game.options.coins_per_colour
    if coins > MAX_COINS or game.rows * game.columns > MAX_CELLS:
        raise UserError(
            f"The ceiling is an exact search, for up to {MAX_COINS} coins on {MAX_CELLS} cells. "
            f"This game has {coins} on {game.rows * game.columns}."
        )
    held = (np.arange(2**coins)[:, None] >> np.arange(coins) & 1).reshape(2**coins, 3, -1).sum(2)
    worth = [team_reward(held, np.full(len(held), neither)) for neither in range(3)]
    seen = game.observe(0)
    cells, walls = seen[:, role.span("coin_cells")], seen[:, role.span("grid")] == WALL
    first, second = (_gatherable(game, agent, cells, walls) for agent in range(2))
    return np.array(
        [
            worth[3 - colours.sum()][mine[:, None] | theirs].max()
            for colours, mine, theirs in zip(game.colours, first, second, strict=True)
        ]
    )


def _gatherable(
    game: CoinGame, agent: int, coin_cells: Ints, walls: NDArray[np.bool_]
) -> list[Ints]:
    """For each board, every set of coins that the agent can end with, as bit masks.

    A breadth-first search. Each (board, set) has a 64-bit word of the cells where it is reached.
    """
    one, count = np.uint64(1), coin_cells.shape[1]

    def word(cells: NDArray[np.bool_]) -> NDArray[np.uint64]:
        words: NDArray[np.uint64] = (cells << np.arange(cells.shape[-1], dtype=np.uint64)).sum(-1)
        return words

    column, width = np.arange(walls.shape[1]) % game.columns, np.uint64(game.columns)
    not_first, not_last, floor = word(column > 0), word(column < game.columns - 1), word(~walls)
    coins = (coin_cells >= 0) << coin_cells.clip(0).astype(np.uint64)
    reached = np.zeros(game.boards << count, np.uint64)
    states = np.arange(game.boards) << count
    reached[states] = one << game.positions[:, agent].astype(np.uint64)
    for _ in range(game.options.moves):
        board, at = states >> count, reached[states]
        near = at | at << width | at >> width | (at & not_last) << one | (at & not_first) >> one
        near &= floor[board]
        touched = near[:, None] & coins[board] * (~states[:, None] >> np.arange(count) & 1 > 0)
        reached[states] |= near & ~np.bitwise_or.reduce(touched, axis=1)
        source, coin = np.nonzero(touched)
        np.bitwise_or.at(reached, states[source] | 1 << coin, touched[source, coin])
        states = np.flatnonzero(reached)
    return np.split(states & (2**count - 1), np.flatnonzero(np.diff(states >> count)) + 1)
