"""Follows each robot through a bag: its goals, swaps, shadows and estimates."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence

import numpy as np

from icl_robot.policy.file import Policy
from icl_robot.recording.grid.episode import SKEW_NS
from icl_robot.recording.replay.findings import Finding, Findings
from icl_robot.recording.replay.learning import Learning
from icl_robot.recording.replay.policies import Policies
from icl_robot.recording.sensor.bag import SHADOW_POLICY, Message, TripBag
from icl_robot.recording.sensor.commands import Commands, CommandTable
from icl_robot.recording.sensor.recent import Recent
from icl_robot.recording.sensor.repeating import Repeater
from icl_robot.runtime.goals import GoalChooser
from icl_robot.runtime.protocol import EstimatorUpdate, Identity
from icl_robot.runtime.sensor.controller import SensorController
from icl_robot.runtime.sensor.protocol import (
    DECISION,
    RESULT,
    SHADOW_DECISION,
    WORK,
    AgentInfo,
    Decision,
    GoalResult,
    WorkState,
)
from icl_robot.sensing.description import Description

LAG_S = 5.0
"""How much later than a decision the recorder may get a message that it was made from."""


def can_stand_in(candidate: Description, info: AgentInfo) -> bool:
    """Whether a robot's decisions came at a candidate's rate, and name all that it reads."""
    needs = {*candidate.topics, *["scan"] * candidate.needs_scan}
    needs |= {"velocity"} if candidate.needs_velocity else set()
    same_rate = abs(info.rate_hz / candidate.rate_hz - 1) < 0.01
    return same_rate and needs <= {each.name for each in info.inputs}


class ReplayCheck:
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
        table: CommandTable | None = None,
    ):
        self.findings = Findings()
        policies = Policies(bag.path, given)
        recent: defaultdict[str, Recent] = defaultdict(Recent)
        self.robots = {}
        for name in robots:
            shared = name, bag, policies, recent, self.findings
            commands = Commands(name, candidates[name], table) if name in candidates else None
            own, shadow = Repeater(*shared, commands=commands), Repeater(*shared, shadow=True)
            self.robots[name] = RobotCheck(name, own, shadow, self.findings, commands)
            works = (len(info.work.stations) for info in bag.infos[name] if info.work)
            self.robots[name].stations = max(works, default=0)
        infos = (info for name in robots for info in bag.infos[name])
        sensors = {each.topic for info in infos for each in (*info.inputs, *info.shadow_inputs)}
        ours = "policy", SHADOW_POLICY, DECISION, SHADOW_DECISION, RESULT, "estimator", WORK
        waiting: dict[str, deque[Message]] = {name: deque() for name in robots}
        for message in bag.messages(sensors, ours):
            if message.topic in sensors:
                recent[message.topic].add(message)
            elif (queue := waiting.get(message.robot)) is not None:
                _insert_as_sent(queue, message)
            for name, queue in waiting.items():
                while queue and queue[0].time_s < message.time_s - LAG_S:
                    self.robots[name].take(queue.popleft())
        for name, robot in self.robots.items():
            for message in waiting[name]:
                robot.take(message)
            robot.finish()


def _insert_as_sent(queue: deque[Message], message: Message) -> None:
    """A recorder gets an agent's topics in any order, but swaps and updates must keep theirs."""
    at = len(queue)
    while at and 0 < queue[at - 1].sent_ns - message.sent_ns < SKEW_NS:
        at -= 1
    queue.insert(at, message)


class RobotCheck:
    def __init__(
        self,
        name: str,
        own: Repeater,
        shadow: Repeater,
        findings: Findings,
        commands: Commands | None,
    ):
        self._name, self._findings = name, findings
        self.own, self.shadow, self.commands = own, shadow, commands
        self.outcomes: Counter[str] = Counter()
        self._identity: Identity | None = None
        self.stations = 0
        self._work: WorkState | None = None
        self._episode = 0
        self._learning: Learning | None = None
        self._runs: dict[int, int] = {}
        self._trips: dict[tuple[int, int], Finding] = {}
        self._results: dict[tuple[int, int], GoalResult] = {}

    def take(self, message: Message) -> None:
        content, of_shadow = (
            message.content,
            message.topic.endswith((SHADOW_POLICY, SHADOW_DECISION)),
        )
        if of_shadow and self.commands:
            return
        repeater = self.shadow if of_shadow else self.own
        if isinstance(content, Identity):
            repeater.start(content)
            if not of_shadow:
                self._identity, self._learning = content, None
            return
        run = self._runs.setdefault(content.run, len(self._runs) + 1)
        if isinstance(content, WorkState):
            self._check_stations(
                content, Finding(message.place, run, self._episode, self._name, None, "")
            )
            return
        self._episode = content.episode
        where = Finding(message.place, run, content.episode, self._name, None, "")
        self._trips.setdefault((run, content.episode), where)
        if isinstance(content, Decision):
            repeater.repeat(content, message.time_s, where)
        elif isinstance(content, GoalResult):
            self.outcomes[content.outcome] += (run, content.episode) not in self._results
            self._results[run, content.episode] = content
        elif not self.commands:
            self._check_estimator_update(content, where)

    def finish(self) -> None:
        """Count what the bag lacks."""
        findings, before = self._findings, (0, 0)
        for trip, where in sorted(self._trips.items()):
            if trip[0] == before[0] and (count := trip[1] - before[1] - 1):
                findings.note_lost_episodes(where, count)
            stated = self._results[trip].decisions if trip in self._results else 0
            for repeater, made in ((self.own, stated), (self.shadow, 0)):
                if (count := max(made, repeater.made[trip]) - repeater.seen[trip]) > 0:
                    lost = where._replace(text=f"the bag lacks {count:,} of its decisions.")
                    findings.note("moves", "unverifiable", lost, repeater is self.shadow, count)
            before = trip

    def _check_stations(self, state: WorkState, where: Finding) -> None:
        """Each update of the station chooser must turn its last table into its next."""
        last, self._work, update = self._work, state, state.update
        if self.commands or not (last and update) or last.run != state.run or update == last.update:
            return
        if update.station >= self.stations or (
            last.update and last.update.number + 1 != update.number
        ):
            text = "the bag lacks an earlier update of its stations."
            self._findings.add("estimates", "unverifiable", where._replace(text=text))
            return
        chooser = GoalChooser(self.stations, table=last.table)
        chooser.update(update.station, update.reward)
        ours, theirs = (
            np.hstack(list(x.model_dump().values()))
            for x in (chooser.estimator.table(), state.table)
        )
        same = ours.shape == theirs.shape and np.allclose(ours, theirs)
        text = f"its stations' estimates do not follow from a reward of {update.reward:g}."
        self._findings.note(
            "estimates", "confirmed" if same else "different", where._replace(text=text)
        )

    def _check_estimator_update(self, estimator_update: EstimatorUpdate, where: Finding) -> None:
        if not (identity := self._identity):
            text = "the bag does not say which policy it ran."
            self._findings.add("estimates", "unverifiable", where._replace(text=text))
            return
        if not self._learning:
            controller = SensorController(self.own.policy_of(identity), table=identity.table)
            self._learning = Learning(controller, self._findings)
        self._learning.learn_by_key(estimator_update, where)
