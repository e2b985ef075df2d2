"""Reads another node's velocity topic, as either Twist or TwistStamped."""

import time
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped

from icl_robot.ros import motion
from icl_robot.ros.base_node import BaseNode
from icl_robot.ros.messages import NEWEST
from icl_robot.ros.rclpy_internals import take_message
from icl_robot.runtime.watchdog.protocol import Velocity

TYPES = {"geometry_msgs/msg/Twist": Twist, "geometry_msgs/msg/TwistStamped": TwistStamped}


class TwistInput:
    """It is polled, since not every executor tells a callback when a message was sent.

    A process can take only one type on a topic, so it changes to that of the topic's publishers.
    """

    def __init__(self, owner: BaseNode, polled: Any, topic: str, kind: Any):
        self._node, self._topic = polled, owner.resolve_topic_name(topic)
        self._simulated = owner.get_parameter("use_sim_time").value
        self._subscribe(kind)
        owner.every(0.25, self._follow_publishers)

    def take(self) -> tuple[Velocity, float] | None:
        """The newest velocity, if one has come, and when it was sent by the sender's clock."""
        if not (taken := take_message(self._subscription)):
            return None
        message, info = taken
        stamped = self._kind is TwistStamped and not self._simulated
        stamp_s = motion.seconds(message.header.stamp) if stamped else 0
        sent_s = stamp_s or info["source_timestamp"] * 1e-9 or time.time()
        return motion.to_velocity(message), sent_s

    def _subscribe(self, kind: Any) -> None:
        self._kind = kind
        self._subscription = self._node.create_subscription(
            kind, self._topic, lambda _: None, NEWEST
        )

    def _follow_publishers(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        kinds = [TYPES[each.topic_type] for each in publishers if each.topic_type in TYPES]
        if kinds and self._kind not in kinds:
            self._node.destroy_subscription(self._subscription)
            self._subscribe(kinds[0])
