"""Rebuilds each observation from a bag's sensor messages, and repeats each decision."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from icl_robot.errors import UserError
from icl_robot.policy.card import MODEL_OUTPUT
from icl_robot.policy.file import TOLERANCE, Policy
from icl_robot.recording.bag.topics import ODOMETRY, POSE, SCAN
from icl_robot.recording.replay.findings import Finding, Findings, Subject
from icl_robot.recording.replay.learning import Learning
from icl_robot.recording.replay.moves import abridged
from icl_robot.recording.replay.policies import Policies
from icl_robot.recording.trips.bag import Message, TripBag
from icl_robot.recording.trips.commands import Commands, Table
from icl_robot.recording.trips.trial import reading_of
from icl_robot.runtime.protocol import Identity, Lesson
from icl_robot.runtime.robots.protocol import Velocity
from icl_robot.runtime.sensor_agent.protocol import (
    DECISION,
    RESULT,
    AgentInfo,
    Decision,
    GoalResult,
    fingerprint,
    policy_id,
)
from icl_robot.runtime.sensor_controller import TWIST, SensorController, Step
from icl_robot.sensing.description import Description, TopicTerm
from icl_robot.sensing.readings import (
    BadReading,
    Odometry,
    Readings,
    measured_velocity,
    read_field,
    stamp_of,
)
from icl_robot.sensing.scan import Scan
from icl_robot.settings.robots import Base

LAG_S = 5.0
"""How much later than a decision the recorder may get a message that it was made from."""
KEPT_S, KEPT = 20.0, 100
"""A sensor's message is forgotten once it is this old, and this many have followed it."""
EXACT = 1e-6
"""How far a rebuilt observation may differ, relative to 1 plus its size."""
_TYPES = {"scan": (SCAN,), "pose": (ODOMETRY, POSE), "velocity": (ODOMETRY,)}


class Lacking(Exception):
    """The bag does not hold what a decision was made from."""


class Recent:
    """A topic's last messages, which decisions name by their stamps."""

    def __init__(self) -> None:
        self._messages: deque[tuple[float, float, Any]] = deque()
        self._by_stamp: dict[float, Any] = {}

    def add(self, message: Message) -> None:
        content, messages = message.content, self._messages
        stamp_s = stamp_of(content) if hasattr(content, "header") else 0.0
        messages.append((message.time_s, stamp_s, content))
        if stamp_s:
            self._by_stamp.setdefault(stamp_s, content)  # the agent, too, takes the first
        while len(messages) > KEPT and messages[0][0] < message.time_s - KEPT_S:
            self._by_stamp.pop(messages.popleft()[1], None)

    def find(self, stamp_s: float, time_s: float, terms: Sequence[TopicTerm]) -> Any:
        """One with no stamp is known by its fingerprint, and sought from `time_s` outwards."""
        if stamp_s in self._by_stamp or not terms:
            return self._by_stamp.get(stamp_s)
        for _, _, content in sorted(self._messages, key=lambda each: abs(each[0] - time_s)):
            try:
                if fingerprint(np.concatenate([read_field(x, content) for x in terms])) == stamp_s:
                    return content
            except BadReading:
                continue
        return None


def can_stand_in(candidate: Description, info: AgentInfo) -> bool:
    """Whether a robot's decisions came at a candidate's rate, and name all that it reads."""
    needs = {*candidate.topics, *["scan"] * candidate.needs_scan}
    needs |= {"velocity"} if candidate.needs_velocity else set()
    same_rate = abs(info.rate_hz / candidate.rate_hz - 1) < 0.01
    return same_rate and needs <= {each.name for each in info.inputs}


