"""Makes the surrogate behave as people do: it pauses, strays and changes its mind."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from icl_robot.games.base import Bools, Ints
from icl_robot.games.juiced.entities import HUMAN, INTERACT, ORDERS, STAY
from icl_robot.games.juiced.game import JuicedGame
from icl_robot.training.qpico.networks import OWN_CLOCK, THETA

CHANGE_OF_MIND = 0.07
"""The chance on each move."""
SECOND_THOUGHTS = 0.25
"""The chance of turning away from the right thing at the last moment."""
MOST_SLIPS = 0.4
"""Each person pauses or steps at random on up to this share of moves."""
LONGEST_DAWDLE = 0.5
"""Some do nothing else at first, for up to this share of the episode."""


class Habits:
    """For one episode, on the boards where `people` is true. Elsewhere the surrogate is itself.

    Until it first interacts, a person heads for either fruit, whatever the order, and does not
    count the moves that this wastes. So only a deed tells the order for sure, and the robot cannot
    come to rely on a code of steps that no real person would know. A person never interacts by
    accident.
    """

    def __init__(self, game: JuicedGame, people: Bools, rng: np.random.Generator):
        self._game, self._people, self._rng = game, people, rng
        self._undecided = people.copy()
        self._astray = rng.random(game.boards) < 1 / len(ORDERS)
        self._slips = MOST_SLIPS * rng.random(game.boards) ** 2
        self._dawdle = (LONGEST_DAWDLE * game.level.moves * rng.random(game.boards) ** 3).round()
        self._pauses = rng.random(game.boards)
        self._uncounted = np.zeros(game.boards, np.int64)

    def act(self, boards: Ints, situations: Tensor, best: Callable[[Tensor], Ints]) -> Ints:
        """(n,) actions, given the function that picks the best one in each situation."""
        changes, thinks, slips, pauses = self._rng.random((4, len(boards)))
        undecided = self._undecided[boards]
        made = self._game.level.moves - self._game.moves_left[boards, HUMAN]
        astray = undecided & (self._astray[boards] ^ (changes < CHANGE_OF_MIND))

        def imagine(rows: Ints | slice) -> Ints:
            imagined = situations[rows].clone()
            imagined[:, OWN_CLOCK] += torch.from_numpy(self._uncounted[boards[rows]])
            imagined[astray[rows], THETA] = 1 - imagined[astray[rows], THETA]
            return best(imagined)

        actions = imagine(slice(None))
        balks = undecided & (actions == INTERACT) & (astray | (thinks < SECOND_THOUGHTS))
        if balks.any():
            astray ^= balks
            instead = imagine(np.flatnonzero(balks))
            actions[balks] = np.where(instead == INTERACT, STAY, instead)

        slipped = self._people[boards] & (
            (slips < self._slips[boards]) | (made < self._dawdle[boards])
        )
        steps = self._rng.integers(STAY + 1, INTERACT, size=len(boards))
        actions = np.where(slipped, np.where(pauses < self._pauses[boards], STAY, steps), actions)
        wasted = undecided & (slipped | astray)
        self._uncounted[boards[wasted]] = made[wasted] + 1
        self._astray[boards] = astray
        self._undecided[boards] &= actions != INTERACT
        return actions
