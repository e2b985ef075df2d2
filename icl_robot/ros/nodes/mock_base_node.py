"""A mock base, to rehearse on."""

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
from icl_robot.settings.robots import CONTROL_HZ
from icl_robot.settings.world import MockBaseSettings
from icl_robot.simulation.mock_base import MockBase
from icl_robot.simulation.obstacles import to_pose


class Node(BaseNode):
    def __init__(self) -> None:
        super().__init__("mock_base")
        settings = Parameters(self, MockBaseSettings).settings
        base, self._heard_s = settings.base, NEVER
        self._base = MockBase(base, settings.seed, settings.world, to_pose(settings.start))
        self._message = Odometry()
        self._message.child_frame_id = base.frame
        self._odometry = self.create_publisher(Odometry, base.odom_topic, RECENT)
        self._truth = self.create_publisher(Odometry, "mock/truth", RECENT)
        if base.lidar:
            self._scans = self.create_publisher(LaserScan, base.scan_topic, RECENT)
        kind = motion.twist_type(base)
        self._twists = self.create_subscription(kind, base.cmd_vel_topic, self._on_twist, 10)
        self.every(1 / CONTROL_HZ, self._advance)

    def health(self) -> Health:
        return Health(self.silent(self._twists, self._heard_s, "Start this robot's watchdog."), {})

    def _on_twist(self, message: Any) -> None:
        self._base.command, self._heard_s = motion.to_velocity(message), time.monotonic()

    def _advance(self) -> None:
        clock_s, message = self.get_clock().now().nanoseconds * 1e-9, self._message
        reading = self._base.advance(clock_s)
        fill_twist(message.twist.twist, self._base.velocity)
        if reading:
            motion.fill_odometry(message, reading)
            self._odometry.publish(message)
        if scan := self._base.scan(clock_s):
            self._scans.publish(to_laser_scan(scan))
        if self._truth.get_subscription_count():
            motion.fill_odometry(message, Reading(self._base.pose, clock_s, "odom"))
            self._truth.publish(message)
