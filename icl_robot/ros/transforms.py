"""Looks up the newest transform between two frames in TF, where `tf2_ros` is installed."""

import math
import time
from functools import cache
from importlib.util import find_spec
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.time import Time

from icl_robot.errors import UserError
from icl_robot.ros.rclpy_internals import polled_node, take_message
from icl_robot.runtime.geometry import Pose
from icl_robot.sensing.scan import Mount
from icl_robot.settings.robots import Base

DEPTH = 200
DYNAMIC = QoSProfile(depth=DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
STATIC = QoSProfile(depth=DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
EXPIRY_S = 10.0
"""A transform on `tf` that has not been repeated for this long is unknown, as in tf2's buffer."""
MAX_TILT_DEG = 10.0


@cache
def installed() -> bool:
    return find_spec("tf2_ros") is not None


class _Tree:
    """The frames on one pair of topics, `tf` and `tf_static`."""

    def __init__(self, node: Any, topic: str, static_topic: str):
        from tf2_msgs.msg import TFMessage
        from tf2_ros import BufferCore

        self.topic, self.buffer = topic, BufferCore()
        self.parents: dict[str, str] = {}
        self._expires_s: dict[str, float] = {}
        self._node = node
        self._subscriptions = {
            lifetime_s: node.create_subscription(TFMessage, name, lambda _: None, qos)
            for name, qos, lifetime_s in (
                (topic, DYNAMIC, EXPIRY_S),
                (static_topic, STATIC, math.inf),
            )
        }

    def is_published(self) -> bool:
        topics = (each.topic_name for each in self._subscriptions.values())
        return any(map(self._node.count_publishers, topics))

    def update(self) -> None:
        newest = {}
        for lifetime_s, subscription in self._subscriptions.items():
            for _ in range(DEPTH):
                if not (taken := take_message(subscription)):
                    break
                received_s = taken[1]["received_timestamp"] * 1e-9 or time.time()
                for link in taken[0].transforms:
                    child = link.child_frame_id.lstrip("/")
                    newest[child], self._expires_s[child] = link, received_s + lifetime_s
        for child, link in newest.items():
            self.parents[child] = link.header.frame_id.lstrip("/")
            # As static, the newest of each link counts, whatever the senders' clocks say.
            self.buffer.set_transform_static(link, "tf")

    def ancestors(self, frame: str) -> list[str]:
        """The frame, its parent and so on, up to the first link that has expired."""
        chain = [frame]
        while self._expires_s.get(frame, 0) > time.time() and self.parents[frame] not in chain:
            chain.append(frame := self.parents[frame])
        return chain


class Transforms:
    """Reads the robot's own `tf` if anything publishes that, and otherwise `/tf`.

    No executor serves its subscriptions. They are emptied at a lookup, and cost no time otherwise.
    """

    def __init__(self, owner: Any, name: str = "tf"):
        self._node = polled_node(owner, name)
        resolve = owner.resolve_topic_name
        topics = [(resolve(f"{top}tf"), resolve(f"{top}tf_static")) for top in ("", "/")]
        self._trees = [_Tree(self._node, *pair) for pair in dict.fromkeys(topics)]

    def lookup(self, parent: str, child: str) -> tuple[Pose, float] | None:
        """The pose of `child` in `parent`, seen from above, and its tilt in degrees."""
        from tf2_ros import TransformException

        tree, parent, child = self._tree(), parent.lstrip("/"), child.lstrip("/")
        tree.update()
        if not set(tree.ancestors(parent)) & set(tree.ancestors(child)):
            return None
        try:
            found = tree.buffer.lookup_transform_core(parent, child, Time()).transform
        except TransformException:
            return None
        x, y, z, w = (getattr(found.rotation, axis) for axis in "xyzw")
        heading_rad = math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
        tilt_deg = math.degrees(2 * math.atan2(math.hypot(x, y), math.hypot(z, w)))
        return Pose(complex(found.translation.x, found.translation.y), heading_rad), tilt_deg

    def is_below(self, frame: str, ancestor: str) -> bool:
        return ancestor.lstrip("/") in self._tree().ancestors(frame.lstrip("/"))

    def describe(self) -> str:
        """The known frames, as a sentence for a failed lookup's message."""
        tree = self._tree()
        if not (frames := sorted({*tree.parents, *tree.parents.values()})):
            return f"Nothing has come on {' or '.join(each.topic for each in self._trees)}."
        more = ", ..." * (len(frames) > 12)
        return f"{tree.topic} has the frames {', '.join(map(repr, frames[:12]))}{more}."

    def close(self) -> None:
        self._node.destroy_node()

    def _tree(self) -> _Tree:
        return self._trees[0] if self._trees[0].is_published() else self._trees[-1]


class MountFinder:
    """The lidar's mount, from the settings or else from TF, which is read until it is found."""

    def __init__(self, node: Any, base: Base):
        self._node, self._base = node, base
        self._given = Mount.of(base)
        self._found: dict[str, Mount] = {}
        self._transforms: Transforms | None = None
        self.problem: str | None = None
        """Why the last call of `of` found no mount."""

    def of(self, scan_frame: str) -> Mount | None:
        """Call it with each scan's frame. It never waits, and remembers what it has found."""
        if mount := self._given or self._found.get(scan_frame):
            return mount
        try:
            self._found[scan_frame] = mount = self._look_up(scan_frame.lstrip("/"))
        except UserError as error:
            self.problem = f"The lidar's mount is unknown: {error}"
            return None
        self.problem = None
        self.close()
        return mount

    def close(self) -> None:
        if self._transforms:
            self._transforms.close()
        self._transforms = None

    def _look_up(self, scan_frame: str) -> Mount:
        base, by_hand = self._base, "base.scan_pose to the lidar's [x, y, yaw in degrees]"
        if scan_frame == base.frame.lstrip("/"):
            return Mount(self_m=base.scan_self_m)
        if not installed():
            raise UserError(f"tf2_ros is not installed. Install it, or set {by_hand}.")
        tf = self._transforms = self._transforms or Transforms(self._node, "mount")
        # Robots that share /tf put their name before each frame.
        prefixed = f"{scan_frame.rpartition('/')[0]}/{base.frame}"
        found = tf.lookup(base.frame, scan_frame) or tf.lookup(prefixed, scan_frame)
        if not found:
            raise UserError(
                f"TF has no transform from {base.frame!r} to the scan's frame {scan_frame!r}. "
                f"{tf.describe()} Start robot_state_publisher, correct base.frame, or set "
                f"{by_hand}."
            )
        (point, yaw_rad), tilt_deg = found
        if MAX_TILT_DEG < tilt_deg < 180 - MAX_TILT_DEG:
            raise UserError(
                f"TF has {scan_frame!r} tilted by {tilt_deg:.0f} degrees, but the lidar must be "
                "level, either way up. Correct the robot's description, or use another scan_topic."
            )
        return Mount(point.real, point.imag, yaw_rad, tilt_deg > 90, base.scan_self_m)
