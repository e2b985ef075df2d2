"""Detects when a robot's rewards drift away from the expected distribution."""

import math
from collections import deque
from statistics import fmean

from icl_robot.estimator import Estimator, Table
from icl_robot.runtime.swapping.comparison import pooled

SLACK = 0.75
"""In standard deviations. A shift of twice this is found soonest, and a smaller one never."""
LIMIT = 7.0
CLIP = 3.0
"""In standard deviations, so that no single episode can raise the warning."""
FEWEST_EPISODES, ENOUGH_EPISODES = 20, 200


class Drift:
    """A two-sided CUSUM test (Page 1954) against the table, pooled over its keys.

    Keys are pooled because a failing partner changes which outcomes occur, not only what each pays.
    """

    _reference, _advice = "training's", "Check the partners and the floor."

    def __init__(self, table: Table, sigma_floor: float):
        self.warning: str | None = None
        self._recent: deque[float] = deque(maxlen=10)
        self._above = self._below = 0.0
        self._sigma_floor = sigma_floor
        self._expected: tuple[float, float] | None = None
        self._expect(table)

    def _expect(self, table: Table, margin: float = 1.0) -> None:
        if table.keys:
            _, mean, deviation = pooled(table)
            self._expected = mean, max(margin * deviation, self._sigma_floor / 2)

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
                f"{fmean(self._recent):.2f} on average, and {self._reference} paid {mean:.2f} "
                f"with a deviation of {deviation:.2f}. {self._advice}"
            )
        else:
            self.warning = None


class OwnDrift(Drift):
    """The same test against the robot's own past: its stored table, and its first episodes.

    The test starts at FEWEST_EPISODES. The expected distribution is frozen from ENOUGH_EPISODES on,
    so that a slow decline shows too.
    """

    _reference, _advice = "its earlier ones", "Check the site, the sensors and the wheels."

    def __init__(self, table: Table, sigma_floor: float):
        super().__init__(Table(), sigma_floor)
        self._past = Estimator(table=table)
        self._learn()

    def add(self, reward: float) -> None:
        super().add(reward)
        if self._count < ENOUGH_EPISODES:
            # Rewards that may be the start of a drift join the history only once the test's sums
            # are back at zero.
            self._doubted.append(reward)
            if self.warning:
                self._doubted.clear()
            elif not (self._above or self._below):
                self._past.update([0] * len(self._doubted), self._doubted)
                self._learn()

    def _learn(self) -> None:
        table = self._past.table()
        self._count, self._doubted = sum(table.counts), list[float]()
        if self._count >= FEWEST_EPISODES:
            # A deviation from few episodes is often too small, by up to twice its standard error.
            self._expect(table, margin=1 + 2 / math.sqrt(2 * self._count))
