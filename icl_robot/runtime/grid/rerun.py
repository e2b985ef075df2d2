"""Re-simulates an episode from the floor's result."""

from collections.abc import Iterator

import numpy as np

from icl_robot.games.base import Game
from icl_robot.games.grid import GridGame
from icl_robot.runtime.protocol import Result


def rerun(game: Game, seed: int, result: Result) -> Iterator[None]:
    """Yields with the game's one board at the episode's start, and after each step."""
    if result.start is not None and isinstance(game, GridGame):
        game.seeded_reset(seed, result.episode, np.array(result.start))
    else:
        game.seeded_reset(seed, result.episode)
    for agent, goal in enumerate(result.goals):
        if game.roles[agent].goals:
            game.set_goal(agent, np.array([goal]))
    game.close_goals(result.closed_goals)
    yield
    if game.joint:
        for first in range(0, len(result.moves), game.agents):
            game.move_together(dict(result.moves[first : first + game.agents]))
            yield
    else:
        for index, (agent, action) in enumerate(result.moves):
            if result.reserved and isinstance(game, GridGame):
                with game.reserving(result.reserved[index]):
                    game.move(agent, action)
            else:
                game.move(agent, action)
            yield
