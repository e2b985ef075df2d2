"""What the report of robots with no floor shows, in memory that grows only with the goals."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from icl_robot.recording.bag.topics import ODOMETRY, POSE, SCAN, STATUSES, printable
from icl_robot.recording.report.diagnostics import Diagnostics
from icl_robot.recording.report.series import Durations, Series
from icl_robot.recording.sensor.bag import COMMAND, REPORT, Message, TripBag, id_of, in_namespace
from icl_robot.recording.sensor.fleet import FleetRecord
from icl_robot.recording.sensor.trial import reading_of
from icl_robot.runtime.geometry import wrap
from icl_robot.runtime.protocol import EstimatorUpdate, Identity
from icl_robot.runtime.sensor.frames import is_finite
from icl_robot.runtime.sensor.protocol import (
    DECISION,
    RESULT,
    SHADOW_DECISION,
    WORK,
    Decision,
    GoalResult,
    WorkState,
)
from icl_robot.runtime.swapping.comparison import Disagreement
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.runtime.watchdog.protocol import Command, Report, Velocity
from icl_robot.sensing.scan import Mount, Scan, clean, directions, is_valid
from icl_robot.settings.robots import Base

BINS = 1500
MAX_POINTS = 20_000
MAX_SPANS = 2000
STEADY_RAD_S = 0.3
"""A scan is drawn only if the robot turned slower than this, since turning smears it."""
MAX_RANGE_M = 6.0
DISARMED, TELEOP = "disarmed", "teleop"


def _series() -> list[Series]:
    """Over milliseconds: one for each part of a `Velocity`."""
    return [Series(BINS) for _ in range(3)]


def _add(parts: list[Series], time_s: float, velocity: Velocity) -> None:
    for series, value in zip(parts, velocity, strict=True):
        series.add(int(time_s * 1000), value)


class Cells:
    """Points on a grid that coarsens whenever it holds too many."""

    def __init__(self) -> None:
        self.size_m = 0.03
        self._cells: set[complex] = set()

    def add(self, points: Iterable[complex]) -> None:
        self._cells.update(np.round(np.fromiter(points, complex) / self.size_m).tolist())
        if len(self._cells) > MAX_POINTS:
            kept, self._cells, self.size_m = self.points, set(), 2 * self.size_m
            self.add(kept)

    @property
    def points(self) -> list[complex]:
        return [cell * self.size_m for cell in self._cells]


@dataclass
class Interval:
    """A time in which the watchdog did not simply pass the agent's commands on."""

    reason: str
    start_s: float
    end_s: float


@dataclass
class RecordedTrip:
    run: int
    episode: int
    start_s: float
    goal: complex | None = None
    """In the pose's frame."""
    result: GoalResult | None = None
    estimator_update: EstimatorUpdate | None = None
    policies: list[int] = field(default_factory=list)
    """Those that drove it, as decisions name them."""


