"""What the agent of a robot with no floor decides: which goal it serves, and its velocity.

A goal moves the robot only during the arming in which it arrived. Whatever disarms the robot or
takes it over ends the goal, so that nothing sets off later unasked.
"""

import math
from collections import Counter
from typing import NamedTuple

from icl_robot.errors import UserError
from icl_robot.estimator import MAX_REWARD, Table
from icl_robot.policy.file import Policy
from icl_robot.runtime.protocol import NEVER, Identity, Lesson, new_run
from icl_robot.runtime.robots.locator import Reading
from icl_robot.runtime.robots.plane import Pose
from icl_robot.runtime.robots.protocol import ZERO, Command, Report
from icl_robot.runtime.robots.reasons import IN_THE_WAY, Reason
from icl_robot.runtime.sensor_agent.frames import Frames, Tf, is_finite
from icl_robot.runtime.sensor_agent.inputs import Inputs
from icl_robot.runtime.sensor_agent.pacing import Pacer
from icl_robot.runtime.sensor_agent.protocol import Decision, GoalResult, Outcome, policy_id
from icl_robot.runtime.sensor_agent.trip import Trip
from icl_robot.runtime.sensor_controller import SensorController, Step
from icl_robot.sensing.readings import BadReading
from icl_robot.sensing.scan import Mount, Scan
from icl_robot.settings.robots import Base
from icl_robot.settings.sensor_agent import SensorAgentSettings

ARMING_S = 1.0
"""How long a goal waits for the robot to be armed. It may overtake the report that says so."""
REHEARSAL_ARMING_S = 30.0
"""A simulated robot arms itself, soon after it starts."""
FRAME_S = 3.0
"""How long a goal waits for TF or AMCL to place its frame."""
TRACKING_S = 0.2
"""How often a goal in the map's frame takes up the localiser's corrections."""
REWARD_S = 1.0
"""How long after a goal's end the site's rewards still count for it."""
TRIP_KEY, SITE_KEY = 0, 1
"""The estimator's keys. The two kinds of reward have different units."""
JUDGED: tuple[Outcome, ...] = ("reached", "no_progress", "failed")
"""The outcomes that say how good the policy is."""
BLOCKED = IN_THE_WAY | {Reason.SLIPPING}
NO_GOAL = Pose(complex(math.nan, math.nan), math.nan)


class Time(NamedTuple):
    steady_s: float
    """Ages and leases count on this clock, as the watchdog's do."""
    clock_s: float
    """The policy's rate and a trip's duration count on this: simulated time, or else the same."""


