"""Puts one robot's starts, moves and estimator updates back in their original order."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from icl_robot.errors import UserError
from icl_robot.policy.file import Policy
from icl_robot.recording.grid.episode import (
    AgentStart,
    RecordedEpisode,
    RobotMessages,
    Stamp,
    shadow_at,
)
from icl_robot.recording.replay.findings import Finding, Findings
from icl_robot.recording.replay.learning import Learning
from icl_robot.recording.replay.moves import Move, Moves, ReplayedAgent
from icl_robot.recording.replay.policies import Policies
from icl_robot.runtime.controller import Controller
from icl_robot.runtime.grid.responder import REMEMBERED
from icl_robot.runtime.protocol import Action, EstimatorUpdate, Observation, Status


class _Ending(NamedTuple):
    stamp: Stamp
    final: Observation | None
    goal: int
    estimator_update: EstimatorUpdate | None
    where: Finding


class RobotReplay:
    def __init__(
        self,
        name: str,
        starts: deque[AgentStart],
        policies: Policies,
        moves: Moves,
        findings: Findings,
    ):
        self.unaided_moves = 0
        self._name, self._starts, self._policies = name, starts, policies
        self._moves, self._findings = moves, findings
        self._player: ReplayedAgent | None = None
        self._learning: Learning | None = None
        self._layout: int | None = None
        self._endings: list[_Ending] = []
        self._first_episode: int | None = None
        self._goal: int | None = None
        self._gap = self._restarted = False

    def follow(self, episode: RecordedEpisode) -> None:
        messages = episode.messages.get(self._name) or RobotMessages()
        if self._first_episode is None:
            self._first_episode = episode.number
        self._layout = next((each.layout for each in messages.observations.values()), self._layout)
        self._gap |= bool(episode.skipped) or self._name not in episode.messages
        where = Finding(episode.place, episode.run, episode.number, self._name, None, "")
        if not (self._player or self._starts):
            if messages.estimator_update:
                text = "the bag does not say which policy it ran."
                count = max(len(messages.actions), 1)
                self._findings.add("moves", "unverifiable", where._replace(text=text), count)
            else:
                self.unaided_moves += len(messages.actions)
            return
        if missing := episode.missing_actions(self._name):
            text = f"the bag lacks {missing:,} of its actions."
            self._findings.add("moves", "unverifiable", where._replace(text=text), missing)
        self._goal = None
        made: dict[int, Move] = {}
        for action, stamp in messages.actions.items():
            self._catch_up(stamp)
            self._move(messages, action, stamp.place, made, where)
        self._end(episode, messages, where)

    def follow_shadow(self, episode: RecordedEpisode, starts: Sequence[AgentStart]) -> None:
        messages, made = (
            episode.messages.get(self._name) or RobotMessages(),
            dict[tuple[ReplayedAgent, int], Move](),
        )
        for action, stamp in messages.shadow_actions.items():
            where = Finding(stamp.place, episode.run, episode.number, self._name, action.step, "")
            observation, identity = (
                messages.observations.get(action.number),
                shadow_at(starts, stamp),
            )
            if not (observation and identity):
                lost = where._replace(text="the bag lacks its observation, or its policy's name.")
                self._findings.note("moves", "unverifiable", lost, shadow=True)
                continue
            policy = self._policies.for_robot(self._name, identity, None)
            player = ReplayedAgent(
                self._name, policy, identity.seed, identity.robot, True, shadow=True
            )
            before = made.get((player, action.step - 1)) if policy.metadata.state_size else None
            if policy.metadata.state_size and action.step and not before:
                lost = where._replace(text="the bag lacks an earlier move, and so its state.")
                self._findings.note("moves", "unverifiable", lost, shadow=True)
            elif fault := _fault(policy, observation, action):
                self._findings.note("moves", "different", where._replace(text=fault), shadow=True)
            else:
                move = Move(episode.run, stamp.place, action, observation.values, {}, before)
                made[player, action.step], self._moves.players[player] = move, None
                self._moves.add(player, move)

    def finish(self) -> None:
        """The bag may stop between an acknowledgement and its estimator update."""
        self._endings = [each for each in self._endings if each.estimator_update]
        self._learn(2**63)
        if self._learning:
            self._learning.settle_goal()

    def _move(
        self,
        messages: RobotMessages,
        action: Action,
        place: int,
        made: dict[int, Move],
        where: Finding,
    ) -> None:
        assert self._player
        policy, before = self._player.policy, made.get(action.step - 1)
        observation = messages.observations.get(action.number)
        lacks_state = policy.metadata.state_size and action.step and not before
        if observation is None or lacks_state:
            lacking = "an earlier move, and so its state" if observation else "its observation"
            where = where._replace(place=place, step=action.step, text=f"the bag lacks {lacking}.")
            self._findings.add("moves", "unverifiable", where)
            return
        if fault := _fault(policy, observation, action):
            where = where._replace(place=place, step=action.step, text=fault)
            self._findings.add("moves", "different", where)
            return
        if self._learning and policy.role.goals and action.goal != self._goal:
            at = where._replace(place=place, step=action.step)
            if self._goal is None or self._restarted:
                self._learning.check_goal(action.goal, observation.values, at)
            else:
                text = f"the goal changes from {self._goal} to {action.goal} in mid-episode."
                self._findings.add("goals", "different", at._replace(text=text))
        self._goal, self._restarted = action.goal, False
        outputs = {
            name: values[action.number]
            for name, values in messages.outputs.items()
            if action.number in values
        }
        before = before if policy.metadata.state_size else None
        made[action.step] = Move(where.run, place, action, observation.values, outputs, before)
        self._moves.add(self._player, made[action.step])

    def _end(self, episode: RecordedEpisode, messages: RobotMessages, where: Finding) -> None:
        final, result = messages.final, episode.result
        ended = final.status is Status.ENDED if final else result and result.end == "ended"
        answer, stamp = messages.acknowledgement or (
            next(reversed(messages.actions), None),
            messages.learned,
        )
        if stamp and (messages.estimator_update or (ended and messages.actions)):
            goal, where = answer.goal if answer else 0, where._replace(place=stamp.place)
            self._endings.append(_Ending(stamp, final, goal, messages.estimator_update, where))
        elif ended and messages.actions:
            self._gap = True
        if len(self._endings) > REMEMBERED:
            self._learn(self._endings[0].stamp.place + 1)

    def _catch_up(self, stamp: Stamp) -> None:
        if self._endings:
            self._learn(stamp.place)
        self._start(stamp)

    def _learn(self, before_place: int) -> None:
        self._endings.sort(key=lambda each: each.stamp.place)
        while self._endings and self._endings[0].stamp.place < before_place:
            stamp, final, goal, update, where = self._endings.pop(0)
            self._start(stamp)
            if self._player and self._learning:
                if final and _fault(self._player.policy, final):
                    final = None
                self._learning.learn(final, goal, update, where)

    def _start(self, stamp: Stamp) -> None:
        while self._starts and (not self._player or self._starts[0].stamp.precedes(stamp)):
            identity = self._starts.popleft().identity
            policy = self._policies.for_robot(self._name, identity, self._layout)
            own = policy.sha256 == identity.sha256
            self._gap |= not self._player and bool(self._first_episode)
            self._player = ReplayedAgent(self._name, policy, identity.seed, identity.robot, own)
            self._moves.players[self._player] = None
            if self._learning:
                self._learning.lose_track()  # this start may have been recorded a little late
                self._learning.settle_goal()
            controller = Controller(policy, identity.seed, identity.robot, identity.table)
            learning = Learning(controller, self._findings, identity.goal_rule)
            self._learning = learning if own else None
            self._restarted = True
        if self._gap and self._learning:
            self._learning.lose_track()
        self._gap = False


def _fault(policy: Policy, observation: Observation, action: Action | None = None) -> str | None:
    """Why no agent with this policy would have answered so."""
    if observation.layout != policy.role.layout_id:
        return f"its observation is not of the layout that {policy.name} reads."
    try:
        policy.check_observation(observation.values)
    except UserError as error:
        return f"the policy refuses its observation. {error}"
    if action and (action.step, Status.MOVE) != (observation.step, observation.status):
        return "the observation that it answers asks for no such move."
    if action and not 0 <= action.goal < max(len(policy.role.goals), 1):
        return f"the policy has no goal {action.goal}."
    return None