@dataclass
class RobotTrips:
    inputs: dict[int, list[str]] = field(default_factory=dict)
    """Their names, by the policy."""
    identities: dict[int, Identity] = field(default_factory=dict)
    """Of its policies and its shadows."""
    base: Base | None = None
    mount: Mount | None = None
    frame: str = ""
    path: list[tuple[complex, bool]] = field(default_factory=list)
    """Each point, and whether the robot was held on its way there."""
    returns: Cells = field(default_factory=Cells)
    distance_m: float = 0.0
    decisions: int = 0
    asked: list[Series] = field(default_factory=_series)
    sent: list[Series] = field(default_factory=_series)
    ages: defaultdict[str, Series] = field(
        default_factory=lambda: defaultdict(lambda: Series(BINS))
    )
    age_spread: defaultdict[str, Durations] = field(default_factory=lambda: defaultdict(Durations))
    shadowed: list[Series] = field(default_factory=_series)
    shadows: defaultdict[int, Disagreement] = field(
        default_factory=lambda: defaultdict(Disagreement)
    )
    swaps: list[tuple[float, int]] = field(default_factory=list)
    """When each policy after the first took over."""
    spans: list[Interval] = field(default_factory=list)
    span_s: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    span_count: Counter[str] = field(default_factory=Counter)
    trips: dict[tuple[int, int], RecordedTrip] = field(default_factory=dict)
    _runs: dict[int, int] = field(default_factory=dict)
    _poses: deque[Reading] = field(default_factory=lambda: deque(maxlen=100))
    _policy: int | None = None
    _unpaired: dict[tuple[float, bool], Decision] = field(default_factory=dict)
    _span: Interval | None = None
    _spacing_m: float = 0.01
    _held: bool = False
    _drawn_s: float = -math.inf

    @property
    def held_s(self) -> float:
        return sum(time_s for reason, time_s in self.span_s.items() if is_hold(reason))

    def name_of(self, policy: int) -> str:
        identity = self.identities.get(policy)
        return printable(identity.policy.rpartition("/")[2]) if identity else f"{policy:012x}"

    def by_policy(self) -> dict[int, list[RecordedTrip]]:
        """The trips that one policy drove alone."""
        found = defaultdict(list)
        for trip in self.trips.values():
            if len(trip.policies) == 1 and trip.result:
                found[trip.policies[0]].append(trip)
        return found

    def on_pose(self, reading: Reading) -> None:
        if not is_finite(reading.pose):
            return
        self._poses.append(reading)
        point, self.frame = reading.pose.point, reading.frame
        moved_m = abs(point - self.path[-1][0]) if self.path else 0.0
        if moved_m >= self._spacing_m or not self.path:
            self.distance_m += moved_m
            self.path.append((point, self._held))
            self._held = False
        if len(self.path) > MAX_POINTS:
            self.path, self._spacing_m = self.path[::2], 2 * self._spacing_m

    def on_scan(self, scan: Scan, time_s: float) -> None:
        if not (self.mount and self._poses and time_s - self._drawn_s > 0.5):
            return
        first, last = min(self._poses, key=lambda x: abs(x.stamp_s - scan.stamp_s)), self._poses[-1]
        turned_rad = abs(wrap(last.pose.heading_rad - first.pose.heading_rad))
        ranges = clean(scan, self.mount)
        steady = turned_rad <= STEADY_RAD_S * max(last.stamp_s - first.stamp_s, 0)
        if steady and abs(first.stamp_s - scan.stamp_s) < 0.1 and is_valid(scan, ranges):
            near = ranges < MAX_RANGE_M
            points = self.mount.origin + ranges[near] * directions(scan, self.mount)[near]
            self.returns.add(first.pose.point + points * np.exp(1j * first.pose.heading_rad))
            self._drawn_s = time_s

    def on_own(self, message: Message) -> None:
        content, time_s = message.content, message.time_s
        if isinstance(content, Command | Report):
            _add(
                self.asked if isinstance(content, Command) else self.sent, time_s, content.velocity
            )
            if isinstance(content, Report):
                self._on_report(content, time_s)
            return
        run = self._runs.setdefault(content.run, len(self._runs) + 1)
        trip = self.trips.setdefault(
            (run, content.episode), RecordedTrip(run, content.episode, time_s)
        )
        if isinstance(content, GoalResult):
            trip.result = content
        elif isinstance(content, EstimatorUpdate):
            trip.estimator_update = content
        else:
            of_shadow = message.topic.endswith(SHADOW_DECISION)
            self._pair(content, of_shadow)
            if of_shadow:
                _add(self.shadowed, time_s, content.velocity)
            else:
                self._on_decision(content, trip, time_s)

    def _pair(self, decision: Decision, of_shadow: bool) -> None:
        """A shadow's decision has the time of the running policy's. Either may come first."""
        if not (other := self._unpaired.pop((decision.time_s, not of_shadow), None)):
            self._unpaired[decision.time_s, of_shadow] = decision
            if len(self._unpaired) > 200:
                del self._unpaired[next(iter(self._unpaired))]
            return
        running, shadow = (other, decision) if of_shadow else (decision, other)
        if self.base and all(abs(each) < 1e9 for each in (*running.velocity, *shadow.velocity)):
            tally = self.shadows[shadow.policy]
            tally.add_velocities(running.velocity, shadow.velocity, shadow.held, self.base)

    def _on_decision(self, decision: Decision, trip: RecordedTrip, time_s: float) -> None:
        self.decisions += 1
        trip.goal = decision.goal.point if is_finite(decision.goal) else None
        trip.policies += [decision.policy] * (decision.policy not in trip.policies)
        if self._policy not in (None, decision.policy):
            self.swaps.append((time_s, decision.policy))
        self._policy, names = decision.policy, self.inputs.get(decision.policy, [])
        if "scan" in names and all(abs(each) < 1e3 for each in decision.mount):
            self.mount = decision.mount
        for name, age_s in zip(names, decision.ages_s, strict=False):
            if name != "velocity_since" and abs(age_s) < 1e6:
                self.ages[name].add(int(time_s * 1000), 1000 * age_s)
                self.age_spread[name].add(1000 * age_s)

    def _on_report(self, report: Report, time_s: float) -> None:
        if not report.armed:
            reason = f"{DISARMED}: {report.cause.name}"
        else:
            reason = f"held: {report.hold.name}" if report.hold else TELEOP * report.teleop
        self._held |= is_hold(reason)
        if (span := self._span) and time_s - span.end_s < 1:
            self.span_s[span.reason] += time_s - span.end_s
            span.end_s = time_s
            if span.reason == reason:
                return
        self._span = Interval(reason, time_s, time_s) if reason else None
        if self._span:
            self.span_count[reason] += 1
            self.spans += [self._span] * (len(self.spans) < MAX_SPANS)


