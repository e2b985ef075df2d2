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
from icl_robot.ros.definitions import message_class, type_name
from icl_robot.ros.motion import RECENT
from icl_robot.ros.shell import SILENCE_S
from icl_robot.ros.transforms import MountFinder
from icl_robot.runtime.sensor_agent.agent import SensorAgent, Time
from icl_robot.runtime.sensor_agent.inputs import Input, TopicInput
from icl_robot.runtime.sensor_agent.protocol import Input as ListedInput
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
        self._subscriptions: list[Any] = []
        self._types: dict[Input, str] = {}
        self._missing_types: dict[Input, str] = {}
        self._mounts = MountFinder(node, base)
        self._amcl: Any = None
        self._asked: Any = None
        inputs, description = agent.inputs, agent.description
        for each in inputs.all:
            each.topic = node.resolve_topic_name(each.topic)
        declared = {
            each: message_class(kind)
            for each in inputs.topics.values()
            if (kind := next((term.type for term in each.terms if term.type), None))
        }
        for further, kind in declared.items():
            self._subscribe(further, kind, partial(self._on_topic, further))
        self._subscribe(
            inputs.pose, motion.pose_type(base), self._on_pose, motion.pose_reader(base)
        )
        if description.needs_scan:
            self._subscribe(inputs.scan, LaserScan, self._on_scan, cdr.read_scan)
        self._pose_has_velocity = description.needs_velocity and base.pose != "mocap"
        if self._pose_has_velocity:
            self._types[inputs.velocity] = self._types[inputs.pose]
        elif description.needs_velocity:
            self._subscribe(inputs.velocity, OdometryMessage, self._on_odometry, cdr.read_odometry)
        if description.needs_goal and base.pose == "amcl":
            fixes = node.create_subscription(
                PoseWithCovarianceStamped, base.amcl_topic, self._on_fix, RECENT
            )
            self._subscriptions.append(fixes)
            space = fixes.topic_name.rpartition("/")[0]
            self._amcl = node.create_client(Empty, f"{space}/request_nomotion_update")
        self._timer = node.create_timer(
            DISCOVERY_S, self._discover, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )

    def listed(self) -> tuple[ListedInput, ...]:
        """A topic whose type is not known yet has an empty one."""
        return tuple(
            ListedInput(name=name, topic=each.topic, message_type=self._types.get(each, ""))
            for name, each in self._agent.inputs.listed()
        )

    def set_up_problems(self) -> list[str]:
        """What keeps an input from being read however many messages come."""
        return [*self._missing_types.values(), *filter(None, [self._mounts.problem])]

    def problems(self) -> list[str]:
        agent, now, found = self._agent, time.monotonic(), []
        if now - self._started_s > SILENCE_S:
            found = self.set_up_problems()
            found += [text for each in agent.inputs.all if (text := each.problem(now))]
        if agent.waiting and not found:
            found.append(agent.waiting)
        return [f"The policy cannot decide. {text}" for text in dict.fromkeys(found)]

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)
        if self._amcl:
            self._node.destroy_client(self._amcl)
        self._node.destroy_timer(self._timer)
        self._mounts.close()

    def _subscribe(
        self, to: Input, kind: Any, take: Callable[[Any], None], read: Any = None
    ) -> None:
        """With `read`, `take` gets what that makes of the message's bytes."""

        def on_bytes(data: bytes) -> None:
            try:
                content = read(data)
            except UserError:
                return  # the input goes stale if that lasts
            take(content)

        callback, raw = (on_bytes, True) if read else (take, False)
        subscription = self._node.create_subscription(kind, to.topic, callback, RECENT, raw=raw)
        self._subscriptions.append(subscription)
        self._types[to] = type_name(kind)

    def _discover(self) -> None:
        """Take each further topic's type from its publisher, and get a pose out of AMCL."""
        for each in self._agent.inputs.topics.values():
            if each not in self._types and each not in self._missing_types:
                for publisher in self._node.get_publishers_info_by_topic(each.topic)[:1]:
                    try:
                        kind = message_class(publisher.topic_type)
                    except UserError as error:
                        self._missing_types[each] = f"{each.topic} cannot be read. {error}"
                    else:
                        self._subscribe(each, kind, partial(self._on_topic, each))
        # At rest it publishes nothing unless it is asked to.
        if self._amcl and not self._agent.frames.correction and self._amcl.service_is_ready():
            if self._asked:
                self._amcl.remove_pending_request(self._asked)
            self._asked = self._amcl.call_async(Empty.Request())

    def _on_scan(self, scan: Scan) -> None:
        now = self._now()
        decide = self._agent.on_scan(scan, self._mounts.of(scan.frame), now)
        self._serve(self._agent, now, decide)

    def _on_pose(self, stamped: cdr.Stamped) -> None:
        now = self._now()
        if self._pose_has_velocity:
            self._on_odometry(stamped)
        self._agent.on_pose(motion.reading_of(*stamped[:3]), now)
        self._serve(self._agent, now, False)

    def _on_odometry(self, stamped: cdr.Stamped) -> None:
        stamp_s, _, _, (linear, lateral, _, _, _, angular) = stamped
        point, heading_rad = motion.reading_of(*stamped[:3]).pose
        odometry = Odometry(
            stamp_s, (point.real, point.imag, heading_rad), (linear, lateral, angular)
        )
        self._agent.inputs.on_odometry(odometry, time.monotonic())

    def _on_fix(self, message: PoseWithCovarianceStamped) -> None:
        self._agent.frames.on_fix(motion.to_reading(message))

    def _on_topic(self, to: TopicInput, message: Any) -> None:
        to.on_message(message, time.monotonic())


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
