"""A mock base to rehearse on, or several that see each other."""

import time
from typing import Any

from nav_msgs.msg import Odometry
from sensor_msgs.msg import LaserScan

from icl_robot.ros import motion
from icl_robot.ros.base_node import BaseNode, Health
from icl_robot.ros.motion import RECENT
from icl_robot.ros.nodes.driver import fill_twist, to_laser_scan
from icl_robot.ros.parameters import Parameters
from icl_robot.runtime.protocol import NEVER
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.settings.robots import CONTROL_HZ, Base
from icl_robot.settings.world import MockBaseSettings
from icl_robot.simulation.mock_base import MockBase
from icl_robot.simulation.obstacles import to_pose


class MockDriver:
    """The topics of one base. `prefix` is its relative namespace with a slash, or empty."""

    def __init__(self, node: BaseNode, prefix: str, base: Base, mock: MockBase):
        def own(topic: str) -> str:
            return topic if topic.startswith("/") else prefix + topic

        self.mock, self.heard_s = mock, NEVER
        self._message = Odometry(child_frame_id=base.frame)
        self._odometry = node.create_publisher(Odometry, own(base.odom_topic), RECENT)
        self._truth = node.create_publisher(Odometry, own("mock/truth"), RECENT)
        if base.lidar:
            self._scans = node.create_publisher(LaserScan, own(base.scan_topic), RECENT)
        kind = motion.twist_type(base)
        self.twists = node.create_subscription(kind, own(base.cmd_vel_topic), self._on_twist, 10)

    def advance(self, clock_s: float) -> None:
        message, reading = self._message, self.mock.advance(clock_s)
        fill_twist(message.twist.twist, self.mock.velocity)
        if reading:
            motion.fill_odometry(message, reading)
            self._odometry.publish(message)
        if scan := self.mock.scan(clock_s):
            self._scans.publish(to_laser_scan(scan))
        if self._truth.get_subscription_count():
            motion.fill_odometry(message, Reading(self.mock.pose, clock_s, "odom"))
            self._truth.publish(message)

    def _on_twist(self, message: Any) -> None:
        self.mock.command, self.heard_s = motion.to_velocity(message), time.monotonic()


class Node(BaseNode):
    def __init__(self) -> None:
        super().__init__("mock_base")
        settings = Parameters(self, MockBaseSettings).settings
        placed = [(f"{robot.name}/", robot.base, robot.start) for robot in settings.robots]
        placed += [("", settings.base, settings.start)] if settings.base else []
        self._bases = [
            MockDriver(self, prefix, base, MockBase(base, seed, settings.world, to_pose(start)))
            for seed, (prefix, base, start) in enumerate(placed, settings.seed)
        ]
        for each in self._bases:
            each.mock.others = [other.mock for other in self._bases if other is not each]
        self.every(1 / CONTROL_HZ, self._advance)

    def health(self) -> Health:
        remedy = "Start this robot's watchdog."
        return Health(
            [x for b in self._bases for x in self.silent(b.twists, b.heard_s, remedy)], {}
        )

    def _advance(self) -> None:
        clock_s = self.get_clock().now().nanoseconds * 1e-9
        for each in self._bases:
            each.advance(clock_s)
