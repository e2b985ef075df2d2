"""Reads a bag of robots with no floor, whether we recorded it or not."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from icl_robot.errors import UserError
from icl_robot.estimator import MAX_REWARD
from icl_robot.recording.bag.decoding import GARBLED, Decoder
from icl_robot.recording.bag.storage import Storage
from icl_robot.recording.bag.topics import (
    ARRAY,
    OF_FLOOR,
    STATUSES,
    TEXT,
    classify,
    list_topics,
    printable,
)
from icl_robot.recording.grid.bag import check_sizes
from icl_robot.runtime.protocol import EstimatorUpdate, Identity
from icl_robot.runtime.sensor.protocol import (
    DECISION,
    INFO,
    RESULT,
    SHADOW_DECISION,
    WORK,
    AgentInfo,
    Decision,
    GoalResult,
    WorkState,
    policy_id,
)
from icl_robot.runtime.watchdog.protocol import Command, Report
from icl_robot.settings.base import parse_json

REPORT, COMMAND, SHADOW_POLICY = "watchdog/report", "drive/command", "shadow_policy"
SET_BACK_S = 5.0
"""A recorder's time that falls by more than this was set back. Less is messages out of order."""


class Message(NamedTuple):
    topic: str
    time_s: float
    """Since the bag's start, on the recorder's clock. It never falls."""
    place: int
    content: Any
    """One of our own, such as a `Decision`, or else the ROS message."""
    robot: str
    """For one of our own: the robot's namespace, with no slash at either end."""
    sent_ns: int


def _array(kind: Any) -> Callable[[Any], Any]:
    return lambda message: kind.unpack(message.data, message.layout.data_offset)


def _identity(message: Any) -> Identity:
    identity = parse_json(Identity, message.data, "An agent's identity")
    check_sizes([identity.seed, identity.robot], identity.table.keys)
    return identity


def _estimator_update(message: Any) -> EstimatorUpdate:
    estimator_update = EstimatorUpdate.unpack(message)
    check_sizes([estimator_update.episode], [estimator_update.estimate.key])
    if not abs(estimator_update.reward) < MAX_REWARD:
        raise UserError(f"An estimator message has the reward {estimator_update.reward}.")
    return estimator_update


def _result(message: Any) -> GoalResult:
    result = parse_json(GoalResult, message.data, "A goal's result")
    check_sizes([result.episode, result.decisions])
    return result


def _decision(message: Any) -> Decision:
    decision = Decision.unpack(message.data, message.layout.data_offset)
    check_sizes([decision.episode, decision.step])
    return decision


_OURS: dict[tuple[str, str], Callable[[Any], Any]] = {
    (INFO, TEXT): lambda message: parse_json(AgentInfo, message.data, "An agent's description"),
    ("policy", TEXT): _identity,
    (SHADOW_POLICY, TEXT): _identity,
    (DECISION, ARRAY): _decision,
    (SHADOW_DECISION, ARRAY): _decision,
    (RESULT, TEXT): _result,
    (WORK, TEXT): lambda message: parse_json(WorkState, message.data, "A robot's work"),
    ("estimator", STATUSES): _estimator_update,
    (REPORT, ARRAY): _array(Report),
    (COMMAND, ARRAY): _array(Command),
}


def id_of(identity: Identity) -> int:
    """As its decisions name it. A hash that is garbled matches none."""
    try:
        return policy_id(identity.sha256)
    except ValueError:
        return -1


def in_namespace(robot: str, topic: str) -> str:
    return topic if topic.startswith("/") else f"/{robot}/{topic}".replace("//", "/")


def has_floor(path: Path) -> bool:
    """Whether a bag is of a game. If it is not, that takes a pass over all of it."""
    seen = set()
    for channel, *_ in Storage(path).messages():
        if channel not in seen:
            seen.add(channel)
            route, own = classify(*channel), _route(*channel)
            if route and route[1] in (*OF_FLOOR, "observation", "action"):
                return True
            if own and own[1] in (INFO, DECISION):
                return False
    return any(topic.endswith("/estimator") and kind == STATUSES for topic, kind in seen)