class Check:
    """Reads the whole bag.

    Args:
        candidates: For a robot, a policy to compare with what it did, in place of its own.
    """

    def __init__(
        self,
        bag: TripBag,
        robots: Sequence[str],
        given: Sequence[Policy],
        candidates: dict[str, Policy],
        table: Table | None = None,
    ):
        self.findings = Findings()
        policies = Policies(bag.path, given)
        recent: defaultdict[str, Recent] = defaultdict(Recent)
        self.robots = {
            name: Robot(name, bag, policies, recent, self.findings, candidates.get(name), table)
            for name in robots
        }
        infos = (info for name in robots for info in bag.infos[name])
        sensors = {each.topic for info in infos for each in info.inputs}
        waiting: deque[Message] = deque()
        for message in bag.messages(sensors, ("policy", DECISION, RESULT, "estimator")):
            if message.topic in sensors:
                recent[message.topic].add(message)
            elif message.robot in self.robots:
                waiting.append(message)
            while waiting and waiting[0].time_s < message.time_s - LAG_S:
                self.robots[waiting[0].robot].take(waiting.popleft())
        for message in waiting:
            self.robots[message.robot].take(message)
        for robot in self.robots.values():
            robot.finish()


class Robot:
    def __init__(
        self,
        name: str,
        bag: TripBag,
        policies: Policies,
        recent: dict[str, Recent],
        findings: Findings,
        candidate: Policy | None,
        table: Table | None,
    ):
        self._name, self._bag, self._policies = name, bag, policies
        self._recent, self._findings = recent, findings
        self.policies: dict[str, Policy] = {}
        """Those that it ran, by their hash."""
        self.commands = Commands(name, candidate, table) if candidate else None
        self.outcomes: Counter[str] = Counter()
        self._identity: Identity | None = None
        self._learning: Learning | None = None
        self._controllers: dict[tuple[str, int, int, Base], SensorController] = {}
        self._runs: dict[int, int] = {}
        self._trips: dict[tuple[int, int], Finding] = {}
        self._seen: Counter[tuple[int, int]] = Counter()
        self._made: Counter[tuple[int, int]] = Counter()
        """How many decisions each trip had, by its result."""
        self._next_step: Counter[tuple[int, int]] = Counter()
        self._last: Decision | None = None
        self._whole = True
        """Whether the bag has held every decision of this trip so far."""

    def take(self, message: Message) -> None:
        content = message.content
        if isinstance(content, Identity):
            self._identity, self._learning = content, None
            return
        run = self._runs.setdefault(content.run, len(self._runs) + 1)
        where = Finding(message.place, run, content.episode, self._name, None, "")
        trip = run, content.episode
        self._trips.setdefault(trip, where)
        if isinstance(content, GoalResult):
            self.outcomes[content.outcome] += trip not in self._made
            self._made[trip] = content.decisions
        elif isinstance(content, Lesson):
            self._check_lesson(content, where)
        elif content.step >= self._next_step[trip]:  # or else it is a copy
            self._seen[trip] += 1
            self._next_step[trip] = content.step + 1
            self._repeat(content, message.time_s, where._replace(step=content.step))
            self._last = content

    def finish(self) -> None:
        before = (0, 0)
        for trip, where in sorted(self._trips.items()):
            if trip[0] == before[0] and (count := trip[1] - before[1] - 1):
                text = "the bag lacks it" + f" and the {count - 1:,} after it" * (count > 1) + "."
                self._unverifiable("episodes", where._replace(episode=before[1] + 1), text, count)
            if (missing := max(self._made[trip], self._next_step[trip]) - self._seen[trip]) > 0:
                text = f"the bag lacks {missing:,} of its decisions."
                self._unverifiable("moves", where, text, missing)
            before = trip

    def _repeat(self, decision: Decision, time_s: float, where: Finding) -> None:
        try:
            info, controller = self._agent_of(decision)
        except Lacking as lacking:
            self._unverifiable("moves", where, f"the bag lacks {lacking}.")
            return
        last = self._last
        follows = bool(last and (*last[:2], last.step + 1) == decision[:3])
        if not (last and last[:2] == decision[:2]):
            controller.reset(decision.episode)
            self._whole = True
        self._whole &= follows or not decision.step
        controller.episode.step = decision.step

        def readings() -> Readings:
            return self._readings(decision, info, controller.description, time_s)

        if self.commands:
            self._compare(controller, decision, readings, time_s, where)
        elif len(decision.observation) != controller.description.size:
            self._different("moves", where, "its observation is not of the policy's size.")
        else:
            self._check_observation(controller, decision, readings, follows, where)
            self._check_move(controller, decision, where)

    def _check_observation(
        self,
        controller: SensorController,
        decision: Decision,
        readings: Callable[[], Readings],
        follows: bool,
        where: Finding,
    ) -> None:
        recorded, slots = decision.observation, controller.description.slots
        try:
            rebuilt = controller.observe(readings())
        except Lacking as lacking:
            self._unverifiable("observations", where, f"the bag lacks {lacking}.")
            return
        except BadReading as error:
            self._different("observations", where, f"its readings give no observation. {error}")
            return
        finally:
            controller.builder.resume(recorded, decision.step + 1)
        unlike = ~(np.abs(rebuilt - recorded) <= EXACT * (1 + np.abs(rebuilt)))
        if decision.step and not follows:  # what it remembers of lost decisions cannot be checked
            for slot in slots:
                fresh = 0 if slot.term.source.startswith("last_") else slot.size
                unlike[slot.start : slot.span.stop - fresh] = False
            unlike[slots[-1].span.stop :] = False
        if not unlike.any():
            self._findings.counts["observations"]["confirmed"] += 1
            return
        at, role = int(unlike.argmax()), controller.policy.role
        name = next(each.name for each in role.fields if at < role.span(each.name).stop)
        text = (
            f"the bag has {recorded[at]:.6g} at {name}[{at - role.index(name)}], and its sensors "
            f"give {rebuilt[at]:.6g}."
        )
        self._different("observations", where, text)

    def _check_move(self, controller: SensorController, decision: Decision, where: Finding) -> None:
        policy = controller.policy
        if policy.card.state_size and not self._whole:
            self._unverifiable(
                "moves", where, "the bag lacks an earlier decision, and so its state."
            )
        else:
            try:
                self._judge(controller, controller.step_from(decision.observation), decision, where)
            except UserError as error:
                self._different("moves", where, str(error))
        if len(decision.output) == len(policy.card.extras[MODEL_OUTPUT]):
            controller.follow(decision.output, decision.velocity)

    def _judge(
        self, controller: SensorController, step: Step, decision: Decision, where: Finding
    ) -> None:
        gives = f"{controller.policy.path.name} gives"
        if len(step.output) != len(decision.output) or not _close(step.output, decision.output):
            theirs, ours = abridged(decision.output.tolist()), abridged(step.output.tolist())
            self._different("moves", where, f"the bag has the output {theirs}, and {gives} {ours}.")
        elif _close(step.velocity, decision.velocity):
            self._findings.counts["moves"]["confirmed"] += 1
        elif controller.adopt_choice(step, decision.velocity):
            self._findings.counts["moves"]["within_rounding"] += 1
        else:
            self._differing_velocity(step, decision, gives, where)

    def _compare(
        self,
        controller: SensorController,
        decision: Decision,
        readings: Callable[[], Readings],
        time_s: float,
        where: Finding,
    ) -> None:
        assert self.commands
        try:
            step = controller.step(readings())
        except Lacking as lacking:
            self._unverifiable("moves", where, f"the bag lacks {lacking}.")
            return
        except UserError as error:
            self._different("moves", where, str(error))
            return
        self.commands.add(time_s, decision.pose, step.velocity, step.output, decision.velocity)
        if _close(step.velocity, decision.velocity):
            self._findings.counts["moves"]["confirmed"] += 1
        else:
            verb = f"{controller.policy.path.name} would command"
            self._differing_velocity(step, decision, verb, where)

    def _check_lesson(self, lesson: Lesson, where: Finding) -> None:
        if self.commands:
            return
        if not self._identity:
            self._unverifiable("estimates", where, "the bag does not say which policy it ran.")
            return
        if not self._learning:
            controller = SensorController(self._policy(self._identity), table=self._identity.table)
            self._learning = Learning(controller, self._findings)
        self._learning.learn_by_key(lesson, where)

    def _agent_of(self, decision: Decision) -> tuple[AgentInfo, SensorController]:
        known = [self._identity, *self._bag.identities[self._name]]
        identity = next((x for x in known if x and _id_of(x) == decision.policy), None)
        infos = [
            info
            for info in reversed(self._bag.infos[self._name])
            if info.run == decision.run and len(info.inputs) == len(decision.stamps_s)
        ]
        if not (identity and infos):
            raise Lacking(f"the message on {'agent/info' if identity else 'policy'} that it needs")
        policy = self.commands.policy if self.commands else self._policy(identity)
        read = policy.description.topics.keys()
        info = next((x for x in infos if read <= {each.name for each in x.inputs}), infos[0])
        key = identity.sha256, identity.seed, identity.robot, info.base
        if key not in self._controllers:
            self._controllers[key] = SensorController(policy, *key[1:3], base=info.base)
        return info, self._controllers[key]

    def _policy(self, identity: Identity) -> Policy:
        if identity.sha256 not in self.policies:
            self.policies[identity.sha256] = self._policies.for_robot(self._name, identity, None)
        return self.policies[identity.sha256]

    def _readings(
        self, decision: Decision, info: AgentInfo, description: Description, time_s: float
    ) -> Readings:
        """The goal and the mount are the decision's own, since they came from TF at that moment."""
        used = {
            each.name: (each.topic, stamp_s)
            for each, stamp_s in zip(info.inputs, decision.stamps_s, strict=True)
        }

        def find(name: str) -> Any:
            topic, stamp_s = used.get(name, (name, 0.0))
            terms = description.topics.get(name, ())
            kinds = _TYPES.get(name.removesuffix("_since")) if not terms else None
            found = self._recent[topic].find(stamp_s, time_s, terms)
            if found is None or (kinds and found.__msgtype__ not in kinds):
                raise Lacking(f"the message on {topic} that it used")
            return found

        pose = goal = velocity = None
        if description.needs_goal:
            poses = reading_of(find("pose")).pose, decision.goal
            pose, goal = ((each.point.real, each.point.imag, each.heading_rad) for each in poses)
        if description.needs_velocity:
            pair = (Odometry.from_message(find(name)) for name in ("velocity", "velocity_since"))
            velocity = measured_velocity(*pair)
        scan = Scan.from_message(find("scan")) if description.needs_scan else None
        messages = {topic: find(topic) for topic in description.topics}
        return Readings(scan, decision.mount, pose, goal, velocity, messages)

    def _differing_velocity(
        self, step: Step, decision: Decision, verb: str, where: Finding
    ) -> None:
        text = f"the bag has {_tell(decision.velocity)}, and {verb} {_tell(step.velocity)}."
        self._different("moves", where, text)

    def _different(self, subject: Subject, where: Finding, text: str) -> None:
        self._findings.add(subject, "different", where._replace(text=text))

    def _unverifiable(self, subject: Subject, where: Finding, text: str, count: int = 1) -> None:
        self._findings.add(subject, "unverifiable", where._replace(text=text), count)


def _id_of(identity: Identity) -> int | None:
    try:
        return policy_id(identity.sha256)
    except ValueError:
        return None


def _close(ours: Any, theirs: Any) -> bool:
    return bool((np.abs(np.subtract(ours, theirs)) <= TOLERANCE * (1 + np.abs(ours))).all())


def _tell(velocity: Velocity) -> str:
    shown = zip(TWIST, velocity[: 3 if velocity.lateral_m_s else 2], strict=False)
    return " ".join(f"{axis}={value:.4g}" for axis, value in shown)
