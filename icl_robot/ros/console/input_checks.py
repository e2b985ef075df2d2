"""Reads a policy's inputs as its agent would, and runs the policy on them. It moves nothing."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import rclpy
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Float64

from icl_robot.errors import UserError
from icl_robot.policy.file import Policy
from icl_robot.ros.console.client_node import ClientNode
from icl_robot.ros.definitions import type_name
from icl_robot.ros.motion import RECENT
from icl_robot.ros.nodes.sensor_subscriptions import SensorSubscriptions, goal_topic_problem
from icl_robot.ros.transforms import MountFinder
from icl_robot.runtime.geometry import wrap
from icl_robot.runtime.protocol import NEVER
from icl_robot.runtime.sensor.agent import SensorAgent, Time
from icl_robot.runtime.sensor.controller import SensorController
from icl_robot.runtime.sensor.inputs import Input
from icl_robot.sensing.scan import Mount
from icl_robot.settings.robots import Base
from icl_robot.settings.sensor_agent import SensorAgentSettings

SAMPLE_S = 0.02
SAME_MOUNT_M, SAME_MOUNT_DEG = 0.02, 2.0


@contextmanager
def robot_node(client: ClientNode, robot_ns: str) -> Iterator[Any]:
    """A node in a robot's namespace. It is spun whenever the client waits."""
    own = client.node
    node = rclpy.create_node(
        own.get_name(), namespace=robot_ns, context=own.context, start_parameter_services=False
    )
    own.executor.add_node(node)
    try:
        yield node
    finally:
        own.executor.remove_node(node)
        node.destroy_node()


class MountCheck:
    """Finds the lidar's mount as the robot would, and compares `scan_pose` with TF."""

    def __init__(self, node: Any, base: Base):
        self._base, self._given, self._topic = (
            base,
            Mount.of(base),
            node.resolve_topic_name(base.scan_topic),
        )
        self._finder = MountFinder(node, base.model_copy(update={"scan_pose": None}))
        self._found: Mount | None = None
        self._frame = ""
        node.create_subscription(LaserScan, self._topic, self._on_scan, RECENT)

    def figures(self) -> list[dict[str, Any]]:
        if not (mount := self._given or self._found):
            return []
        source = "scan_pose" if self._given else f"the frame {self._frame!r}"
        place = {"scan_pose": _scan_pose(mount), "upside_down": mount.upside_down}
        return [{"topic": self._topic, **place, "source": source}]

    def findings(self) -> list[str]:
        given, found = self._given, self._found
        if given is None:
            return [f"{self._topic}: {self._finder.problem}"] if self._finder.problem else []
        if found is None or self._frame.lstrip("/") == self._base.frame.lstrip("/"):
            return []
        turned_deg = abs(math.degrees(wrap(given.yaw_rad - found.yaw_rad)))
        near = abs(given.origin - found.origin) <= SAME_MOUNT_M and turned_deg <= SAME_MOUNT_DEG
        if near and given.upside_down == found.upside_down:
            return []
        ours, theirs = (f"{_scan_pose(m)}{', upside down' * m.upside_down}" for m in (given, found))
        return [
            f"{self._topic}: base.scan_pose puts the lidar at {ours}, but TF has it at {theirs}. "
            "The policy and the watchdog go by scan_pose. Correct it, or remove it to go by TF."
        ]

    def close(self) -> None:
        self._finder.close()

    def _on_scan(self, message: LaserScan) -> None:
        self._frame = message.header.frame_id
        self._found = self._finder.of(self._frame)


