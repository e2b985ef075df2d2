"""Stands in for a site's order system. It hands out loads and pays for them, and steers nobody."""

import math
from collections import Counter

import numpy as np

from icl_robot.runtime.sensor.protocol import WorkState
from icl_robot.settings.fleet import OrderSystemSettings


class Station:
    """Loads come as a Poisson process, and wait `keep_s` for a robot."""

    def __init__(self, settings: OrderSystemSettings, index: int, now: float):
        self._settings = settings
        # Apart, so that the rates do not depend on where the robots go.
        self._rates, self._loads = (
            np.random.default_rng([settings.seed, index, n]) for n in (0, 1)
        )
        self._changes_s, self._emptied_s, self._per_min = now, -math.inf, 0.0

    def loads_per_min(self, now: float) -> float:
        while now >= self._changes_s:
            self._per_min = self._rates.uniform(*self._settings.loads_per_min)
            self._changes_s += self._rates.exponential(self._settings.change_s)
        return self._per_min

    def take(self, now: float) -> int:
        """All that wait, so that a robot which comes second finds less."""
        gathered_s = min(max(now - self._emptied_s, 0), self._settings.keep_s)
        self._emptied_s = now
        return int(self._loads.poisson(self.loads_per_min(now) * gathered_s / 60))


class OrderSystem:
    def __init__(self, settings: OrderSystemSettings, now: float):
        names = enumerate(settings.stations)
        self.stations = {name: Station(settings, index, now) for index, name in names}
        self.delivered = 0
        self._aboard: Counter[str] = Counter()
        self._served: dict[str, tuple[int, int, str]] = {}

    def on_work(self, robot: str, state: WorkState, now: float) -> float | None:
        """Any pay that is due: 0 at an empty station, and the number of loads at a drop-off."""
        visit = state.run, state.job, state.stage
        last, self._served[robot] = self._served.get(robot), visit
        if last == visit:
            return None
        pay = None
        overlooked = last is not None and last[0] == state.run and last[1] != state.job
        if (state.stage == "unloading" or overlooked) and (loads := self._aboard.pop(robot, 0)):
            self.delivered += loads
            # Later than this, the robot would take it for the pay of its next job.
            pay = float(loads) if not overlooked or state.stage == "fetching" else None
        if state.stage == "loading" and state.place in self.stations:
            self._aboard[robot] += self.stations[state.place].take(now)
            return None if self._aboard[robot] else 0.0
        return pay
