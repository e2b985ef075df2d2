"""Exploring starts: episodes begin anywhere, so that the end of a long chain is found first."""

import numpy as np
from numpy.typing import NDArray

from icl_robot.games.base import Bools, Ints
from icl_robot.games.juiced import entities as the
from icl_robot.games.juiced.entities import HUMAN, ROBOT
from icl_robot.games.juiced.game import JuicedGame

FALL_OFF = 0.6
"""How much rarer a start is with each step from home, beyond half of the moves made."""
FACING_USEFUL = 4.0
"""How much likelier an agent is to face something that it can use."""


def scatter(game: JuicedGame, boards: Ints, rng: np.random.Generator) -> None:
    """Stand the agents of freshly reset boards on any floor that they could have walked to."""
    game.grid[boards] = game.furniture
    for agent in (HUMAN, ROBOT):
        steps = game.steps_from(game.homes[agent])
        made = game.level.moves - game.moves_left[boards, agent, None]
        weights = FALL_OFF ** np.maximum(steps - made / 2, 0) * (game.grid[boards] == the.FLOOR)
        if agent == HUMAN:
            weights[:, game.homes[ROBOT]] = 0  # so that the robot always has somewhere to stand
        cells = _draw(weights, rng)
        game.positions[boards, agent] = cells
        game.grid[boards, cells] = the.FIRST_POSE[agent] + the.FACINGS.index("right")


def skip_ahead(game: JuicedGame, boards: Ints, rng: np.random.Generator) -> None:
    """Put freshly reset boards into the middle of an episode.

    Whatever has changed fits the order, as after sensible play, so that these boards do not teach
    a robot without a belief to distrust the grid.
    """
    orders, count = game.orders[boards], len(boards)
    moves = game.level.moves
    made = rng.integers(moves, size=(3, count, 2)).min(axis=0)
    # As the robot waits for free, it often has all its moves when the human has few or none.
    late = rng.random(count) < 0.5
    made[late, HUMAN] = rng.integers(moves + 1, size=late.sum())
    game.moves_left[boards] = moves - made
    game.waits[boards] = made[:, HUMAN]
    scatter(game, boards, rng)

    changes = np.tile(np.arange(the.ENTITIES), (len(the.ORDERS), 1))
    loads = []
    cups = np.isin(game.furniture, the.entities("uvwUVW")).any()
    for order, (fruit, juice) in enumerate(zip(the.FRUITS, the.JUICES, strict=True)):
        for surface in (the.ON_FLOOR, the.ON_TABLE):
            changes[order, [surface[fruit], surface[the.CUP]]] = surface[the.NOTHING]
        changes[order, the.SHUT_CABINETS[order]] = the.OPEN_CABINETS[order]
        changes[order, the.EMPTY_JUICER] = the.FULL_JUICERS[order]
        loads.append([the.NOTHING, the.NOTHING, fruit, *[the.CUP, juice] * int(cups)])
    chances = np.full(the.ENTITIES, 0.5)
    chances[[*the.ON_FLOOR, *the.ON_TABLE]] = 0.25  # with these gone, a board is often hopeless
    grid = game.grid[boards]
    game.grid[boards] = np.where(
        rng.random(grid.shape) < chances[grid], changes[orders[:, None], grid], grid
    )

    for agent in (HUMAN, ROBOT):
        load = np.array(loads)[orders, rng.integers(len(loads[0]), size=count)]
        useful = useful_sides(game, agent, boards)
        pose = len(the.FACINGS) * load + _draw(np.where(useful, FACING_USEFUL, 1.0), rng)
        game.grid[boards, game.positions[boards, agent]] = the.FIRST_POSE[agent] + pose


def useful_sides(game: JuicedGame, agent: int, boards: Ints) -> Bools:
    """(n, facings): whether there is more than floor, a wall or an agent on that side."""
    faced: Ints = game.grid[boards[:, None], game.ahead[game.positions[boards, agent]]]
    return (faced > the.WALL) & (faced <= the.CUSTOMER)


def _draw(weights: NDArray[np.float64], rng: np.random.Generator) -> Ints:
    """A column for each row, in proportion to its weight."""
    columns: Ints = (weights / rng.exponential(size=weights.shape)).argmax(axis=1)
    return columns
