"""Subscribes to somebody else's velocity topic, whether that is Twist or TwistStamped."""

import time
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.subscription import Subscription

from icl_robot.ros import motion
from icl_robot.ros.messages import NEWEST
from icl_robot.ros.shell import Shell
from icl_robot.runtime.robots.protocol import Velocity

TYPES = {"geometry_msgs/msg/Twist": Twist, "geometry_msgs/msg/TwistStamped": TwistStamped}


class TwistInput:
    """A node can take only one type on a topic, so this one follows the topic's publishers.

    `take` gets the velocity, and when it was sent by the sender's clock.
    """

    def __init__(self, node: Shell, topic: str, kind: Any, take: Callable[[Velocity, float], None]):
        self._node, self._topic, self._take = node, topic, take
        self._simulated = node.get_parameter("use_sim_time").value
        self._subscribe(kind)
        node.every(0.25, self._follow_publishers)

    def _subscribe(self, kind: Any) -> None:
        # Humble does not tell a callback when a message was sent.
        informed = hasattr(Subscription, "CallbackType")
        callback = self._on_twist if informed else lambda message: self._on_twist(message, {})
        self.subscription = self._node.create_subscription(kind, self._topic, callback, NEWEST)

    def _follow_publishers(self) -> None:
        name = self.subscription.topic_name
        if self._node.count_publishers(name):
            sent = [
                TYPES.get(each.topic_type) for each in self._node.get_publishers_info_by_topic(name)
            ]
            if self.subscription.msg_type not in sent and any(sent):
                self._node.destroy_subscription(self.subscription)
                self._subscribe(next(filter(None, sent)))

    def _on_twist(self, message: Any, info: Any) -> None:
        stamped = isinstance(message, TwistStamped) and not self._simulated
        stamp_s = motion.seconds(message.header.stamp) if stamped else 0
        sent_s = stamp_s or info.get("source_timestamp", 0) * 1e-9 or time.time()
        self._take(motion.to_velocity(message), sent_s)