class SensorAgent:
    """After each call, send `command` if there is one. Publish the `outbox` when there is time."""

    def __init__(
        self,
        controller: SensorController,
        settings: SensorAgentSettings,
        tf: Tf | None = None,
        real_time: bool = True,
    ):
        self.controller, self.description = controller, controller.description
        self._settings, self._base = settings, settings.wired
        check_fits_base(controller.policy, self._base)
        self.run = new_run()
        self.inputs = Inputs(self.description, self._base, real_time)
        self.frames = Frames(self._base, tf)
        self.pacer = Pacer(settings.rate_hz or self.description.rate_hz)
        self.counts: Counter[str] = Counter()
        self.outbox: list[Decision | GoalResult | Lesson] = []
        self.site_pays = False
        """Whether the robot's `reward` topic has a publisher."""
        self.trip: Trip | None = None
        self.velocity = ZERO
        self.waiting: str | None = None
        """Why a robot that has a goal commands nothing."""
        self.report: Report | None = None
        self.last_decision: Decision | None = None
        self.last_result: GoalResult | None = None
        self._policy_id = policy_id(controller.policy.sha256)
        self._episodes = 0
        self._arming: tuple[int, int] | None = None
        """The watchdog's process and era when the last trip started."""
        self._unpaid: list[tuple[Trip, float]] = []
        self._reported_s = self._commanded_s = self._tracked_s = NEVER
        self._waiting_s = math.inf

    def identity(self) -> Identity:
        return self.controller.identity()

    def table(self) -> Table:
        return self.controller.estimator.table()

    def forget(self) -> None:
        self.controller.forget()

    @property
    def driving(self) -> bool:
        return self.trip is not None and self.trip.started_s is not None

    def is_due(self, now: Time) -> bool:
        """Whether to `decide` now. A decision that an input put off stays due."""
        return self.driving and self.pacer.is_due(now.clock_s)

    def command(self, now: float) -> Command | None:
        """The standing velocity, if it has changed or its lease needs renewing."""
        if self.report is None or now - self._commanded_s < self._base.timeout_s / 5:
            return None
        self._commanded_s = now
        return Command(self.report.token, self.run, 0, self.velocity)

    def on_report(self, report: Report, now: Time) -> None:
        last, self.report, self._reported_s = self.report, report, now.steady_s
        if last is None or last.era != report.era:
            self._commanded_s = NEVER  # the watchdog has voided the earlier tokens
        if self.driving and report.teleop:
            self.end("interrupted", "Teleop took over.", now)
        elif self.driving and (report.process, report.era) != self._arming:
            outcome: Outcome = "failed" if report.cause in BLOCKED else "interrupted"
            self.end(outcome, f"The robot was disarmed. {report.cause.text}", now)
        self.tick(now)

    def on_pose(self, reading: Reading, now: Time) -> None:
        frame = self.frames.own
        if not self.inputs.on_pose(reading, now.steady_s):
            return
        self.frames.on_pose(reading)
        if self.driving and frame not in (None, self.frames.own):
            self.end("interrupted", f"The pose changed from the frame {frame!r} to another.", now)
        self._follow(now)

    def on_scan(self, scan: Scan, mount: Mount | None, now: Time) -> bool:
        """Returns whether to `decide` now."""
        inputs = self.inputs
        counts = inputs.on_scan(scan, mount, now.steady_s)
        return counts and self.pacer.on_scan(now.clock_s, inputs.scan_period_s) and self.driving

    def on_goal(self, sent: Reading, now: Time) -> None:
        point, heading_rad = sent.pose
        if math.isnan(heading_rad) and not self._reads("goal_heading"):
            heading_rad = 0.0
        sent = Reading(Pose(point, heading_rad), 0.0, sent.frame.lstrip("/"))
        if not self.description.needs_goal:
            refused = Trip(self._next_episode(), sent, now.steady_s)
            self._tell(refused, "refused", "The policy reads no goal. It runs once armed.", now)
            return
        if self.trip and self.trip.sent == sent and not self.frames.rides_along(sent.frame):
            return  # a repeat, as from `ros2 topic pub`
        self.end("replaced", "A new goal arrived.", now)
        self.trip = Trip(self._next_episode(), sent, now.steady_s)
        if not is_finite(sent.pose):
            self.end("refused", "It is no finite position with a unit quaternion.", now)
        self.tick(now)

    def on_reward(self, reward: float) -> None:
        if not abs(reward) < MAX_REWARD / 1e20:
            raise UserError(f"The reward is {reward}. Mend its source.")
        if trip := self._unpaid[-1][0] if self._unpaid else self.trip:
            trip.site_reward += reward

    def tick(self, now: Time) -> None:
        """See to whatever has run out. Each report does this, so call it only if those stop."""
        while self._unpaid and now.steady_s > self._unpaid[0][1]:
            paid = self._unpaid.pop(0)[0]
            self._learn(paid, SITE_KEY, paid.site_reward)
        resynchronised = self.inputs.resynchronised()
        if not (self.description.needs_goal or self.trip or self._why_not_armed(now)):
            assert self.report
            if (self.report.process, self.report.era) != self._arming:
                self.trip = Trip(self._next_episode(), None, now.steady_s)
        if not (trip := self.trip):
            return
        if not self.driving:
            self._start(trip, now)
        elif resynchronised:
            self.end("interrupted", f"{resynchronised.topic} kept arriving late.", now)
        elif now.steady_s - self._reported_s > max(self._base.outage_s, self._base.timeout_s):
            self.end("interrupted", "The watchdog fell silent.", now)
        elif trip.goal and now.clock_s - trip.progressed_s > self._settings.progress_timeout_s:
            held = f" {self.report.hold.text}" if self.report and self.report.hold else ""
            limit_s = self._settings.progress_timeout_s
            self.end("no_progress", f"It came no nearer for {limit_s:g} s.{held}", now)
        elif self._is_fresh(now):
            self._track(trip, now)
        if self.waiting and now.steady_s - self._waiting_s > self._base.outage_s:
            self.end("interrupted", self.waiting, now)

    def decide(self, now: Time) -> Step | None:
        """Run the policy, if the robot has a goal and its inputs are sound. Then call `record`."""
        if not ((trip := self.trip) and self.driving and self._is_fresh(now)):
            return None
        try:
            step = self.controller.step(self.inputs.readings(trip.goal))
        except BadReading as error:
            self._wait(str(error), now)
            return None
        except UserError as error:
            self.end("failed", str(error), now)
            return None
        self.pacer.decided(now.clock_s)
        self.velocity, self._commanded_s = step.velocity, NEVER
        self.waiting, self._waiting_s = None, math.inf
        return step

    def record(self, step: Step, now: Time, ros_time_s: float) -> None:
        """Apart from `decide`, so that the command need not wait for it."""
        trip, inputs = self.trip, self.inputs
        assert trip
        assert inputs.reading
        self.last_decision = Decision(
            self.run, trip.episode, trip.decisions, self._policy_id, ros_time_s,
            inputs.reading.pose, trip.goal or NO_GOAL, inputs.mount or Mount(), step.velocity,
            *inputs.used(now.steady_s), step.observation, step.output,
        )  # fmt: skip
        self.outbox.append(self.last_decision)
        trip.decisions += 1
        self.counts["decisions"] += 1

    def end(self, outcome: Outcome, reason: str, now: Time) -> bool:
        """Stop, and say how the goal ended. Returns whether there was one."""
        if not (trip := self.trip):
            return False
        self.trip, self.waiting, self._waiting_s = None, None, math.inf
        self._halt()
        result = self._tell(trip, outcome, reason, now)
        if trip.decisions and self.site_pays and (outcome in JUDGED or not trip.sent):
            self._unpaid.append((trip, now.steady_s + REWARD_S))
        elif trip.decisions and outcome in JUDGED:
            tolerance_m = self.description.goal_tolerance_m
            self._learn(trip, TRIP_KEY, trip.reward(result, tolerance_m, self._base.top_speed_m_s))
        return True

    def _start(self, trip: Trip, now: Time) -> None:
        waited_s = now.steady_s - trip.arrived_s
        arming_s = REHEARSAL_ARMING_S if self._settings.rehearsal else ARMING_S
        if why := self._why_not_armed(now):
            if waited_s > arming_s:
                self.end("refused", f"{why} Then send the goal again.", now)
            return
        assert self.report
        if trip.sent:
            frame = trip.sent.frame
            if (origin := self.frames.origin_of(frame)) is None:
                if waited_s > FRAME_S:
                    unposed = self.inputs.pose.problem(now.steady_s)
                    self.end("refused", unposed or self.frames.why_unknown(frame), now)
                return
            trip.goal = origin.then(trip.sent.pose)
            trip.tracked = frame != self.frames.own and not self.frames.rides_along(frame)
        trip.started_s = trip.progressed_s = now.clock_s
        self._arming = self.report.process, self.report.era
        self.controller.reset(trip.episode)
        self.pacer.restart()
        self._follow(now)

    def _why_not_armed(self, now: Time) -> str | None:
        if self.report is None or now.steady_s - self._reported_s > self._base.timeout_s:
            return "The watchdog is silent. Start it, and arm the robot."
        if not self.report.armed:
            return f"The robot is not armed. {self.report.advice}"
        return "Teleop has the robot. Let go of that." if self.report.teleop else None

    def _follow(self, now: Time) -> None:
        if (trip := self.trip) and self.driving and (reading := self.inputs.reading):
            if is_finite(reading.pose):
                trip.follow(reading.pose.point, now.clock_s)
            if trip.remaining_m <= self.description.goal_tolerance_m:
                self.end("reached", "", now)

    def _track(self, trip: Trip, now: Time) -> None:
        """While the localiser is silent, the robot goes on by its last correction."""
        if trip.tracked and trip.sent and now.steady_s - self._tracked_s > TRACKING_S:
            self._tracked_s = now.steady_s
            if origin := self.frames.origin_of(trip.sent.frame):
                trip.goal = origin.then(trip.sent.pose)

    def _is_fresh(self, now: Time) -> bool:
        if stale := self.inputs.stale(now.steady_s):
            self._wait(stale.problem(now.steady_s), now)
        return stale is None

    def _wait(self, why: str | None, now: Time) -> None:
        self.counts["pauses for an input"] += self.waiting is None
        self.waiting, self._waiting_s = why, min(self._waiting_s, now.steady_s)
        self._halt()

    def _halt(self) -> None:
        if self.velocity != ZERO:
            self.velocity, self._commanded_s = ZERO, NEVER

    def _tell(self, trip: Trip, outcome: Outcome, reason: str, now: Time) -> GoalResult:
        self.last_result = trip.result(self.run, outcome, reason, now.clock_s)
        self.outbox.append(self.last_result)
        self.counts[f"goals {outcome}"] += 1
        return self.last_result

    def _learn(self, trip: Trip, key: int, reward: float) -> None:
        self.outbox.append(
            Lesson(self.run, trip.episode, reward, self.controller.learn(key, reward))
        )

    def _next_episode(self) -> int:
        self._episodes += 1
        return self._episodes - 1

    def _reads(self, source: str) -> bool:
        return any(term.source == source for term in self.description.terms)


def check_fits_base(policy: Policy, base: Base) -> None:
    if policy.description.needs_scan and not base.lidar:
        raise UserError(
            f"{policy.path} reads a scan, but its base has `lidar: false`. Remove that, or give a "
            "policy that needs no lidar."
        )
    if "linear.y" in policy.description.axes and not base.lateral_m_s:
        raise UserError(
            f"{policy.path} drives linear.y, but its base cannot move sideways. If it can, give "
            "its limit as lateral_m_s under base."
        )