class InputCheck:
    def __init__(self, node: Any, settings: SensorAgentSettings):
        self._node, base = node, settings.wired
        self._goal_topic = settings.goal_topic
        policy = Policy.load(settings.policy, settings.providers)
        # The sensors may be a simulator's, whose stamps need not keep pace with our clock.
        self._agent = SensorAgent(SensorController(policy, base=base), settings, real_time=False)
        self._sensors = SensorSubscriptions(node, self._agent, base, _now, lambda *_: None)
        self._oldest_s = dict.fromkeys(self._agent.inputs.all, 0.0)
        self._first_s: dict[Input, tuple[float, int]] = {}
        self._tries, self._refusals = 0, Counter[str]()
        self._tried_s = self._sampled_s = NEVER
        node.create_timer(SAMPLE_S, self._sample)

    def figures(self) -> list[dict[str, Any]]:
        """For each input that has been heard twice."""
        return [
            {
                "topic": each.topic,
                "rate_hz": (each.count - count) / (each.heard_s - first_s),
                "oldest_s": self._oldest_s[each],
                "max_age_s": each.max_age_s,
            }
            for each, (first_s, count) in self._first_s.items()
            if each.heard_s > first_s and each.name != "velocity"
        ]

    def findings(self) -> list[str]:
        node, now = self._node, self._sampled_s
        types = {each.topic: each.message_type for each in self._sensors.listed(self._agent.inputs)}
        # The checks of the base itself report on its pose and its scan.
        shared = self._agent.sensors.pose.topic, self._agent.sensors.scan.topic
        own = [each for each in self._oldest_s if each.topic not in shared]
        found = [text for each in own for text in self._check(each, types[each.topic], now)]
        found += self._sensors.missing_types.values()
        # One scan that is all invalid costs one decision, and is not a fault.
        found += [
            f"The policy cannot decide on the live inputs of {node.get_namespace()}. {text}"
            for text, count in self._refusals.items()
            if count > min(1, self._tries - 1)
        ]
        if self._agent.description.needs_goal:
            goals = node.resolve_topic_name(self._goal_topic)
            found += filter(None, [goal_topic_problem(node, goals)])
            found += self._mismatch(goals, type_name(PoseStamped))
        return found + self._mismatch(node.resolve_topic_name("reward"), type_name(Float64))

    def close(self) -> None:
        self._sensors.close()

    def _sample(self) -> None:
        agent = self._agent
        self._sampled_s = now = time.monotonic()
        for each, oldest_s in self._oldest_s.items():
            if each.taken_s > NEVER:
                self._first_s.setdefault(each, (each.heard_s, each.count))
                self._oldest_s[each] = max(oldest_s, now - each.taken_s)
        unmounted = agent.description.needs_scan and agent.sensors.mount is None
        if now - self._tried_s > 0.25 and not (agent.inputs.stale(now) or unmounted):
            self._tried_s, self._tries = now, self._tries + 1
            try:
                refusal = agent.policies[0].try_out(now)
            except UserError as error:
                refusal = str(error)
            self._refusals.update(filter(None, [refusal]))

    def _check(self, each: Input, kind: str, now: float) -> Iterator[str]:
        if mismatch := self._mismatch(each.topic, kind):
            yield from mismatch
        elif each.heard_s == NEVER:
            rare = each.max_age_s > 2 and self._node.count_publishers(each.topic)
            if not rare:
                hint = self._hint(each, kind)
                yield f"The policy reads {each.topic}, where nothing arrives. {hint}"
        elif each.stream.whole_seconds and each.max_age_s < 1:
            yield f"{each.topic} is stamped in whole seconds. Have its driver fill in the rest."
        elif problem := each.problem(now):
            yield problem
        elif self._oldest_s[each] > each.max_age_s:
            further = each in self._agent.inputs.topics.values()
            limit = "max_age_s in the description" if further else "base.timeout_s"
            yield (
                f"{each.topic} has gaps of {self._oldest_s[each]:.2f} s, and past "
                f"{each.max_age_s:g} s the policy commands nothing. Publish it more often, or "
                f"raise {limit}."
            )

    def _mismatch(self, topic: str, kind: str) -> list[str]:
        sent = {each.topic_type for each in self._node.get_publishers_info_by_topic(topic)}
        return [
            f"Type mismatch on {topic}: it is sent as {other}, but the agent takes {kind}."
            for other in sorted(sent - {kind})
            if kind
        ]

    def _hint(self, each: Input, kind: str) -> str:
        ending = "/" + each.topic.rpartition("/")[2]
        alike = sorted(
            name
            for name, types in self._node.get_topic_names_and_types()
            if (kind in types or name.endswith(ending))
            and name != each.topic
            and self._node.count_publishers(name)
        )
        return f"Start its source. Topics like it: {', '.join(alike) or 'none'}."


def _now() -> Time:
    return Time(now := time.monotonic(), now)


def _scan_pose(mount: Mount) -> list[float]:
    return [round(each, 3) + 0 for each in (mount.x_m, mount.y_m, math.degrees(mount.yaw_rad))]
