"""Stands in for a site's order system: it reads each robot's `work`, and pays on its `reward`."""

import time
from functools import partial
from typing import Any

from std_msgs.msg import Float64, String

from icl_robot.ros import messages
from icl_robot.ros.base_node import BaseNode, Health
from icl_robot.ros.messages import NEWEST, STREAM
from icl_robot.ros.parameters import Parameters
from icl_robot.runtime.sensor.protocol import WORK, WorkState
from icl_robot.settings.fleet import OrderSystemSettings
from icl_robot.simulation.order_system import OrderSystem


class Node(BaseNode):
    def __init__(self) -> None:
        super().__init__("order_system")
        settings = Parameters(self, OrderSystemSettings).settings
        self._orders = OrderSystem(settings, self._now())
        for robot in settings.robots:
            rewards = self.create_publisher(Float64, f"{robot}/reward", STREAM)
            # Only the newest, so that after a stall it pays nobody for an earlier job.
            self.listen(String, f"{robot}/{WORK}", partial(self._on_work, robot, rewards), NEWEST)

    def health(self) -> Health:
        now, stations = self._now(), self._orders.stations.items()
        rates = {f"{name}: loads a minute": round(x.loads_per_min(now), 1) for name, x in stations}
        return Health([], {"delivered": self._orders.delivered, **rates})

    def _now(self) -> float:
        clock = self.get_clock()
        return (
            float(clock.now().nanoseconds * 1e-9) if clock.ros_time_is_active else time.monotonic()
        )

    def _on_work(self, robot: str, rewards: Any, message: String) -> None:
        pay = self._orders.on_work(robot, messages.from_text(WorkState, message), self._now())
        if pay is not None:
            rewards.publish(Float64(data=pay))
