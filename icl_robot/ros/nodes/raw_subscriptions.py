"""Subscriptions that are emptied in batches.

No executor serves them. Waking one for each message would cost several times what writing the
message does, and on Humble it would drop the times of sending and receiving.
"""

import time
from collections import Counter
from operator import itemgetter
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from icl_robot.recording.bag.metadata import Topic
from icl_robot.ros.definitions import definition, message_class
from icl_robot.ros.rclpy_internals import polled_node, take_message

DEPTH = 4000
"""Messages of a topic that wait while the disk stalls. Fast DDS allows 5000."""


Taken = tuple[int, int, Topic, bytes]
"""When it was received and sent in nanoseconds, its topic, and the message."""


class RawSubscriptions:
    def __init__(self, owner: Any):
        self.lost: Counter[str] = Counter()
        """Messages that never arrived, by topic, where the middleware numbers them."""
        self._owner = owner
        self._node = polled_node(owner, "subscriptions")
        self._subscriptions: dict[Topic, Any] = {}
        self._latest: dict[str, tuple[int | None, int]] = {}
        """The number of each topic's last message, and when it was received."""
        self._probes: list[Any] = []

    def add(
        self,
        name: str,
        message_type: str,
        latched: bool = False,
        reliable: bool = True,
        depth: int = DEPTH,
    ) -> None:
        """A topic that was added before is left as it is."""
        name = self._owner.resolve_topic_name(name)
        if any(each.name == name for each in self._subscriptions):
            return
        topic = Topic(name, message_type, definition(message_type), latched, reliable)
        subscription = self._subscribe(topic, depth)
        self._subscriptions[topic._replace(type_hash=self._type_hash(name))] = subscription

    def probe(self, name: str, message_type: str) -> None:
        """Wait for one message on a topic that a process publishes periodically. See `matched`."""
        topic = Topic(self._owner.resolve_topic_name(name), message_type, "", reliable=False)
        self._probes.append(self._subscribe(topic, 1))

    def matched(self) -> bool:
        """Whether each probed process now sends us all of the topics that were added before.

        Seeing a publisher does not mean that it has seen us, and until it has, its messages are
        lost. But a process learns of our subscriptions in the order that we made them.
        """
        for probe in list(filter(take_message, self._probes)):
            self._probes.remove(probe)
            self._node.destroy_subscription(probe)
        return not self._probes

    def drain(self) -> list[Taken]:
        """The waiting messages, in order of arrival.

        A message that overtook a lost one is held back until that has been sent again, but keeps
        its time of arrival. It gets the resent message's time instead, so that each topic stays in
        its own order.
        """
        batch, now_ns = [], time.time_ns()
        for topic, subscription in self._subscriptions.items():
            last, received_ns = self._latest.get(topic.name, (None, 0))
            received_ns = min(received_ns, now_ns)  # the clock may have been set back
            for _ in range(DEPTH):
                if not (taken := take_message(subscription)):
                    break
                data, info = taken
                received_ns = max(info["received_timestamp"] or time.time_ns(), received_ns)
                batch.append((received_ns, info["source_timestamp"], topic, data))
                number = info.get("publication_sequence_number")
                # Each publisher has numbers of its own.
                if number and last and number > last + 1 and self._has_one_publisher(topic):
                    self.lost[topic.name] += number - last - 1
                last = number
            self._latest[topic.name] = last, received_ns
        return sorted(batch, key=itemgetter(0))

    def close(self) -> None:
        self._subscriptions, self._probes = {}, []
        self._node.destroy_node()

    def _subscribe(self, topic: Topic, depth: int) -> Any:
        qos = QoSProfile(depth=depth)
        if topic.latched:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        if not topic.reliable:
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        kind = message_class(topic.message_type)
        return self._node.create_subscription(kind, topic.name, lambda _: None, qos, raw=True)

    def _has_one_publisher(self, topic: Topic) -> bool:
        return bool(self._node.count_publishers(topic.name) == 1)

    def _type_hash(self, name: str) -> str:
        """Of our own subscription. Humble has no hashes."""
        endpoints = self._node.get_subscriptions_info_by_topic(name)
        ours = (each for each in endpoints if each.node_name == self._node.get_name())
        found = str(getattr(next(ours, None), "topic_type_hash", ""))
        return found if found.startswith("RIHS") else ""
