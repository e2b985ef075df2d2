"""One robot's work: choose a station, fetch its loads, deliver them, and learn from the pay.

It waits for no message. An order system that is down only leaves a job unpaid.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from icl_robot.estimator import Table
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.goals import GoalChooser
from icl_robot.runtime.sensor.protocol import JobOutcome, Outcome, Stage, StationUpdate, WorkState
from icl_robot.settings.fleet import WorkSettings

STATE_S = 0.25
RETRY_S = 2.0
"""The pause after a goal that could not be served."""


def site_id(settings: WorkSettings) -> str:
    """Names what was learned, which holds only for these stations in this order."""
    return hashlib.sha256(repr([*settings.stations.items()]).encode()).hexdigest()


@dataclass
class Job:
    station: int
    started_s: float
    duration_s: float | None = None
    """Known once it has ended."""
    pay: float | None = None
    """None until a reward arrives."""
    interrupted: bool = False
    """Then its duration says nothing about the station."""


class Work:
    """Times are on the clock of the policy's rate.

    Args:
        dropoffs: The nearest one, for each station.
    """

    def __init__(
        self,
        settings: WorkSettings,
        dropoffs: dict[str, str],
        seed: int,
        table: Table | None = None,
    ):
        self.settings, self._dropoffs, self._seed = settings, dropoffs, seed
        self._stations, self._places = list(settings.stations), settings.places
        self.chooser = GoalChooser(self._stations, seed, table)
        self.stage: Stage = "delivering"
        """It starts at a drop-off, since it may have been restarted with a load aboard."""
        self.place = ""
        self.outcomes: Counter[JobOutcome] = Counter()
        self.idle = ""
        """Why it is not working just now, if it is not."""
        self._arming: object = None
        self._on_duty, self._updates = False, 0
        self._told: tuple[object, float] = None, -math.inf
        self._update: StationUpdate | None = None
        self._job: Job | None = None
        self._payable: Job | None = None
        """The last job whose station was reached, until it has been learned from."""
        self._jobs = self._missed = 0
        self._pay, self._stopped_s, self._pause_s = 0.0, 0.0, 0.0

    def forget(self) -> None:
        self.chooser, self._update = GoalChooser(self._stations, self._seed), None

    def on_armed(self, arming: object, free: bool) -> str | None:
        """Each arming puts a robot to work, if it is free of goals. Returns why it may not work."""
        if arming != self._arming:
            self._arming, self._on_duty = arming, free
        advice = "It was taken off its work. Run `icl-robot stop`, `reset` and `arm` with its name."
        return None if self._on_duty else advice

    def leave(self) -> bool:
        """Work no more during this arming. Returns whether it was working."""
        was_on_duty, self._on_duty = self._on_duty, False
        return was_on_duty

    def set_idle(self, why: str) -> None:
        self.idle = why
        if why:
            self._interrupt()

    def next_goal(self, here: complex, clock_s: float) -> complex | None:
        """For a robot that has no goal and may move. None while it should stand."""
        if 0 <= clock_s - self._stopped_s < self._pause_s:
            return None
        job = self._job
        if not self.place:
            self.place = min(self.settings.dropoffs, key=lambda x: abs(self._places[x] - here))
        elif self.stage == "loading" and job and job.pay != 0:
            self.stage, self.place = "delivering", self._dropoffs[self.place]
        elif self.stage in ("loading", "unloading") or (self.stage == "fetching" and not job):
            self._end_job("empty" if self.stage == "loading" else "delivered", clock_s)
            self._job, self._jobs = Job(self.chooser.choose(), clock_s), self._jobs + 1
            self.stage, self.place = "fetching", self._stations[self._job.station]
        return self._places[self.place]

    def on_result(self, outcome: Outcome, clock_s: float) -> None:
        """Of the goal from `next_goal`. An interrupted one is tried again."""
        self._stopped_s, self._pause_s = clock_s, RETRY_S
        if outcome == "reached":
            self._pause_s = self.settings.handling_s
            if self.stage == "fetching":
                self.stage, self._payable = "loading", self._job
            else:
                self.stage = "unloading"
            return
        if outcome != "no_progress":
            self._interrupt()
            return
        self._missed += 1
        if self.stage == "delivering":
            names = list(self.settings.dropoffs)
            self.place = names[(names.index(self.place) + 1) % len(names)]
        elif self._job:
            self._job.pay, self._payable = 0.0, self._job
            self._end_job("unreached", clock_s)

    def on_reward(self, pay: float) -> None:
        """Pay that comes after a delivery counts until the robot reaches its next station."""
        self._pay += pay
        if job := self._payable:
            job.pay = (job.pay or 0.0) + pay
            self._learn()

    def state_is_due(self, steady_s: float) -> bool:
        """If so, it counts as sent."""
        facts, (told, told_s) = (self.stage, self.place, self._updates), self._told
        if due := facts != told or steady_s - told_s >= STATE_S:
            self._told = facts, steady_s
        return due

    def state(self, run: int, pose: Pose | None = None) -> WorkState:
        return WorkState(
            run=run,
            job=self._jobs,
            stage=self.stage,
            place=self.place,
            idle=self.idle,
            pose=pose and tuple(round(x, 3) for x in (pose[0].real, pose[0].imag, pose[1])),
            outcomes=self.outcomes,
            missed_goals=self._missed,
            pay=self._pay,
            table=self.chooser.estimator.table(),
            update=self._update,
        )

    def _interrupt(self) -> None:
        if self._job:
            self._job.interrupted = True

    def _end_job(self, outcome: JobOutcome, clock_s: float) -> None:
        if job := self._job:
            job.duration_s, self._job = clock_s - job.started_s, None
            self.outcomes[outcome] += 1
            self._learn()

    def _learn(self) -> None:
        """The reward is pay a minute, so that a near station is worth more than a far one."""
        job = self._payable
        if not job or job.pay is None or job.duration_s is None:
            return
        self._payable = None
        if job.duration_s > 0 and not job.interrupted:
            reward = 60 * job.pay / job.duration_s
            self.chooser.update(job.station, reward)
            self._updates += 1
            self._update = StationUpdate(number=self._updates, station=job.station, reward=reward)


class WorkTally:
    """One robot's totals from its messages, through restarts of its agent."""

    def __init__(self) -> None:
        self.state: WorkState | None = None
        self.outcomes: Counter[JobOutcome] = Counter()
        self.pay, self.missed_goals = 0.0, 0

    def add(self, state: WorkState) -> list[JobOutcome]:
        """Returns how the jobs ended that had not been told of yet."""
        last, self.state = self.state, state
        if last is None or last.run != state.run:
            last = WorkState(run=state.run, job=0, stage=state.stage, place="")
        ended = Counter(state.outcomes) - Counter(last.outcomes)
        self.outcomes += ended
        self.pay += state.pay - last.pay
        self.missed_goals += state.missed_goals - last.missed_goals
        return list(ended)

    def estimates(self) -> dict[int, tuple[float, float]]:
        """mu and sigma, by the index of each station that it has tried."""
        table = self.state.table if self.state else Table()
        rows = zip(table.keys, table.means, table.variances, strict=True)
        return {key: (mu, math.sqrt(variance)) for key, mu, variance in rows}

    def best(self, stations: Sequence[str]) -> str:
        """The three with the highest mu, in words."""
        ranked = sorted(self.estimates().items(), key=lambda item: -item[1][0])
        known = (
            f"{stations[key]} {mu_and_sigma(*x)}" for key, x in ranked if 0 <= key < len(stations)
        )
        return ", ".join(islice(known, 3)) or "-"

    def summary(self, stations: Sequence[str]) -> dict[str, Any]:
        learned = self.estimates()
        return {
            "outcomes": self.outcomes,
            "missed_goals": self.missed_goals,
            "pay": self.pay,
            "stations": {
                name: dict(zip(("mu", "sigma"), learned[key], strict=True))
                for key, name in enumerate(stations)
                if key in learned
            },
        }


def mu_and_sigma(mu: float, sigma: float) -> str:
    digits = max(1 - math.floor(math.log10(max(abs(mu), sigma) or 10)), 0)
    return f"{mu:.{digits}f}±{sigma:.{digits}f}" if digits < 6 else f"{mu:.2g}±{sigma:.2g}"
