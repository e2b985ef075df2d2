"""Robots in MuJoCo, in real time, behind the topics of their drivers."""

from functools import partial
from importlib.util import find_spec
from typing import Any

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import LaserScan
from std_msgs.msg import String
from std_srvs.srv import Empty

from icl_robot.ros import messages, motion
from icl_robot.ros.base_node import BaseNode, Health
from icl_robot.ros.messages import LATCHED, STREAM
from icl_robot.ros.motion import RECENT
from icl_robot.ros.nodes.driver import (
    TfPublisher,
    fill_header,
    fill_pose,
    fill_twist,
    to_laser_scan,
)
from icl_robot.ros.parameters import Parameters
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.settings.world import PhysicsSettings
from icl_robot.simulation.driver import TICK_S, Driver, Messages
from icl_robot.simulation.mock_base import LONGEST_STEP_S
from icl_robot.simulation.physics import Physics
from icl_robot.simulation.results import CONTACTS, TRUTH


class Topics:
    """One robot's."""

    def __init__(self, node: BaseNode, name: str, driver: Driver, frame: str):
        self._driver, self._frame, base = driver, frame, driver.base

        def own(topic: str) -> str:
            return topic if topic.startswith("/") else f"{name}/{topic}"

        self._odometry = node.create_publisher(Odometry, own(base.odom_topic), 10)
        self._truth = node.create_publisher(Odometry, own(TRUTH), RECENT)
        self._message = Odometry(child_frame_id=base.frame)
        if base.lidar:
            self._scans = node.create_publisher(LaserScan, own(base.scan_topic), RECENT)
        if base.pose == "mocap":
            self._mocap = node.create_publisher(PoseStamped, own(base.mocap_topic), 10)
        if driver.amcl:
            topic = own(base.amcl_topic)
            self._fixes = node.create_publisher(PoseWithCovarianceStamped, topic, LATCHED)
            service = f"{topic.rpartition('/')[0]}/request_nomotion_update"
            node.create_service(Empty, service, self._on_update_request)
        self._frames = TfPublisher(node, name, base, frame) if find_spec("tf2_msgs") else None
        node.create_subscription(motion.twist_type(base), own(base.cmd_vel_topic), self._take, 10)

    def publish(self, due: Messages, true: Pose, now: float, offset_s: float) -> None:
        """`offset_s` turns the world's time into ROS time."""
        fill, message = partial(_fill, offset_s), self._message
        for reading, velocity in due.odometry:
            fill_twist(message.twist.twist, velocity)
            self._odometry.publish(fill(message, reading))
        for reading in due.mocap:
            self._mocap.publish(fill(PoseStamped(), reading))
        for reading in due.fixes:
            fix = fill(PoseWithCovarianceStamped(), reading)
            fix.pose.covariance[[0, 7]] = reading.sigma_m**2
            fix.pose.covariance[35] = reading.sigma_rad**2
            self._fixes.publish(fix)
        for scan in due.scans:
            self._scans.publish(to_laser_scan(scan._replace(stamp_s=scan.stamp_s + offset_s)))
        if self._frames and due.odometry:
            reading = due.odometry[-1][0]
            self._frames.publish(reading.stamp_s + offset_s, reading.pose, self._driver.correction)
        if round(now / TICK_S) % 2 and self._truth.get_subscription_count():
            self._truth.publish(fill(message, Reading(true, now, self._frame)))

    def _take(self, message: Any) -> None:
        self._driver.command = motion.to_velocity(message)

    def _on_update_request(self, _: Empty.Request, response: Empty.Response) -> Empty.Response:
        assert self._driver.amcl
        self._driver.amcl.request_update()
        return response


def _fill(offset_s: float, message: Any, reading: Reading) -> Any:
    fill_header(message.header, reading.stamp_s + offset_s, reading.frame)
    fill_pose(getattr(message.pose, "pose", message.pose), reading.pose)
    return message


class Node(BaseNode):
    def __init__(self) -> None:
        super().__init__("physics")
        settings = Parameters(self, PhysicsSettings).settings
        self._physics = physics = Physics(settings)
        self._topics = [
            Topics(self, name, driver, settings.frame)
            for name, driver in zip(physics.names, physics.drivers, strict=True)
        ]
        self._contacts = self.create_publisher(String, CONTACTS, STREAM)
        self._offset_s, self._paused_s, self._told = 0.0, 0.0, 0
        self.every(TICK_S, self._advance)

    def health(self) -> Health:
        figures = {"contacts": len(self._physics.contacts), "paused_s": round(self._paused_s, 2)}
        return Health([], figures)

    def _advance(self) -> None:
        physics, clock_s = self._physics, self.get_clock().now().nanoseconds * 1e-9
        behind_s = clock_s - self._offset_s - physics.now
        if not -TICK_S < behind_s < LONGEST_STEP_S + TICK_S:
            # When this process stalls its world pauses, since commands may be waiting for it.
            self._paused_s += max(behind_s - TICK_S, 0) * bool(physics.now)
            self._offset_s, behind_s = clock_s - physics.now - TICK_S, TICK_S
        for _ in range(round(behind_s / TICK_S)):
            for robot, due in enumerate(physics.step()):
                self._topics[robot].publish(due, physics.poses[robot], physics.now, self._offset_s)
        for contact in physics.contacts[self._told :]:
            self.get_logger().warning(str(contact))
            self._contacts.publish(messages.to_text(contact))
        self._told = len(physics.contacts)
