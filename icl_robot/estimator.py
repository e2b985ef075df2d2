"""ICL's table of mu and sigma, and its internal reward (Uwano 2023, equations 7 to 9)."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from icl_robot.errors import UserError
from icl_robot.settings.base import Settings

Floats = NDArray[np.float64]
MAX_REWARD = 1e100
"""Its square is still finite."""
UNSEEN = 2**63 - 1
"""The key of a last row, which stands for all the keys not seen yet."""


def reward_class(earned: float) -> int:
    """The key where a game names no outcome: what the agent has earned, in classes 4% wide."""
    return round(math.copysign(16 * math.log2(1 + 256 * abs(earned)), earned))


class EstimatorSettings(Settings):
    baseline: float = 0.0
    """The zero of mu in the internal reward. Below zero, mu/sigma would prefer more variance."""
    sigma_floor: float = Field(1.0, gt=0)
    """The minimum of sigma. The paper's is 0 after a key's first visit."""
    forgetting: float = Field(1.0, gt=0, le=1)
    """The forgetting factor for each visit to a key. 1 forgets nothing, as in the paper."""


class Table(Settings):
    """An estimator's content as it is stored: one row per key, as columns."""

    keys: tuple[Annotated[int, Field(ge=-UNSEEN, lt=UNSEEN)], ...] = ()
    counts: tuple[Annotated[float, Field(gt=0)], ...] = ()
    means: tuple[float, ...] = ()
    variances: tuple[Annotated[float, Field(ge=0)], ...] = ()

    @model_validator(mode="after")
    def _check_rows(self) -> "Table":
        if not len(self.keys) == len(self.counts) == len(self.means) == len(self.variances):
            raise ValueError("the table's columns differ in length")
        if list(self.keys) != sorted(set(self.keys)):
            raise ValueError("the table's keys should rise")
        return self

    def capped(self, count: float) -> "Table":
        """The same estimates, each weighted as at most `count` visits."""
        return self.model_copy(update={"counts": tuple(min(n, count) for n in self.counts)})


class Estimator:
    """Mean (mu) and standard deviation (sigma) of the rewards received, for each integer key.

    Every method takes one key or an array of them.
    """

    def __init__(self, settings: EstimatorSettings | None = None, table: Table | None = None):
        self.settings = settings or EstimatorSettings()
        table = table or Table()
        self._keys = np.array([*table.keys, UNSEEN], np.int64)
        self._rows = np.array(
            [[*table.counts, 0], [*table.means, self.settings.baseline], [*table.variances, 0]],
            np.float64,
        )

    def update(self, keys: ArrayLike, rewards: ArrayLike) -> None:
        """Equations 7 and 8 for each reward in turn.

        They are computed as a merge of two groups about their own means (Chan, Golub and LeVeque
        1979), because equation 8 as printed subtracts squares and loses sigma under a large mu.
        """
        received = np.asarray(rewards, np.float64).ravel()
        if not (np.abs(received) < MAX_REWARD).all():
            raise UserError(
                f"A reward is NaN or past {MAX_REWARD:g}; the estimator was left as it was. "
                "Fix its source."
            )
        if np.size(keys) != len(received):
            raise UserError(f"{len(received)} rewards need a key each, not {np.size(keys)}.")
        distinct, group, visits = np.unique(
            np.asarray(keys, np.int64).ravel(), return_inverse=True, return_counts=True
        )
        weights = self._weights(group, visits)
        added = np.bincount(group, weights)
        mean = np.bincount(group, weights * received) / added
        squares = np.bincount(group, weights * (received - mean[group]) ** 2)

        rows = self._insert(distinct)
        count, mu, variance = self._rows[:, rows]
        kept = count * self.settings.forgetting**visits
        total = kept + added
        shift = mean - mu
        self._rows[:, rows] = (
            total,
            mu + shift * (added / total),
            (kept * variance + squares + shift**2 * kept * added / total) / total,
        )

    def fade(self, kept: float) -> None:
        """Multiply the weight of every key's history by `kept`, whether or not it was visited."""
        self._rows[0] *= kept

    def count(self, keys: ArrayLike) -> Floats:
        return self._column(0, keys)

    def mu(self, keys: ArrayLike) -> Floats:
        return self._column(1, keys)

    def sigma(self, keys: ArrayLike) -> Floats:
        return np.maximum(np.sqrt(self._column(2, keys)), self.settings.sigma_floor)

    def internal_reward(self, keys: ArrayLike) -> Floats:
        """Equation 9: mu / (sqrt(2 pi) sigma). It is 0 for a key not seen yet."""
        gain = self.mu(keys) - self.settings.baseline
        return gain / (math.sqrt(2 * math.pi) * self.sigma(keys))

    def table(self) -> Table:
        counts, means, variances = self._rows[:, :-1].tolist()
        return Table(keys=self._keys[:-1].tolist(), counts=counts, means=means, variances=variances)

    def _weights(self, group: NDArray[np.intp], visits: NDArray[np.intp]) -> Floats:
        """Each reward fades once for every later visit to its key."""
        weights = np.ones(len(group))
        if self.settings.forgetting < 1:
            later = np.repeat(np.cumsum(visits), visits) - 1 - np.arange(len(group))
            weights[np.argsort(group, kind="stable")] = self.settings.forgetting**later
        return weights

    def _insert(self, keys: NDArray[np.int64]) -> NDArray[np.intp]:
        """The rows of sorted `keys`, inserted where they are missing."""
        rows = np.searchsorted(self._keys, keys)
        new = self._keys[rows] != keys
        if new.any():
            self._keys = np.insert(self._keys, rows[new], keys[new])
            self._rows = np.insert(self._rows, rows[new], self._rows[:, -1:], axis=1)
        return np.searchsorted(self._keys, keys)

    def _column(self, column: int, keys: ArrayLike) -> Floats:
        wanted = np.asarray(keys, np.int64)
        rows = np.searchsorted(self._keys, wanted)
        values: Floats = self._rows[column, np.where(self._keys[rows] == wanted, rows, -1)]
        return values
