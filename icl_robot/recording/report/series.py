"""Figures of a long run, kept in a fixed amount of memory."""

import math
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from icl_robot.estimator import MAX_REWARD

MAX_BINS = 120
STEPS_A_DECADE = 50


class Series:
    """Values over episodes or time, in bins that double in width whenever there are too many."""

    def __init__(self, most: int = MAX_BINS) -> None:
        self.width, self._most = 1, most
        self._bins: dict[int, tuple[float, ...]] = {}

    def __bool__(self) -> bool:
        return bool(self._bins)

    def add(self, x: int, value: float) -> None:
        if not abs(value) < MAX_REWARD:
            return
        self._merge(x // self.width, (1, x, value, value, value))
        while len(self._bins) > self._most:
            narrow, self._bins, self.width = self._bins, {}, 2 * self.width
            for index, content in narrow.items():
                self._merge(index // 2, content)

    def columns(self) -> NDArray[np.float64]:
        """(4, bins): each bin's mean x, and the mean, least and greatest of its values."""
        rows = [self._bins[index] for index in sorted(self._bins)]
        count, x, total, low, high = np.array(rows, np.float64).reshape(-1, 5).T
        return np.array([x / count, total / count, low, high])

    def _merge(self, index: int, new: tuple[float, ...]) -> None:
        if old := self._bins.get(index):
            sums = old[0] + new[0], old[1] + new[1], old[2] + new[2]
            new = *sums, min(old[3], new[3]), max(old[4], new[4])
        self._bins[index] = new


class Durations:
    """A histogram on a logarithmic scale, whose quantiles are within 2.5% of the true ones."""

    def __init__(self) -> None:
        self.longest_ms = 0.0
        self._counts: Counter[int] = Counter()

    def __bool__(self) -> bool:
        return bool(self._counts)

    def add(self, duration_ms: float) -> None:
        self.longest_ms = max(self.longest_ms, duration_ms)
        self._counts[round(STEPS_A_DECADE * math.log10(max(duration_ms, 0.01)))] += 1

    def cumulative(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Rising durations in ms, and the share of all that took no longer."""
        steps, counts = np.array(sorted(self._counts.items()), np.float64).T
        return 10 ** (steps / STEPS_A_DECADE), counts.cumsum() / counts.sum()

    def quantile_ms(self, share: float) -> float:
        durations_ms, shares = self.cumulative()
        return min(float(durations_ms[np.searchsorted(shares, share)]), self.longest_ms)
