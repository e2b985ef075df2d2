"""Converts poses and velocities, and names the topics that move a robot."""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Float64MultiArray

from icl_robot.errors import UserError
from icl_robot.ros import cdr
from icl_robot.runtime.codec import Numbers
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.protocol import NEVER
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.runtime.watchdog.protocol import ZERO, Velocity
from icl_robot.settings.robots import Base

REPORT, ORDER, COMMAND, GRANT = "watchdog/report", "watchdog/order", "drive/command", "grant"
TELEOP, CMD_VEL_IN = "cmd_vel_teleop", "cmd_vel_in"
SAME_CLOCK_S = 0.1
EMERGENCY_STOP = "emergency_stop"
"""In the floor's namespace, which is the one above each robot's, and in each robot's own."""
RECENT = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
"""Best effort: the next message replaces a lost one, and this QoS matches any publisher."""

T = TypeVar("T")


def twist_type(base: Base) -> Any:
    return TwistStamped if base.stamped else Twist


def pose_type(base: Base) -> Any:
    return PoseStamped if base.pose == "mocap" else Odometry


def pose_reader(base: Base) -> Callable[[bytes], cdr.Stamped]:
    return cdr.read_pose if base.pose == "mocap" else cdr.read_odometry


def to_velocity(message: Any) -> Velocity:
    twist = getattr(message, "twist", message)
    return Velocity(twist.linear.x, twist.angular.z, twist.linear.y)


def to_reading(message: Any) -> Reading:
    """From Odometry, PoseStamped or PoseWithCovarianceStamped."""
    pose, header = getattr(message.pose, "pose", message.pose), message.header
    at, q = pose.position, pose.orientation
    return reading_of(
        seconds(header.stamp), header.frame_id, (at.x, at.y, at.z, q.x, q.y, q.z, q.w)
    )


def reading_of(stamp_s: float, frame: str, pose: tuple[float, ...]) -> Reading:
    """From a position and a quaternion, in one tuple."""
    x_m, y_m, height_m, x, y, z, w = pose
    heading_rad = math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    if not 0.9 < math.hypot(x, y, z, w) < 1.1:  # trackers send zeros for a body that they lost
        heading_rad = math.nan
    tilt_rad = 2 * math.atan2(math.hypot(x, y), math.hypot(z, w))
    place = Pose(complex(x_m, y_m), heading_rad)
    return Reading(place, stamp_s, frame, height_m=height_m, tilt_rad=tilt_rad)


def to_fix(message: Any) -> Reading:
    """From a localiser's PoseWithCovarianceStamped, with its standard deviations."""
    xx, xy, yy, yaw = (float(message.pose.covariance[index]) for index in (0, 1, 7, 35))
    widest = (xx + yy) / 2 + math.hypot((xx - yy) / 2, xy)
    # A negative variance stands for an unknown one. Rounding leaves tiny ones.
    sigma_m, sigma_rad = (math.sqrt(abs(v)) if v > -1e-9 else math.inf for v in (widest, yaw))
    return to_reading(message)._replace(sigma_m=sigma_m, sigma_rad=sigma_rad)


def seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


def fill_odometry(message: Any, reading: Reading) -> None:
    (point, heading_rad), pose, stamp = reading.pose, message.pose.pose, message.header.stamp
    stamp.sec, stamp.nanosec = divmod(round(reading.stamp_s * 1e9), 10**9)
    message.header.frame_id = reading.frame
    pose.position.x, pose.position.y = float(point.real), float(point.imag)
    pose.orientation.z, pose.orientation.w = math.sin(heading_rad / 2), math.cos(heading_rad / 2)


class VelocityPublisher:
    """The base's velocity topic. Reliable, which suits any subscriber, and with no queue."""

    def __init__(self, node: Any, base: Base):
        self._clock, self._frame = node.get_clock(), base.frame if base.stamped else None
        self._stamped, self._same_clock = base.stamped, False
        self.publisher = node.create_publisher(twist_type(base), base.cmd_vel_topic, 1)
        self.sent, self.sent_s = ZERO, NEVER

    def compare_clocks(self, odometry_stamp_s: float) -> None:
        """ros2_control drops a command whose stamp is old by its own clock, and treats a zero stamp
        as now. So commands are stamped only while the odometry's stamps match our clock.
        """
        if self._stamped:
            offset_s = self._clock.now().nanoseconds * 1e-9 - odometry_stamp_s
            self._same_clock = abs(offset_s) < SAME_CLOCK_S

    def send(self, velocity: Velocity) -> None:
        stamp_ns = self._clock.now().nanoseconds if self._same_clock else 0
        self.publisher.publish(cdr.write_twist(*velocity, stamp_ns, self._frame))
        self.sent, self.sent_s = velocity, time.monotonic()

    def halt(self) -> None:
        """Before an exit: several zeros, over long enough for a lost one to be sent again."""
        for _ in range(5):
            self.send(ZERO)
            time.sleep(0.02)


class ArraySubscription:
    """Subscribes to protocol messages. A malformed one goes to `drop` instead of `take`."""

    def __init__(
        self,
        node: Any,
        topic: str,
        unpack: Callable[[Numbers, int], T],
        take: Callable[[T, float], None],
        drop: Callable[[str, UserError], None] = lambda topic, error: None,
    ):
        self.heard_s = NEVER

        def on_message(data: bytes) -> None:
            try:
                content = unpack(*cdr.read_array(data))
            except UserError as error:
                drop(topic, error)
                return
            self.heard_s = time.monotonic()
            take(content, self.heard_s)

        self.subscription = node.create_subscription(
            Float64MultiArray, topic, on_message, RECENT, raw=True
        )
