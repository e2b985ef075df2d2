"""A robot picks its goal from its own estimator (Uwano 2023, section 3.1 and Figure 4)."""

import numpy as np

from icl_robot.estimator import Estimator

RETRY_CHANCE = 0.5
"""Of trying elsewhere after a let-down. If rivals always both left, neither would get the goal."""


class GoalChooser:
    def __init__(self, estimator: Estimator):
        self._estimator = estimator
        self._let_down_at: int | None = None

    def note(self, goal: int, reward: float) -> None:
        self._let_down_at = goal if reward <= self._estimator.settings.baseline else None

    def choose(self, count: int, rng: np.random.Generator) -> int:
        goals = rng.permutation(count)  # breaks ties, differently on each robot
        if self._let_down_at is not None and count > 1 and rng.random() < RETRY_CHANCE:
            others = goals[goals != self._let_down_at]
            return int(others[self._estimator.count(others).argmin()])  # the least tried
        return int(goals[self._estimator.internal_reward(goals).argmax()])
