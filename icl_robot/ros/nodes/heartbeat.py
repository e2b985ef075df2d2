"""Publishes a heartbeat from its own thread, so that slow inference does not interrupt it."""

import threading
from typing import Any

from std_msgs.msg import Empty

from icl_robot.ros.messages import NEWEST
from icl_robot.settings.nodes import HEARTBEAT_HZ


class Heartbeat:
    def __init__(self, node: Any, topic: str):
        self._node = node
        self._publisher = node.create_publisher(Empty, topic, NEWEST)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._beat, name="heartbeat", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
        self._node.destroy_publisher(self._publisher)

    def _beat(self) -> None:
        beat = Empty()
        while not self._stopped.wait(1 / HEARTBEAT_HZ):
            self._publisher.publish(beat)