def is_hold(reason: str) -> bool:
    return reason.startswith("held")


class TripSummary:
    def __init__(self, bag: TripBag):
        if not bag.robots:
            raise bag.lacking(
                f"{bag.path} holds no episode, and nothing from an agent or a watchdog of ours. "
                "docs/recording.md says how to record them."
            )
        self.bag, self.diagnostics, self.fleet = bag, Diagnostics(), FleetRecord(bag)
        self.robots = {name: RobotTrips() for name in sorted(bag.robots)}
        readers: defaultdict[str, list[RobotTrips]] = defaultdict(list)
        for name, robot in self.robots.items():
            topics = {"pose": in_namespace(name, "odom"), "scan": in_namespace(name, "scan")}
            robot.identities = {id_of(x): x for x in (*bag.shadows[name], *bag.identities[name])}
            ids = {each.sha256: key for key, each in robot.identities.items()}
            for info in bag.infos[name]:
                robot.inputs[ids.get(info.policy, -1)] = [each.name for each in info.inputs]
                robot.base, robot.mount = info.base, Mount.of(info.base)
                topics |= {each.name: each.topic for each in info.inputs if each.name in topics}
            for key, kinds in (("pose", (ODOMETRY, POSE)), ("scan", (SCAN,))):
                if bag.types.get(topics[key]) in kinds:
                    readers[topics[key]].append(robot)
        health = [x for x, kind in bag.topics if x.endswith("/diagnostics") and kind == STATUSES]
        ours = DECISION, SHADOW_DECISION, RESULT, "estimator", REPORT, COMMAND, WORK
        for message in bag.messages({*readers, *health}, ours):
            kind = getattr(message.content, "__msgtype__", None)
            if isinstance(message.content, WorkState):
                self.fleet.add(message.robot, message.content)
            elif kind is None and message.robot in self.robots:
                self.robots[message.robot].on_own(message)
            elif kind == STATUSES:
                for status in message.content.status:
                    if self._concerns_us(status.name):
                        self.diagnostics.add(status, message.time_s)
            for robot in readers.get(message.topic, ()):
                if kind == SCAN:
                    robot.on_scan(Scan.from_message(message.content), message.time_s)
                elif kind in (ODOMETRY, POSE):
                    robot.on_pose(reading_of(message.content))
        trips = (trip for robot in self.robots.values() for trip in robot.trips.values())
        self.outcomes: Counter[str] = Counter(
            each.result.outcome if each.result else "unknown" for each in trips
        )

    def _concerns_us(self, node: str) -> bool:
        """A fleet shares /diagnostics, so the bag of one robot also has the others' nodes."""
        home = in_namespace(node.partition(":")[0].strip("/").rpartition("/")[0], "")
        homes = (in_namespace(robot, "") for robot in self.robots)
        return any(each.startswith(home) or home.startswith(each) for each in homes)
