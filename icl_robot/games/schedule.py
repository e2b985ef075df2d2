"""Who acts next. Taking turns and unequal speeds are the same for training and evaluation."""

import numpy as np
from numpy.typing import ArrayLike

from icl_robot.games.base import Bools, Ints


class Schedule:
    """Each agent on each board acts on a clock of its own, for one episode.

    With equal speeds the agents take turns, agent 0 first. With `together`, those who are due at
    the same time act in one step, each without seeing the others' moves.
    """

    def __init__(self, boards: int, agents: int, speeds: ArrayLike = 1.0, together: bool = False):
        self._periods = 1 / np.broadcast_to(np.asarray(speeds, np.float64), (boards, agents)).T
        self._due = self._periods.copy()
        self._together = together
        self._ranks = np.arange(agents, 0, -1, dtype=np.int16)[:, None]

    def restart(self, boards: Ints, speeds: ArrayLike) -> None:
        """A new episode on these boards, with (boards, agents) speeds."""
        self._due[:, boards] = self._periods[:, boards] = 1 / np.transpose(speeds)

    def next(self, can_act: Bools) -> Bools:
        """(boards, agents): who acts now, of those who can."""
        due = np.where(can_act.T, self._due, np.inf)
        now = due.min(axis=0)
        acting: Bools = can_act.T & (due <= now + 1e-9)
        if not self._together:
            acting &= self._ranks == (acting * self._ranks).max(axis=0)
        # An agent that has to wait saves up no moves.
        # Where all act together, one that joins does so with the others, not in a step of its own.
        spent = acting | ~can_act.T if self._together else acting
        self._due = np.where(spent, now + self._periods, np.maximum(self._due, now))
        return acting.T


def random_speeds(rng: np.random.Generator, boards: int, agents: int, ratio: float) -> ArrayLike:
    """(boards, agents) speeds, of which no two on a board differ by more than `ratio` times."""
    return ratio ** rng.random((boards, agents))
