"""A simulated lidar, whose scans are spelled as one real driver spells them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from icl_robot.sensing.scan import Mount, Points, Ranges, Scan
from icl_robot.settings.world import LidarName

FRAME = "base_scan"
Cast = Callable[[Points, float], Ranges]
"""From (beams,) directions in the base's frame and a longest range, to true ranges or +inf."""


class Dialect(NamedTuple):
    rate_hz: float
    beams: tuple[int, int]
    """The fewest and the most. Where they differ, the count and the first angle vary by scan."""
    angle_min: float
    declared_m: tuple[float, float]
    """`range_min` and `range_max`."""
    sees_m: tuple[float, float]
    """The nearest and the farthest that it really measures."""
    no_return: tuple[float, ...]
    """What a beam with no return may read."""
    too_close: tuple[float, ...]
    noise_m: float = 0.005
    noise_share: float = 0.01
    """The noise's deviation grows by this share of the range."""
    dropped: float = 0.02
    """The share of returns that are lost."""
    sweeps: bool = True
    """Whether the beams are taken one after another, so that motion skews the scan."""


INF, NAN = math.inf, math.nan
DIALECTS: dict[LidarName, Dialect] = {
    "lds01": Dialect(5, (360, 360), 0, (0.12, 3.5), (0.12, 4.2), (0,), (0,)),
    "lds02": Dialect(10, (240, 260), 0, (0, 100), (0.16, 8), (NAN, 0), (NAN, 0)),
    "rplidar": Dialect(7, (700, 740), -math.pi, (0.05, 12), (0.05, 12), (INF,), (INF,)),
    "ld06": Dialect(10, (445, 455), 0, (0.02, 25), (0.02, 12), (NAN,), (NAN,)),
    "gazebo": Dialect(
        10, (360, 360), 0, (0.12, 3.5), (0.12, 3.5), (INF,), (-INF,), 0.01, 0, 0, sweeps=False
    ),
}


class Lidar:
    """A scan is stamped with its first beam's time, and is due once its last beam is taken."""

    def __init__(self, dialect: Dialect, mount: Mount, seed: int):
        self._dialect, self._mount, self._period_s = dialect, mount, 1 / dialect.rate_hz
        self._random = np.random.default_rng(seed)
        self._began_s, self._taken = -math.inf, 0

    def advance(self, clock_s: float, cast: Cast) -> Scan | None:
        """Take the beams that are due from where the robot is now. Returns a finished scan."""
        if not 0 <= clock_s - self._began_s < 2 * self._period_s:  # the clock has jumped
            self._begin(clock_s)
        share, beams = (clock_s - self._began_s) / self._period_s + 1e-6, len(self._ranges)
        due = beams if share >= 1 else int(share * beams) * self._dialect.sweeps
        if due > self._taken:
            sector = slice(self._taken, due)
            self._ranges[sector] = cast(self._directions[sector], self._dialect.sees_m[1])
            self._taken = due
        if due < beams:
            return None
        sweeps = self._dialect.sweeps
        scan = Scan(
            self._spelled(), self._angle_min, math.tau / beams, *self._dialect.declared_m,
            sweeps * self._period_s / beams, self._began_s if sweeps else clock_s, FRAME,
        )  # fmt: skip
        self._begin(self._began_s + self._period_s)
        return scan

    def _begin(self, clock_s: float) -> None:
        fewest, most = self._dialect.beams
        beams = int(self._random.integers(fewest, most + 1))
        self._angle_min = self._dialect.angle_min
        if fewest < most:
            self._angle_min += self._random.random() * math.tau / beams
        angles = self._angle_min + np.arange(beams) * (math.tau / beams)
        sign = -1 if self._mount.upside_down else 1
        self._directions = np.exp(1j * (self._mount.yaw_rad + sign * angles))
        self._ranges, self._taken, self._began_s = np.empty(beams), 0, clock_s

    def _spelled(self) -> Ranges:
        dialect, random, true = self._dialect, self._random, self._ranges
        nearest_m, farthest_m = dialect.sees_m
        lost = (true > farthest_m) | (random.random(len(true)) < dialect.dropped)
        true = np.minimum(true, farthest_m)
        ranges: Ranges = random.normal(true, dialect.noise_m + dialect.noise_share * true)
        for beams, spellings in ((true < nearest_m, dialect.too_close), (lost, dialect.no_return)):
            ranges[beams] = random.choice(spellings, int(beams.sum()))
        return ranges.astype(np.float32)
