"""The messages of a real robot's driver, for the simulated ones."""

import math
from array import array
from typing import Any

from geometry_msgs.msg import TransformStamped
from sensor_msgs.msg import LaserScan

from icl_robot.ros.messages import LATCHED
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.watchdog.protocol import Velocity
from icl_robot.sensing.scan import Mount, Scan
from icl_robot.settings.robots import Base
from icl_robot.simulation import lidar
from icl_robot.simulation.obstacles import scan_height_m


def fill_header(header: Any, stamp_s: float, frame: str) -> None:
    header.stamp.sec, header.stamp.nanosec = divmod(round(stamp_s * 1e9), 10**9)
    header.frame_id = frame


def fill_pose(message: Any, pose: Pose) -> None:
    """Fill a `geometry_msgs/Pose`."""
    _fill(message.position, message.orientation, pose)


def _fill(position: Any, rotation: Any, pose: Pose) -> None:
    position.x, position.y = float(pose.point.real), float(pose.point.imag)
    rotation.z, rotation.w = math.sin(pose.heading_rad / 2), math.cos(pose.heading_rad / 2)


def fill_twist(twist: Any, velocity: Velocity) -> None:
    twist.linear.x, twist.angular.z, twist.linear.y = map(float, velocity)


def to_laser_scan(scan: Scan) -> LaserScan:
    message, beams = LaserScan(), len(scan.ranges)
    fill_header(message.header, scan.stamp_s, scan.frame)
    for name in ("angle_min", "angle_increment", "range_min", "range_max", "time_increment"):
        setattr(message, name, float(getattr(scan, name)))
    message.angle_max = message.angle_min + (beams - 1) * message.angle_increment
    message.scan_time = beams * message.time_increment
    message.ranges = array("f", scan.ranges.tobytes())
    return message


class TfPublisher:
    """A robot's TF tree, on `tf` and `tf_static` in its own namespace, as Nav2 has it."""

    def __init__(self, node: Any, name: str, base: Base, map_frame: str):
        from tf2_msgs.msg import TFMessage

        self._kind, mount = TFMessage, Mount.of(base) or Mount()
        self._odometry = TransformStamped(child_frame_id=base.frame)
        self._correction, self._map_frame = TransformStamped(child_frame_id="odom"), map_frame
        self._publisher = node.create_publisher(TFMessage, f"{name}/tf", 100)
        link = TransformStamped(child_frame_id=lidar.FRAME)
        _fill_link(link, 0, base.frame, Pose(mount.origin, mount.yaw_rad))
        link.transform.translation.z, turn = scan_height_m(base), link.transform.rotation
        if mount.upside_down:
            turn.x, turn.y, turn.z, turn.w = turn.w, turn.z, 0.0, 0.0
        static = node.create_publisher(TFMessage, f"{name}/tf_static", LATCHED)
        static.publish(TFMessage(transforms=[link]))

    def publish(self, stamp_s: float, odometry: Pose, correction: Pose | None) -> None:
        links = [_fill_link(self._odometry, stamp_s, "odom", odometry)]
        if correction:
            links.append(_fill_link(self._correction, stamp_s, self._map_frame, correction))
        self._publisher.publish(self._kind(transforms=links))


def _fill_link(link: Any, stamp_s: float, parent: str, pose: Pose) -> Any:
    fill_header(link.header, stamp_s, parent)
    _fill(link.transform.translation, link.transform.rotation, pose)
    return link
