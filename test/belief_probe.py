"""Follows a robot's belief through episodes of Juiced, and what the robot does about it.

The human's first `interact` counts as giving the order away: on every shipped level it takes a
fruit or opens a cabinet.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from icl_robot.evaluation.play import Conditions, PolicyPlayer, play
from icl_robot.games.catalogue import make_built_in_game
from icl_robot.games.juiced.entities import FRUITS, INTERACT, ROBOT
from icl_robot.games.juiced.game import JuicedGame
from icl_robot.games.players import Player, Turn
from icl_robot.policy.file import Policy


class Findings(NamedTuple):
    """Beliefs but the first are in the true order. The last two are shares of the episodes."""

    belief_at_first: float
    """In apples, before the human has moved."""
    belief_before: tuple[float, float]
    """The least and the greatest, until the order is given away."""
    belief_after: float
    """The least, once the robot has read the move that gave it away."""
    robot_served: float
    took_fruit_early: float


class _Watched(PolicyPlayer):
    game: JuicedGame

    def __init__(self, policy: Policy):
        super().__init__(policy)
        self.before: list[float] = []
        self.after: list[float] = []
        self.early: set[int] = set()

    def scores(self, turn: Turn) -> NDArray[np.float32]:
        game, boards = self.game, turn.boards
        outputs = self.policy.run(turn.observations, self.state[boards])
        self.state[boards] = outputs.state
        belief = outputs.extras["belief"][np.arange(len(boards)), game.orders[boards]]
        deeds = game.human_moves[boards] == INTERACT
        read = np.arange(game.level.moves) < outputs.state[:, -1:]
        hidden = ~deeds.any(axis=1)
        self.before += belief[hidden].tolist()
        self.after += belief[(deeds & read).any(axis=1)].tolist()
        self.early.update(boards[hidden & np.isin(game.pose(ROBOT, boards)[0], FRUITS)].tolist())
        return outputs.scores


def watch(
    human: Player, robot: Policy, episodes: int, conditions: Conditions | None = None
) -> Findings:
    """Play on the robot's own level. It must have been trained with a belief."""
    game, watched = make_built_in_game(robot.metadata.game, episodes), _Watched(robot)
    assert isinstance(game, JuicedGame)
    game.seeded_reset(0, 0)
    first = robot.run(game.observe(ROBOT), robot.initial_state(episodes)).extras["belief"]
    play(game, [human, watched], 0, conditions=conditions)
    before = [*first[np.arange(episodes), game.orders].tolist(), *watched.before]
    return Findings(
        belief_at_first=float(first[0, 0]),
        belief_before=(min(before), max(before)),
        belief_after=min(watched.after, default=0.0),
        robot_served=float((game.served[:, ROBOT] > 0).mean()),
        took_fruit_early=len(watched.early) / episodes,
    )
