"""Subscriptions that are emptied in batches.

No executor serves them. Waking one for each message would cost several times what writing the
message does, and on Humble it would drop the times of sending and receiving.
"""

import time
from collections import Counter
from typing import Any, NamedTuple

import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from icl_robot.recording.bag.writer import Topic
from icl_robot.ros.definitions import definition, message_class

DEPTH = 4000
"""Messages of a topic that wait while the disk stalls. Fast DDS allows 5000."""


class Taken(NamedTuple):
    received_ns: int
    sent_ns: int
    topic: Topic
    data: bytes


class Taps:
    def __init__(self, owner: Any):
        self.lost: Counter[str] = Counter()
        """Messages that never arrived, by topic, where the middleware numbers them."""
        self._owner = owner
        self._node = rclpy.create_node(
            f"_{owner.get_name()}_taps",
            namespace=owner.get_namespace(),
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._subscriptions: dict[Topic, Any] = {}
        self._numbers: dict[Topic, int] = {}
        self._probes: list[Any] = []

    def add(
        self, name: str, message_type: str, latched: bool = False, reliable: bool = True
    ) -> Topic:
        name = self._owner.resolve_topic_name(name)
        topic = Topic(name, message_type, definition(message_type), latched, reliable)
        self._subscriptions[topic] = self._subscribe(topic, DEPTH)
        return topic

    def probe(self, name: str, message_type: str) -> None:
        """Listen once on a topic that its process keeps publishing. See `matched`."""
        topic = Topic(self._owner.resolve_topic_name(name), message_type, "", reliable=False)
        self._probes.append(self._subscribe(topic, 1))

    def matched(self) -> bool:
        """Whether each probed process now sends us all of the topics that were added before.

        Seeing a publisher does not mean that it has seen us, and until it has, its messages are
        lost. But a process learns of our subscriptions in the order that we made them.
        """
        for probe in [each for each in self._probes if _take(each)]:
            self._probes.remove(probe)
            self._node.destroy_subscription(probe)
        return not self._probes

    def drain(self) -> list[Taken]:
        """What has arrived, in that order."""
        batch = []
        for topic, subscription in self._subscriptions.items():
            for _ in range(DEPTH):
                if not (taken := _take(subscription)):
                    break
                data, info = taken
                received_ns = info["received_timestamp"] or time.time_ns()
                batch.append(Taken(received_ns, info["source_timestamp"], topic, data))
                if number := info.get("publication_sequence_number"):
                    self._count(topic, number)
        return sorted(batch, key=lambda each: each.received_ns)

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

    def _count(self, topic: Topic, number: int) -> None:
        missed = number - self._numbers.get(topic, number) - 1
        self._numbers[topic] = number
        # Each publisher has numbers of its own.
        if missed > 0 and self._node.count_publishers(topic.name) == 1:
            self.lost[topic.name] += missed


def _take(subscription: Any) -> Any:
    return subscription.handle.take_message(subscription.msg_type, True)
