"""Gathers a bag's messages into episodes, in memory that does not grow with its length."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from icl_robot.errors import UserError
from icl_robot.estimator import MAX_REWARD
from icl_robot.policy.metadata import Score
from icl_robot.recording.bag.decoding import GARBLED, Decoder
from icl_robot.recording.bag.storage import Storage
from icl_robot.recording.bag.topics import classify, list_topics, printable
from icl_robot.recording.grid.episode import AgentStart, RecordedEpisode, RobotMessages, Stamp
from icl_robot.runtime.grid.responder import REMEMBERED
from icl_robot.runtime.protocol import (
    ACKNOWLEDGE,
    Action,
    EstimatorUpdate,
    Extra,
    FloorInfo,
    Identity,
    Observation,
    Result,
)
from icl_robot.runtime.running_score import RunningScore
from icl_robot.settings.base import parse_json


class Bag:
    """Any rosbag2 bag that holds our topics. Its attributes fill up as `episodes` is read."""

    def __init__(self, path: Path):
        self._storage = Storage(path)
        self.path = self._storage.path
        self.on_status: Callable[[Any, int], None] = lambda status, time_ns: None
        """Called with each DiagnosticStatus, and the time in nanoseconds."""
        self.starts: defaultdict[str, deque[AgentStart]] = defaultdict(deque)
        """For each robot. They are read some episodes ahead, and a reader may take them out."""
        self.shadows: defaultdict[str, list[AgentStart]] = defaultdict(list)
        self.floors: dict[int, tuple[str, FloorInfo]] = {}
        """The namespace and the description, by the floor's run id."""
        self.topics: Counter[tuple[str, str]] = Counter()
        self.repeats: Counter[str] = Counter()
        self.first_ns = self.last_ns = 0
        self._tally = RunningScore()
        self._rewards: list[float] = []
        self._decoder = Decoder(self._storage.definitions)
        self._open: dict[tuple[int, int], RecordedEpisode] = {}
        self._runs: dict[int, int] = {}
        self._newest: dict[int, int] = {}
        """The last episode yielded, by run. Later messages for it or earlier ones are dropped."""
        self._late_results = 0
        self._last_start: dict[str, AgentStart] = {}
        self._unfinished, self._first_unfinished = 0, ""

    def episodes(self) -> Iterator[RecordedEpisode]:
        """Each episode is yielded only once the protocol can add no more messages to it."""
        routes: dict[tuple[str, str], tuple[str, str] | None] = {}
        for place, (channel, received_ns, sent_ns, data) in enumerate(self._storage.messages()):
            self.first_ns, self.last_ns = self.first_ns or received_ns, received_ns
            self.topics[channel] += 1
            if channel not in routes:
                routes[channel] = classify(*channel)
            if not (route := routes[channel]):
                continue
            try:
                message = self._decoder.decode(data, channel[1])
                self._add_message(*route, message, Stamp(place, received_ns, sent_ns))
            except GARBLED as error:
                self._decoder.note_unreadable(channel[0], error)
            if len(self._open) > REMEMBERED:
                yield self._close_oldest()
        if not self._runs:
            raise UserError(self._describe_contents())
        while self._open:
            yield self._close_oldest()

    def score(self) -> Score:
        """Of the episodes that the game's rules ended."""
        self._count_rewards()
        return self._tally.score()

    def losses(self) -> list[str]:
        """A sentence for each kind of damage."""
        found = self._storage.first_losses() + self._decoder.losses()
        if self._late_results:
            found.append(
                f"Results left out, as they came again or out of order: {self._late_results:,}. "
                "Is there a copy of a file in the bag?"
            )
        if self._unfinished:
            count, first = self._unfinished, self._first_unfinished
            found.append(f"Episodes with no result: {count:,}. The first is {first}.")
        return list(map(printable, found))

    def _add_message(self, namespace: str, kind: str, message: Any, stamp: Stamp) -> None:
        if kind == "observation":
            seen = Observation.unpack(message.data, message.layout.data_offset)
            messages = self._messages(seen.run, seen.episode, namespace, stamp)
            if seen.number in messages.observations:
                self.repeats["observations"] += 1
            else:
                messages.observations[seen.number] = seen
                messages.observed[seen.number] = stamp
                messages.final = seen if seen.status.final else messages.final
        elif kind == "action":
            action = Action.unpack(message.data, message.layout.data_offset)
            messages = self._messages(action.run, action.episode, namespace, stamp)
            if action.action == ACKNOWLEDGE:
                messages.acknowledgement = messages.acknowledgement or (action, stamp)
            elif messages.actions.setdefault(action, stamp) is not stamp:
                self.repeats["actions"] += 1
        elif kind == "shadow_action":
            action = Action.unpack(message.data, message.layout.data_offset)
            messages = self._messages(action.run, action.episode, namespace, stamp)
            messages.shadow_actions.setdefault(action, stamp)
        elif kind == "estimator":
            update = EstimatorUpdate.unpack(message)
            check_sizes([update.episode], [row.key for row in (update.estimate, *update.goals)])
            messages = self._messages(update.run, update.episode, namespace, stamp)
            messages.estimator_update, messages.learned = update, stamp
        elif kind == "floor/results":
            result = parse_json(Result, message.data, "A result")
            if not 0 <= max(map(abs, result.rewards), default=-1) < MAX_REWARD:
                raise UserError(f"A result has the rewards {list(result.rewards)}.")
            check_sizes([result.episode])
            self._late_results += result.episode <= self._newest.get(result.run, -1)
            self._episode(result.run, result.episode, stamp).result = result
        elif kind == "floor/info":
            info = parse_json(FloorInfo, message.data, "A floor's description")
            self.floors[info.run] = namespace, info
        elif kind in ("policy", "shadow_policy"):
            start = AgentStart(stamp, parse_json(Identity, message.data, "An agent's identity"))
            check_sizes([start.identity.seed, start.identity.robot], start.identity.table.keys)
            # A latched message comes again when a link comes back.
            last = self._last_start.get(namespace)
            if kind == "shadow_policy":
                self.shadows[namespace].append(start)
            elif not last or (last.stamp.sent_ns, last.identity) != (stamp.sent_ns, start.identity):
                self.starts[namespace].append(start)
                self._last_start[namespace] = start
        elif kind == "diagnostics":
            for status in message.status:
                self.on_status(status, stamp.received_ns)
        else:
            extra = Extra.unpack(message.data, message.layout.data_offset)
            outputs = self._messages(extra.run, extra.episode, namespace, stamp).outputs
            outputs.setdefault(kind.removeprefix("outputs/"), {})[extra.number] = extra.values

    def _episode(self, run: int, number: int, stamp: Stamp) -> RecordedEpisode:
        if (episode := self._open.get((run, number))) is None:
            ordinal = self._runs.setdefault(run, len(self._runs) + 1)
            episode = RecordedEpisode(ordinal, number, stamp.place, stamp.received_ns)
            if number > self._newest.get(run, -1):
                self._open[run, number] = episode
        return episode

    def _messages(self, run: int, number: int, robot: str, stamp: Stamp) -> RobotMessages:
        messages = self._episode(run, number, stamp).messages
        return messages.get(robot) or messages.setdefault(robot, RobotMessages())

    def _close_oldest(self) -> RecordedEpisode:
        run = next(iter(self._open))[0]
        key = min(key for key in self._open if key[0] == run)
        episode = self._open.pop(key)
        episode.floor_namespace, episode.floor = self.floors.get(run, ("", None))
        episode.skipped = max(episode.number - self._newest.get(run, episode.number) - 1, 0)
        self._newest[run] = episode.number
        if not episode.result:
            self._unfinished += 1
            self._first_unfinished = self._first_unfinished or episode.name
        elif (reward := episode.reward) is not None:
            self._rewards.append(reward)
        if len(self._rewards) >= 1000:
            self._count_rewards()
        return episode

    def _count_rewards(self) -> None:
        if self._rewards:
            self._tally.add(self._rewards)
            self._rewards.clear()

    def _describe_contents(self) -> str:
        return "\n".join(
            [
                f"{self.path} holds no episode. Expected messages on <robot>/observation, "
                "<robot>/action or floor/results; docs/recording.md says how to record them.",
                *self.losses(),
                *list_topics(self.topics),
            ]
        )


def check_sizes(counts: Sequence[int], keys: Sequence[int] = ()) -> None:
    """Numbers that travel as text can be of any size."""
    if min(counts) < 0 or max(counts) >= 2**47 or any(abs(key) >= 2**62 for key in keys):
        raise UserError("It has an episode, a seed or a key that is out of range.")