class TripBag:
    """It first looks through the whole bag, since latched messages may come late."""

    def __init__(self, path: Path):
        self._storage = Storage(path)
        self.path = self._storage.path
        self._decoder = Decoder(self._storage.definitions)
        self.topics: Counter[tuple[str, str]] = Counter()
        """The number of messages, by topic and type."""
        self.infos: defaultdict[str, list[AgentInfo]] = defaultdict(list)
        self.identities: defaultdict[str, list[Identity]] = defaultdict(list)
        self.shadows: defaultdict[str, list[Identity]] = defaultdict(list)
        self.robots: set[str] = set()
        """Those with our agent or our watchdog."""
        self.first_ns, self.duration_s = 0, 0.0
        self._last: dict[str, tuple[bytes, str]] = {}
        self._survey()
        self.types = dict(self.topics.keys())

    def messages(self, topics: Collection[str], ours: Collection[str] = ()) -> Iterator[Message]:
        """Those on `topics`, and every robot's whose topics end as in `ours`."""
        self._storage = storage = Storage(self.path)
        self._decoder = decoder = Decoder(storage.definitions)
        routes = {channel: _route(*channel) for channel in self.topics}
        latest: dict[str, tuple[int, bytes]] = {}
        for place, time_s, channel, sent_ns, data in self._timed(storage):
            topic, route = channel[0], routes.get(channel)
            own = route if route and route[1] in ours else None
            if not (own or topic in topics):
                continue
            if own and own[1] == "policy":  # a latched message comes again when a link comes back
                if latest.get(topic) == (sent_ns, data):
                    continue
                latest[topic] = sent_ns, data
            try:
                content = decoder.decode(data, channel[1])
                content = _OURS[own[1], channel[1]](content) if own else content
            except GARBLED as error:
                decoder.note_unreadable(topic, error)
            else:
                yield Message(topic, time_s, place, content, own[0] if own else "", sent_ns)

    def last(self, topic: str) -> Any:
        """A topic's last message, if that can be read."""
        try:
            return self._decoder.decode(*self._last[topic]) if topic in self._last else None
        except GARBLED:
            return None

    def losses(self) -> list[str]:
        """A sentence for each kind of damage that the last pass met."""
        return list(map(printable, self._storage.first_losses() + self._decoder.losses()))

    def lacking(self, problem: str) -> UserError:
        """An error that goes on to list what the bag does hold."""
        return UserError("\n".join([printable(problem), *self.losses(), *list_topics(self.topics)]))

    def _survey(self) -> None:
        routes: dict[tuple[str, str], tuple[str, str] | None] = {}
        latched: dict[str, Any] = {
            INFO: self.infos,
            "policy": self.identities,
            SHADOW_POLICY: self.shadows,
        }
        for _, time_s, channel, _, data in self._timed(self._storage):
            self.duration_s = time_s
            if channel not in routes:
                routes[channel] = _route(*channel)
            self.topics[channel] += 1
            self._last[channel[0]] = data, channel[1]
            if not (route := routes[channel]):
                continue
            robot, ending = route
            if ending in (INFO, DECISION, REPORT):
                self.robots.add(robot)
            if ending in latched:
                try:
                    latched[ending][robot].append(
                        _OURS[ending, TEXT](self._decoder.decode(data, TEXT))
                    )
                except GARBLED as error:
                    self._decoder.note_unreadable(channel[0], error)

    def _timed(self, storage: Storage) -> Iterator[tuple[int, float, tuple[str, str], int, bytes]]:
        """The place, time, topic with its type, time of sending, and CDR of each message."""
        time_s = skipped_s = 0.0
        for place, ((topic, kind), received_ns, sent_ns, data) in enumerate(storage.messages()):
            self.first_ns = self.first_ns if place else received_ns
            recorded_s = (received_ns - self.first_ns) / 1e9 + skipped_s
            if recorded_s < time_s - SET_BACK_S:
                skipped_s += time_s - recorded_s
            time_s = max(time_s, recorded_s)
            yield place, time_s, (topic if topic[:1] == "/" else f"/{topic}", kind), sent_ns, data


def _route(topic: str, message_type: str) -> tuple[str, str] | None:
    """The robot and the rest of the name, for a topic of our own."""
    for ending, expected in _OURS:
        if message_type == expected and f"/{topic}".endswith(f"/{ending}"):
            return printable(topic).removesuffix(ending).strip("/"), ending
    return None
