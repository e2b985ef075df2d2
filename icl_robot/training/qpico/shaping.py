"""Reward shaping for the DQNs: the game's reward, action costs, and a bonus for progress."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from icl_robot.games.base import NO_ACTION, Bools, Ints
from icl_robot.games.juiced import entities as the
from icl_robot.games.juiced.game import JuicedGame


class ShapingWeights(NamedTuple):
    """All but the discount are shares of the best serving."""

    discount: float
    effort: float
    waste: float
    advance: float
    """The weight of the potential-based bonus for each stage of an order."""


class RewardShaping:
    """What each agent has earned, discounted by that agent's own turns.

    One discount for the team's reward would have to follow one agent's clock. A robot could then
    bring the human's serving nearer just by waiting, and it learns to do so instead of working.
    """

    def __init__(self, game: JuicedGame, terms: ShapingWeights):
        self.game, self._terms = game, terms
        self._scale = game.prices.max() or 1.0
        self._stages = terms.advance * _stages(game)
        self.weights = np.ones((game.boards, 2))
        """(boards, agents): what a reward on the agent's next turn is worth."""
        self.totals = np.zeros((game.boards, 2))

    def step(self, actions: Ints) -> None:
        """Apply (boards, agents) actions to the game."""
        game, terms = self.game, self._terms
        for agent, own in enumerate(actions.T):
            boards = np.flatnonzero(own == the.INTERACT)
            worth, wrong = self._worth(boards), self._holds_wrong_fruit(agent, boards)
            game.step(np.where(np.arange(2) == agent, actions, NO_ACTION))
            rewards = np.where(own > the.STAY, -terms.effort, 0.0)
            rewards[boards] += self._worth(boards) - worth
            rewards[boards] -= terms.waste * (self._holds_wrong_fruit(agent, boards) > wrong)
            self.totals[:, agent] += self.weights[:, agent] * rewards
        self.weights[actions != NO_ACTION] *= terms.discount

    def _worth(self, boards: Ints) -> NDArray[np.float64]:
        game = self.game
        under_way = self._stages[game.orders[boards, None], game.grid[boards]].sum(axis=1)
        worth: NDArray[np.float64] = game.earned[boards].sum(axis=1) / self._scale + under_way
        return worth

    def _holds_wrong_fruit(self, agent: int, boards: Ints) -> Bools:
        wrong = np.take(the.FRUITS, 1 - self.game.orders[boards])
        holds: Bools = self.game.pose(agent, boards)[0] == wrong
        return holds


def _stages(game: JuicedGame) -> NDArray[np.float64]:
    """[order, entity]: how much of a serving it stands for."""
    stages = np.zeros((len(the.ORDERS), the.ENTITIES))
    juices = game.level.pay.juice > game.level.pay.fruit
    for order, row in enumerate(stages):
        held = row[the.FIRST_POSE[0] :].reshape(2, len(the.LOADS), len(the.FACINGS))
        row[the.OPEN_CABINETS[order]] = 0.15
        held[:, the.FRUITS[order]] = 0.2
        row[the.FULL_JUICERS[order]] = 0.35 * juices
        held[:, the.JUICES[order]] = 0.55 * juices
    return stages
