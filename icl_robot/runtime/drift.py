"""Tells when the rewards that a robot receives no longer fit those of training."""

import math
from collections import deque
from statistics import fmean

import numpy as np

from icl_robot.estimator import Table

SLACK = 0.75
"""In deviations: a shift of twice this is found soonest, and a smaller one than this never."""
LIMIT = 7.0
CLIP = 3.0
"""In deviations, so that no single episode can raise the warning."""


class Drift:
    """A two-sided cumulative sum test (Page 1954) against the table, pooled over its keys.

    Keys are pooled because a failing partner changes which outcomes occur, not only what each pays.
    """

    def __init__(self, table: Table, sigma_floor: float):
        self.warning: str | None = None
        self._recent: deque[float] = deque(maxlen=10)
        self._above = self._below = 0.0
        self._expected = None
        if table.keys:
            mean = np.average(table.means, weights=table.counts)
            spreads = np.add(table.variances, np.subtract(table.means, mean) ** 2)
            deviation = math.sqrt(np.average(spreads, weights=table.counts))
            self._expected = float(mean), max(deviation, sigma_floor / 2)

    def add(self, reward: float) -> None:
        if self._expected is None:
            return
        mean, deviation = self._expected
        self._recent.append(reward)
        excess = min(max((reward - mean) / deviation, -CLIP), CLIP)
        # The cap lets the warning end soon after its cause does.
        self._above = min(max(self._above + excess - SLACK, 0), LIMIT)
        self._below = min(max(self._below - excess - SLACK, 0), LIMIT)
        if max(self._above, self._below) >= (LIMIT / 2 if self.warning else LIMIT):
            self.warning = (
                f"Rewards have drifted: the last {len(self._recent)} episodes paid "
                f"{fmean(self._recent):.2f} on average, and training's paid {mean:.2f} with a "
                f"deviation of {deviation:.2f}. Check the partners and the floor."
            )
        else:
            self.warning = None
