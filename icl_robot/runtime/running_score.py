"""The mean of rewards and its interval, in constant memory."""

import math

import numpy as np
from numpy.typing import ArrayLike

from icl_robot.estimator import Estimator
from icl_robot.policy.metadata import Score


class RunningScore:
    def __init__(self) -> None:
        self._moments = Estimator()

    def add(self, rewards: ArrayLike) -> None:
        """One episode's reward, or an array of them."""
        self._moments.update(np.zeros(np.size(rewards), np.int64), rewards)

    def score(self) -> Score:
        """With the normal interval, which is 0 wide until there are two episodes."""
        table = self._moments.table()
        if not table.keys:
            return Score(episodes=0, mean_reward=0, ci95=0)
        count = round(table.counts[0])
        error = math.sqrt(table.variances[0] / max(count - 1, 1))
        return Score(episodes=count, mean_reward=table.means[0], ci95=1.96 * error)
