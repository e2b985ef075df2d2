"""A robot picks its goal from its own estimator (Uwano 2023, section 3.1 and Figure 4)."""

import math
from collections.abc import Callable, Sized

import numpy as np

from icl_robot.errors import UserError
from icl_robot.estimator import Estimator, EstimatorSettings, Table
from icl_robot.settings.base import parse
from icl_robot.settings.nodes import Draws

OPTIMISM, SIGMA_FLOOR = 0.025, 0.4
"""As shares of the best mu, so that the unit of pay plays no part."""
MEMORY_TRIPS_A_GOAL, LEAST_MEMORY_TRIPS = 4, 40
MAX_GOALS = 100_000
GoalRule = Callable[[Estimator, int, np.random.Generator], int]


def choose_goal(estimator: Estimator, count: int, rng: np.random.Generator) -> int:
    """An untried goal, or else the highest mu over sigma, with an optimistic draw added to mu.

    A goal that another robot also wants pays only at times, so it has a large sigma.
    """
    goals = np.arange(count)
    visits, draws = estimator.count(goals), np.sqrt(rng.standard_exponential(count))
    if not visits.all():
        return int(np.where(visits == 0, draws, -1).argmax())
    mu = estimator.mu(goals)
    gain = mu - min(estimator.settings.baseline, mu.min())  # below zero, sigma would attract
    best = gain.max() or 1.0
    hoped = gain + OPTIMISM * best * draws / np.sqrt(visits)
    return int((hoped / np.maximum(estimator.sigma(goals), SIGMA_FLOOR * best)).argmax())


class GoalChooser:
    """Learns which goals are worth one robot's trips, with no message to the others.

    Call `choose`, make the trip, and `update` with its pay, in any unit. Old trips fade, so it
    tries every goal again now and then, and recovers when the pay changes.

    Args:
        goals: How many there are, or a list of them.
        seed: With the pay, it fixes every choice. Best give each robot its own.
        table: An earlier chooser's `estimator.table()`, to go on from.
    """

    def __init__(self, goals: int | Sized, seed: int = 0, table: Table | None = None):
        count = len(goals) if isinstance(goals, Sized) and not isinstance(goals, str) else goals
        if not (isinstance(count, int | np.integer) and 1 <= count <= MAX_GOALS):
            raise UserError(f"goals is {goals!r}. Give a count from 1 to {MAX_GOALS:,}, or a list.")
        self.goals = int(count)
        self.estimator = Estimator(EstimatorSettings(sigma_floor=math.ulp(0)), table)
        """Its mu, sigma and count for each goal."""
        self._rng = np.random.default_rng(parse(Draws, {"seed": seed}, "GoalChooser").seed)
        self._kept = 1 - 1 / max(MEMORY_TRIPS_A_GOAL * self.goals, LEAST_MEMORY_TRIPS)

    def choose(self) -> int:
        """The index of the goal for the next trip."""
        return choose_goal(self.estimator, self.goals, self._rng)

    def update(self, goal: int, reward: float) -> None:
        """Learn from a trip. One that found nothing pays 0."""
        if not (isinstance(goal, int | np.integer) and 0 <= goal < self.goals):
            raise UserError(f"The goal is {goal!r}, but should be from 0 to {self.goals - 1}.")
        if not isinstance(reward, int | float | np.number | np.bool_):
            raise UserError(f"The reward is {reward!r}, but should be a number.")
        self.estimator.update(goal, reward)
        self.estimator.fade(self._kept)
        # Robots that were given the same seed part ways as soon as one is paid and another is not.
        self._rng = np.random.default_rng([int(self._rng.integers(2**63)), int(reward > 0)])
