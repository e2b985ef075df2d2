"""Reports a monitor's or recorder's progress to the floor, so that a simulation can wait."""

from typing import Any

from std_msgs.msg import Int64

from icl_robot.ros.base_node import BaseNode


class Follower:
    def __init__(self, node: BaseNode, needed: list[Any]):
        """It is ready once each of the `needed` subscriptions has a publisher."""
        self._node, self._needed, self._episodes = node, needed, 0
        self._publisher = node.create_publisher(Int64, f"floor/seen/{node.get_name()}", 1)
        node.every(0.1, self._tell)

    def seen(self, episodes: int) -> None:
        self._episodes, self._needed = episodes, []
        self._tell()

    def _tell(self) -> None:
        self._needed = [
            each for each in self._needed if not self._node.count_publishers(each.topic_name)
        ]
        if not self._needed:
            self._publisher.publish(Int64(data=self._episodes))
