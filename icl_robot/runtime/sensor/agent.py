"""What the agent of a robot with no floor decides: which goal it serves, and its velocity.

A goal moves the robot only during the arming in which it arrived. Whatever disarms the robot or
takes it over ends the goal, so that nothing sets off later unasked. A robot with work gives itself
goals from each arming, until a person takes it over.
"""

import math
from collections import Counter
from typing import NamedTuple

from icl_robot.errors import UserError
from icl_robot.estimator import MAX_REWARD, Table
from icl_robot.policy.file import Policy
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.protocol import NEVER, EstimatorUpdate, new_run
from icl_robot.runtime.sensor.controller import SensorController, Step
from icl_robot.runtime.sensor.frames import Frames, Tf, is_finite
from icl_robot.runtime.sensor.inputs import Sensors
from icl_robot.runtime.sensor.navigator import Navigator, nearest_dropoffs
from icl_robot.runtime.sensor.pacing import Pacer
from icl_robot.runtime.sensor.policies import Shadow, WiredPolicy, check_fits_base
from icl_robot.runtime.sensor.protocol import Decision, GoalResult, Outcome, Plan, WorkState
from icl_robot.runtime.sensor.trip import Trip
from icl_robot.runtime.sensor.work import Work
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.runtime.watchdog.protocol import ZERO, Command, Report
from icl_robot.runtime.watchdog.reasons import IN_THE_WAY, Reason
from icl_robot.sensing.description import Description
from icl_robot.sensing.readings import BadReading
from icl_robot.sensing.scan import Mount, Scan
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
ENDS_WORK: tuple[Outcome, ...] = ("replaced", "cancelled", "failed")
DISARMED = "The robot was disarmed."
BLOCKED = IN_THE_WAY | {Reason.SLIPPING}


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
        stations: Table | None = None,
    ):
        """`stations` is what it has learned of them before."""
        self._settings, self._base = settings, settings.wired
        check_fits_base(controller.policy, self._base, bool(settings.work))
        self.run = new_run()
        self.sensors = Sensors(self._base, real_time)
        self.shadow: Shadow | None = None
        self._candidate: WiredPolicy | None = None
        self._rate_hz = settings.rate_hz
        self._use(WiredPolicy(controller, self.sensors))
        self.navigator: Navigator | None = None
        self.work: Work | None = None
        fixed, seed = {}, (settings.seed + 65_537 * settings.robot) % 2**32
        if settings.map and settings.mock_start:
            x_m, y_m, yaw_deg = settings.mock_start
            fixed[settings.map.frame] = Pose(complex(x_m, y_m), math.radians(yaw_deg)).inverse()
        self.frames = Frames(self._base, tf, fixed)
        if source := settings.map:
            self.navigator = Navigator(
                source, settings.lookahead_m, self.sensors, self.frames, seed
            )
            if settings.work:
                dropoffs = nearest_dropoffs(
                    self.navigator.grid, self.navigator.planner, settings.work, source.file
                )
                self.work = Work(settings.work, dropoffs, seed, stations)
        self.unready: str | None = None
        """Why its node keeps it from working, if it does."""
        self.pacer = Pacer(settings.rate_hz or self.description.rate_hz)
        self.counts: Counter[str] = Counter()
        self.outbox: list[Decision | GoalResult | EstimatorUpdate | Plan | WorkState] = []
        self.shadow_outbox: list[Decision] = []
        self.site_pays = False
        """Whether the robot's `reward` topic has a publisher."""
        self.trip: Trip | None = None
        self.velocity = ZERO
        self.waiting: str | None = None
        """Why a robot that has a goal commands nothing."""
        self.report: Report | None = None
        self.last_decision: Decision | None = None
        self.last_result: GoalResult | None = None
        self._episodes = 0
        self._arming: tuple[int, int] | None = None
        """The watchdog's process and epoch when the last trip started."""
        self._unpaid: list[tuple[Trip, float]] = []
        self._reported_s = self._commanded_s = self._tracked_s = self._located_s = NEVER
        self._waiting_s = math.inf

    @property
    def policies(self) -> list[WiredPolicy]:
        """All whose inputs must be subscribed to, the running one first."""
        return [each for each in (self._running, self.shadow, self._candidate) if each]

    @property
    def goal_text(self) -> str:
        if not (self.trip and self.trip.sent):
            return ""
        point, frame = self.trip.sent.pose.point, self.trip.sent.frame
        left = f", {self.trip.remaining_m:.1f} m to go" * math.isfinite(self.trip.remaining_m)
        if self.work and self.trip.of_work:
            return f"{self.work.place}{left}"
        return f"({point.real:.2f}, {point.imag:.2f}) in {frame}{left}"

    def set_rate(self, rate_hz: float) -> None:
        """0 is the policy's own."""
        self._rate_hz, self.pacer.period_s = rate_hz, 1 / (rate_hz or self.description.rate_hz)

    @property
    def driving(self) -> bool:
        return self.trip is not None and self.trip.started_s is not None

    @property
    def wants_fix(self) -> bool:
        """Whether to ask AMCL for a pose, which it does not send while the robot stands."""
        vague = self.navigator and self.frames.converging and self.velocity == ZERO
        return bool(self.description.needs_goal and (vague or not self.frames.correction))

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
        if last is None or last.epoch != report.epoch:
            self._commanded_s = NEVER  # the watchdog has voided the earlier tokens
        if self.work and report.teleop:
            self.work.leave()
        if self.driving and report.teleop:
            self.end("interrupted", "Teleop took over.", now)
        elif self.driving and (report.process, report.epoch) != self._arming:
            outcome: Outcome = "failed" if report.cause in BLOCKED else "interrupted"
            self.end(outcome, f"{DISARMED} {report.cause.text}", now)
        self.tick(now)

    def on_pose(self, reading: Reading, now: Time) -> None:
        frame = self.frames.own
        if not self.sensors.on_pose(reading, now.steady_s):
            return
        if self.shadow:
            self.shadow.locator.track(reading, now.steady_s)
        self.frames.on_pose(reading)
        if self.driving and frame not in (None, self.frames.own):
            self.end("interrupted", f"The pose changed from the frame {frame!r} to another.", now)
        self._follow(now)

    def on_scan(self, scan: Scan, mount: Mount | None, now: Time) -> bool:
        """Returns whether to `decide` now."""
        sensors = self.sensors
        counts = sensors.on_scan(scan, mount, now.steady_s) and self.description.needs_scan
        return counts and self.pacer.on_scan(now.clock_s, sensors.scan_period_s) and self.driving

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
            self.end(
                "refused", "It is no finite position within 1e8 m, with a unit quaternion.", now
            )
        self.tick(now)

    def on_reward(self, reward: float) -> None:
        if not abs(reward) < MAX_REWARD / 1e20:
            raise UserError(f"The reward is {reward}. Fix its source.")
        if self.work:
            self.work.on_reward(reward)
        elif trip := self._unpaid[-1][0] if self._unpaid else self.trip:
            trip.site_reward += reward

    def tick(self, now: Time) -> None:
        """See to whatever has run out. Each report does this, so call it only if those stop."""
        while self._unpaid and now.steady_s > self._unpaid[0][1]:
            paid = self._unpaid.pop(0)[0]
            self._learn(paid, SITE_KEY, paid.site_reward)
        resynchronised = self.inputs.resynchronised()
        if not (self.description.needs_goal or self.trip or self._why_not_armed(now)):
            assert self.report
            if (self.report.process, self.report.epoch) != self._arming:
                self.trip = Trip(self._next_episode(), None, now.steady_s)
        if self.navigator and now.steady_s - self._located_s > TRACKING_S:
            self._navigate(self.navigator, now)
        if self.work and self.navigator:
            self._go_on_working(self.work, self.navigator, now)
        if not (trip := self.trip):
            return
        limit_s = self._settings.progress_timeout_s
        if trip.of_work:  # before the watchdog disarms a blocked robot, which would need a person
            limit_s = min(limit_s, self._base.obstacle_s / 2)
        if not self.driving:
            self._start(trip, now)
        elif resynchronised:
            self.end("interrupted", f"{resynchronised.topic} kept arriving late.", now)
        elif now.steady_s - self._reported_s > max(self._base.outage_s, self._base.timeout_s):
            self.end("interrupted", "The watchdog fell silent.", now)
        elif trip.goal and now.clock_s - trip.progressed_s > limit_s:
            held = f" {self.report.hold.text}" if self.report and self.report.hold else ""
            self.end("no_progress", f"It came no nearer for {limit_s:g} s.{held}", now)
        elif self._is_fresh(now):
            self._track(trip, now)
        if self.waiting and now.steady_s - self._waiting_s > self._base.outage_s:
            reason = (
                f"It could not decide for {self._base.outage_s:g} s. It said then: {self.waiting}"
            )
            self.end("interrupted", reason, now)

    def decide(self, now: Time) -> Step | None:
        """Run the policy, if the robot has a goal and its inputs are sound. Then call `record`."""
        if not ((trip := self.trip) and self.driving and self._is_fresh(now)):
            return None
        if self.navigator:
            self.navigator.aim(trip)
        try:
            step = self.controller.step(self.inputs.readings(trip.aim))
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
        trip, steady_s = self.trip, now.steady_s
        assert trip
        self.last_decision = made = self._running.describe(
            step, self.run, trip.aim, steady_s, ros_time_s
        )
        self.outbox.append(made)
        shadow = self.shadow
        if shadow and self.report and trip.decisions % self._stride(shadow.description) == 0:
            followed = shadow.follow(made, trip.aim, self.report.velocity, steady_s)
            self.shadow_outbox += [followed] if followed else []
        trip.decisions += 1
        self.counts["decisions"] += 1

    def end(self, outcome: Outcome, reason: str, now: Time) -> bool:
        """Stop, and say how the goal ended. Returns whether there was one, or any work."""
        left_work = bool(self.work and outcome in ENDS_WORK and self.work.leave())
        if not (trip := self.trip):
            return left_work
        if self.work and trip.of_work:
            self.work.on_result(outcome, now.clock_s)
        self.trip, self.waiting, self._waiting_s = None, None, math.inf
        self._halt()
        result = self._tell(trip, outcome, reason, now)
        if trip.swapped or not trip.decisions:
            return True
        if self.site_pays and not self.work and (outcome in JUDGED or not trip.sent):
            self._unpaid.append((trip, now.steady_s + REWARD_S))
        elif outcome in JUDGED:
            tolerance_m = self._tolerance_m(trip)
            self._learn(trip, TRIP_KEY, trip.reward(result, tolerance_m, self._base.top_speed_m_s))
        return True

    @property
    def slack_s(self) -> float:
        armed = self.report and self.report.armed
        if not (armed and self.trip):
            return self._base.outage_s / 2 if armed else math.inf
        return min(self.pacer.period_s, self._base.timeout_s / 2)

    def check_candidate(self, policy: Policy, shadow: bool) -> float:
        check_fits_base(policy, self._base, bool(self.work))
        new, running, armed = (
            policy.description,
            self.description,
            self.report and self.report.armed,
        )
        period_s = 1 / (self._rate_hz or new.rate_hz)
        if shadow and not math.isclose(period_s, self._stride(new) * self.pacer.period_s):
            raise UserError(
                f"{policy.path} decides {new.rate_hz:g} times a second, but a shadow needs the "
                f"running policy's rate, {running.rate_hz:g}, or a half, a third and so on of it. "
                "Try it on a bag with `replay`."
            )
        if shadow and new.needs_goal and not running.needs_goal:
            raise UserError(
                f"{policy.path} reads a goal, and the running policy has none to share."
            )
        if armed and not shadow and new.needs_goal != running.needs_goal:
            raise UserError(
                f"Only one of {policy.path} and the running policy reads a goal, and one that "
                "reads none sets off by itself. Stop the robot first."
            )
        return min(period_s, self._base.timeout_s) / 2

    def propose(self, policy: Policy, table: Table | None, shadow: bool) -> None:
        seed, robot = self.controller.seed, self.controller.robot
        controller = SensorController(policy, seed, robot, table, self._base)
        self._candidate = (Shadow if shadow else WiredPolicy)(controller, self.sensors)
        for topic in self._candidate.inputs.topics.keys() & self.inputs.topics.keys():
            self._candidate.inputs.topics[topic].adopt(self.inputs.topics[topic])

    def objection(self, now: float) -> tuple[str, bool] | None:
        assert self._candidate
        shadow = isinstance(self._candidate, Shadow)
        self.check_candidate(self._candidate.controller.policy, shadow)  # it may be armed by now
        if not shadow and (self._unpaid or self.outbox):
            return "It waits for the running policy's last reward.", True
        if problem := self._candidate.try_out(now):
            return f"It cannot decide on this robot's readings. {problem}", False
        return None

    def promote(self) -> None:
        candidate, self._candidate = self._candidate, None
        if candidate is None or isinstance(candidate, Shadow):
            self.shadow = candidate
            return
        self.shadow = self.last_decision = None
        self._use(candidate)
        self.set_rate(self._rate_hz)
        if trip := self.trip:
            trip.swapped = trip.decisions > 0
            self.controller.reset(trip.episode)

    def withdraw(self) -> None:
        self._candidate = None

    def _stride(self, shadow: Description) -> int:
        """A slower shadow decides at every this many of the running policy's decisions."""
        return max(round(1 / (self._rate_hz or shadow.rate_hz) / self.pacer.period_s), 1)

    def _use(self, policy: WiredPolicy) -> None:
        self._running, self.controller = policy, policy.controller
        self.description, self.inputs = policy.description, policy.inputs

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
                    unposed = self.sensors.pose.problem(now.steady_s)
                    self.end("refused", unposed or self.frames.why_unknown(frame), now)
                return
            trip.goal = origin.then(trip.sent.pose)
            trip.tracked = frame != self.frames.own and not self.frames.rides_along(frame)
            if self.navigator and not self._plan(trip, self.navigator, now):
                return
        trip.started_s = trip.progressed_s = now.clock_s
        self._arming = self.report.process, self.report.epoch
        self.controller.reset(trip.episode)
        self.pacer.restart()
        self._follow(now)

    def _tolerance_m(self, trip: Trip) -> float:
        within_m = self.work.settings.within_m if self.work and trip.of_work else 0.0
        return max(self.description.goal_tolerance_m, within_m)

    def _plan(self, trip: Trip, navigator: Navigator, now: Time) -> bool:
        """Returns whether the route is ready. A long search takes several calls."""
        navigator.locate(driving=False)
        if not (pose := navigator.pose):
            if now.steady_s - trip.arrived_s > FRAME_S:
                self.end("refused", navigator.why_lost, now)
        elif self.frames.converging:
            return False
        elif plan := navigator.plan(trip, self._tolerance_m(trip), now.clock_s):
            self.outbox.append(plan)
            if not trip.waypoint:
                place = f"({pose.point.real:.2f}, {pose.point.imag:.2f})"
                self.end("refused", f"The map has no way there from {place} for this robot.", now)
        return trip.waypoint is not None

    def _navigate(self, navigator: Navigator, now: Time) -> None:
        self._located_s = now.steady_s
        navigator.locate(self.driving)
        if self.trip and self.driving and (plan := navigator.replan(self.trip, now.clock_s)):
            self.outbox.append(plan)
            self.counts["routes replanned"] += 1

    def _go_on_working(self, work: Work, navigator: Navigator, now: Time) -> None:
        idle, pose = self.unready or self._why_not_armed(now), navigator.pose
        if self.report and not idle:
            idle = work.on_armed((self.report.process, self.report.epoch), free=not self.trip)
        if not (idle or self.trip):
            if not pose:
                idle = navigator.why_lost
            elif self.frames.converging:
                idle = "It waits for AMCL to converge."
            elif stale := self.inputs.stale(now.steady_s):
                idle = stale.problem(now.steady_s)
            elif (goal := work.next_goal(pose.point, now.clock_s)) is not None:
                sent = Reading(Pose(goal, 0.0), 0.0, navigator.frame)
                self.trip = Trip(self._next_episode(), sent, now.steady_s, of_work=True)
        work.set_idle(idle or "")
        if work.state_is_due(now.steady_s):
            self.outbox.append(work.state(self.run, pose))

    def _why_not_armed(self, now: Time) -> str | None:
        if self.report is None or now.steady_s - self._reported_s > self._base.timeout_s:
            return "The watchdog is silent. Start it, and arm the robot."
        if not self.report.armed:
            return f"The robot is not armed. {self.report.advice}"
        return "Teleop has the robot. Let go of that." if self.report.teleop else None

    def _follow(self, now: Time) -> None:
        if (trip := self.trip) and self.driving and (reading := self.sensors.reading):
            if is_finite(reading.pose):
                trip.follow(reading.pose.point, now.clock_s)
            if trip.remaining_m <= self._tolerance_m(trip):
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
            EstimatorUpdate(self.run, trip.episode, reward, self.controller.learn(key, reward))
        )

    def _next_episode(self) -> int:
        self._episodes += 1
        return self._episodes - 1

    def _reads(self, source: str) -> bool:
        return any(term.source == source for term in self.description.terms)
