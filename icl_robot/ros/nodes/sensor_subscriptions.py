"""Subscribes to what a policy reads, and hands it to the agent."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry as OdometryMessage
from rclpy.clock import Clock, ClockType
from sensor_msgs.msg import LaserScan
from std_srvs.srv import Empty

from icl_robot.errors import UserError
from icl_robot.ros import cdr, motion
from icl_robot.ros.base_node import SILENCE_S
from icl_robot.ros.definitions import message_class, type_name
from icl_robot.ros.motion import RECENT
from icl_robot.ros.transforms import MountFinder
from icl_robot.runtime.sensor.agent import SensorAgent, Time
from icl_robot.runtime.sensor.inputs import Inputs, TopicInput
from icl_robot.runtime.sensor.protocol import InputInfo
from icl_robot.sensing.readings import Odometry
from icl_robot.sensing.scan import Scan
from icl_robot.settings.robots import Base

RVIZ_GOALS = "/goal_pose"
DISCOVERY_S = 0.5


class SensorSubscriptions:
    """`serve` is called after each pose and scan, and told whether it is time to decide."""

    def __init__(
        self,
        node: Any,
        agent: SensorAgent,
        base: Base,
        now: Callable[[], Time],
        serve: Callable[[SensorAgent, Time, bool], None],
    ):
        self._node, self._agent, self._now, self._serve = node, agent, now, serve
        self._started_s = time.monotonic()
        self._base, self._subscriptions = base, dict[str, Any]()
        self._further: dict[str, list[TopicInput]] = {}
        self.missing_types: dict[str, str] = {}
        self._pose_gives_velocity = False
        self._mounts = MountFinder(node, base)
        self._amcl: Any = None
        self._asked: Any = None
        sensors = agent.sensors
        for each in (sensors.pose, sensors.scan, sensors.velocity):
            each.topic = node.resolve_topic_name(each.topic)
        self._subscribe("pose", motion.pose_type(base), self._on_pose, motion.pose_reader(base))
        if base.lidar:
            self._subscribe("scan", LaserScan, self._on_scan, cdr.read_scan)
        if base.pose == "amcl":
            self._subscriptions["fix"] = fixes = node.create_subscription(
                PoseWithCovarianceStamped, base.amcl_topic, self._on_fix, RECENT
            )
            space = fixes.topic_name.rpartition("/")[0]
            self._amcl = node.create_client(Empty, f"{space}/request_nomotion_update")
        self._timer = node.create_timer(
            DISCOVERY_S, self._discover, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )
        self.update()

    def update(self) -> None:
        """Follow a change in the agent's policies."""
        policies, before, self._further = self._agent.policies, self._further, {}
        for each in (each for policy in policies for each in policy.inputs.topics.values()):
            each.topic = self._node.resolve_topic_name(each.topic)
            self._further.setdefault(each.topic, []).append(each)
        for topic in before.keys() - self._further.keys():
            self.missing_types.pop(topic, None)
            if topic in self._subscriptions:
                self._node.destroy_subscription(self._subscriptions.pop(topic))
        if any(policy.description.needs_velocity for policy in policies):
            self._pose_gives_velocity = self._base.pose != "mocap"
            if not (self._pose_gives_velocity or "velocity" in self._subscriptions):
                self._subscribe("velocity", OdometryMessage, self._on_odometry, cdr.read_odometry)
        self._discover()

    def listed(self, inputs: Inputs) -> tuple[InputInfo, ...]:
        """A topic whose type is not known yet has an empty one."""
        types = {each.topic_name: type_name(each.msg_type) for each in self._subscriptions.values()}
        return tuple(
            InputInfo(name=name, topic=each.topic, message_type=types.get(each.topic, ""))
            for name, each in inputs.listed()
        )

    def problems(self) -> list[str]:
        agent, now, found = self._agent, time.monotonic(), []
        if now - self._started_s > SILENCE_S:
            found = list(self.missing_types.values())
            if agent.description.needs_scan and self._mounts.problem:
                found.append(self._mounts.problem)
            found += [text for each in agent.inputs.all if (text := each.problem(now))]
        if agent.waiting and not found:
            found.append(agent.waiting)
        return [f"The policy cannot decide. {text}" for text in dict.fromkeys(found)]

    def close(self) -> None:
        for subscription in self._subscriptions.values():
            self._node.destroy_subscription(subscription)
        if self._amcl:
            self._node.destroy_client(self._amcl)
        self._node.destroy_timer(self._timer)
        self._mounts.close()

    def _subscribe(self, sensor: str, kind: Any, take: Any, read: Callable[[bytes], Any]) -> None:
        def on_bytes(data: bytes) -> None:
            try:
                content = read(data)
            except UserError:
                return  # the input goes stale if that lasts
            take(content)

        topic = getattr(self._agent.sensors, sensor).topic
        subscription = self._node.create_subscription(kind, topic, on_bytes, RECENT, raw=True)
        self._subscriptions[sensor] = subscription

    def _discover(self) -> None:
        """Subscribe to further topics once their types are known, and get a pose out of AMCL."""
        node, agent = self._node, self._agent
        for topic in self._further.keys() - self._subscriptions.keys() - self.missing_types.keys():
            declared = [term.type for term in self._further[topic][0].terms if term.type]
            sent = [each.topic_type for each in node.get_publishers_info_by_topic(topic)]
            for kind in (declared + sent)[:1]:
                try:
                    self._subscriptions[topic] = node.create_subscription(
                        message_class(kind), topic, partial(self._on_topic, topic), RECENT
                    )
                except UserError as error:
                    self.missing_types[topic] = f"{topic} cannot be read. {error}"
                except RuntimeError:  # this node has the topic already, with another type
                    self.missing_types[topic] = f"{topic} is not of the type {kind}."
        if self._amcl and agent.wants_fix and self._amcl.service_is_ready():
            if self._asked:
                self._amcl.remove_pending_request(self._asked)
            self._asked = self._amcl.call_async(Empty.Request())

    def _on_scan(self, scan: Scan) -> None:
        now = self._now()
        decide = self._agent.on_scan(scan, self._mounts.of(scan.frame), now)
        self._serve(self._agent, now, decide)

    def _on_pose(self, stamped: cdr.Stamped) -> None:
        now = self._now()
        if self._pose_gives_velocity:
            self._on_odometry(stamped)
        self._agent.on_pose(motion.reading_of(*stamped[:3]), now)
        self._serve(self._agent, now, False)

    def _on_odometry(self, stamped: cdr.Stamped) -> None:
        stamp_s, _, _, (linear, lateral, _, _, _, angular) = stamped
        point, heading_rad = motion.reading_of(*stamped[:3]).pose
        odometry = Odometry(
            stamp_s, (point.real, point.imag, heading_rad), (linear, lateral, angular)
        )
        self._agent.sensors.on_odometry(odometry, time.monotonic())

    def _on_fix(self, message: PoseWithCovarianceStamped) -> None:
        self._agent.frames.on_fix(motion.to_fix(message))

    def _on_topic(self, topic: str, message: Any) -> None:
        for each in self._further.get(topic, ()):
            each.on_message(message, time.monotonic())


def goal_topic_problem(node: Any, topic: str) -> str | None:
    """Whether goals are being sent to RViz's usual topic, where nothing takes them."""
    if topic == RVIZ_GOALS or node.count_publishers(topic) or node.count_subscribers(RVIZ_GOALS):
        return None
    senders = [each.node_name for each in node.get_publishers_info_by_topic(RVIZ_GOALS)]
    if not senders:
        return None
    return (
        f"{senders[0]} sends goals to {RVIZ_GOALS}, but the robot takes them from {topic}. In "
        f"RViz, set the Topic of 2D Goal Pose under Panels > Tool Properties to {topic}. Or, for "
        f"one robot only, put `goal_topic: {RVIZ_GOALS}` beside its policy in the scenario."
    )
