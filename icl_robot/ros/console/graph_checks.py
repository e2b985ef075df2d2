"""Checks for faults in the live ROS graph. It publishes nothing."""

import time
from collections.abc import Iterator
from itertools import pairwise, product
from operator import itemgetter
from statistics import median, mode
from typing import Any

import rclpy  # noqa: F401  (first, so that a missing ROS is named as such)
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import QoSCompatibility, QoSProfile, ReliabilityPolicy, qos_check_compatible
from sensor_msgs.msg import LaserScan

from icl_robot.ros import motion
from icl_robot.ros.base_node import SILENCE_S
from icl_robot.ros.console.client_node import DISCOVERY_S, ClientNode
from icl_robot.ros.console.operating import ROBOT_NODES
from icl_robot.runtime.watchdog.checks.lidar import LidarCheck
from icl_robot.runtime.watchdog.locator import Locator, Reading
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.sensing.scan import Mount, Scan
from icl_robot.settings.robots import WatchdogSettings

SOLE_PUBLISHER = {
    "action": "agent",
    motion.COMMAND: "drive or agent",
    motion.REPORT: "watchdog",
    "floor/heartbeat": "floor",
}
LISTEN_S = max(DISCOVERY_S, SILENCE_S + 1.5)
"""Long enough for a node that has only just started to report a silent input."""
ANY = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
TWISTS = {"geometry_msgs/msg/Twist": "false", "geometry_msgs/msg/TwistStamped": "true"}


def _name(endpoint: Any) -> str:
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


def _names(endpoints: list[Any]) -> str:
    return ", ".join(sorted(map(_name, endpoints)))


class GraphCheck:
    def __init__(self, client: ClientNode, watchdogs: dict[str, WatchdogSettings]):
        """`watchdogs` are the robots that should be there, by namespace, running or not."""
        self._node, self._watchdogs = client.node, watchdogs
        self._scope = self._node.get_namespace().rstrip("/") + "/"
        self._said: dict[str, str] = {}
        self._poses: dict[str, list[tuple[Reading, float]]] = {}
        self._scans: dict[str, list[tuple[Scan, float]]] = {}
        self._watched: set[str] = set()
        client.wait(self._subscribe, LISTEN_S)

    def nodes(self) -> list[str]:
        """The running nodes of icl_robot."""
        found = self._node.get_node_names_and_namespaces()
        names = (f"{space.rstrip('/')}/{name}" for name, space in found if name in ROBOT_NODES)
        return sorted(name for name in names if name.startswith(self._scope))

    def findings(self) -> list[str]:
        found = [text for topic in self._topics() for text in self._check_topic(topic)]
        for robot_ns, watchdog in self._watchdogs.items():
            found += self._check_base(robot_ns, watchdog)
        found += [f"{name} says: {text}" for name, text in sorted(self._said.items()) if text]
        found += [
            f"{name} is in the graph but publishes no diagnostics: it is suspended, or died in "
            "the last 20 s. Restart it."
            for name in self.nodes()
            if name not in self._said
        ]
        return list(dict.fromkeys(found))

    def _topics(self) -> dict[str, list[str]]:
        return dict(self._node.get_topic_names_and_types())

    def _subscribe(self) -> None:
        for topic, types in self._topics().items():
            if types == ["diagnostic_msgs/msg/DiagnosticArray"] and topic not in self._watched:
                self._watched.add(topic)
                self._node.create_subscription(DiagnosticArray, topic, self._on_diagnostics, ANY)
        for robot_ns, watchdog in self._watchdogs.items():
            base = watchdog.base
            self._collect(
                self._poses, robot_ns, base.topics[0], motion.pose_type(base), motion.to_reading
            )
            if base.lidar:
                self._collect(self._scans, robot_ns, base.scan_topic, LaserScan, Scan.from_message)

    def _collect(
        self, into: dict[str, Any], robot_ns: str, topic: str, kind: Any, read: Any
    ) -> None:
        """Keep each message of a robot's topic with its time of arrival, once the topic exists."""
        topic = _resolve(robot_ns, topic)
        if robot_ns not in into and self._topics().get(topic) == [_type_name(kind)]:
            heard = into[robot_ns] = []
            self._node.create_subscription(
                kind, topic, lambda message: heard.append((read(message), time.monotonic())), ANY
            )

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if (
                status.name.startswith(self._scope)
                and status.name.rpartition("/")[2] in ROBOT_NODES
            ):
                self._said[status.name] = "" if status.level == status.OK else status.message

    def _ends(self, topic: str) -> tuple[list[Any], list[Any]]:
        node = self._node
        readers = node.get_subscriptions_info_by_topic(topic)
        readers = [each for each in readers if each.node_name != node.get_name()]
        return node.get_publishers_info_by_topic(topic), readers

    def _is_ours(self, endpoint: Any) -> bool:
        return endpoint.node_name in ROBOT_NODES and _name(endpoint).startswith(self._scope)

    def _check_topic(self, topic: str) -> Iterator[str]:
        writers, readers = self._ends(topic)
        if not any(map(self._is_ours, writers + readers)):
            return
        for writer, reader in product(writers, readers):
            involved = self._is_ours(writer) or self._is_ours(reader)
            if involved and writer.topic_type != reader.topic_type:
                yield _mismatch(topic, writer.topic_type, _name(reader), reader.topic_type)
        for writer, name in product(writers, sorted(set(map(_name, readers)))):
            own = [reader for reader in readers if _name(reader) == name]
            verdicts = [qos_check_compatible(writer.qos_profile, r.qos_profile) for r in own]
            involved = self._is_ours(writer) or self._is_ours(own[0])
            if involved and all(verdict == QoSCompatibility.ERROR for verdict, _ in verdicts):
                why = verdicts[0][1].removeprefix("ERROR: ").split(";")[0]
                yield (
                    f"QoS mismatch on {topic}: {name} cannot hear {_name(writer)} ({why}). Change "
                    f"that QoS setting of {_name(writer) if self._is_ours(own[0]) else name}."
                )
        for ending, kind in SOLE_PUBLISHER.items():
            if topic.endswith(f"/{ending}") and len(writers) > 1:
                yield (
                    f"Two controllers: {_names(writers)} all publish {topic}. Stop all but one "
                    f"{kind}, or give each robot a name of its own. A killed node shows for 20 s."
                )
        if any(each.node_name == "watchdog" and each.topic_type in TWISTS for each in writers):
            robot_ns = next(each.node_namespace for each in writers if each.node_name == "watchdog")
            yield from self._check_sole_driver(robot_ns, topic)

    def _check_sole_driver(self, robot_ns: str, topic: str) -> Iterator[str]:
        own = [f"{robot_ns}/{name}" for name in ("watchdog", "drive", "agent", "backstop")]
        if others := [each for each in self._ends(topic)[0] if _name(each) not in own]:
            yield (
                f"Two controllers: {_names(others)} can drive {topic} past the watchdog of "
                f"{robot_ns}. Stop that node, or set cmd_vel_topic to an input of a velocity "
                "multiplexer."
            )

    def _check_base(self, robot_ns: str, watchdog: WatchdogSettings) -> Iterator[str]:
        base = watchdog.base
        topic, kind = _resolve(robot_ns, base.cmd_vel_topic), _type_name(motion.twist_type(base))
        readers = self._ends(topic)[1]
        if not readers:
            yield (
                f"No base listens on {topic}. Start its driver in the namespace {robot_ns}, or set "
                f"cmd_vel_topic.{self._hint(*TWISTS)}"
            )
        for reader in readers:
            if reader.topic_type != kind:
                yield _mismatch(topic, kind, _name(reader), reader.topic_type)
        yield from self._check_sole_driver(robot_ns, topic)
        for fixes in base.topics[1:-1] if watchdog.room else ():
            if not self._ends(topic := _resolve(robot_ns, fixes))[0]:
                yield f"Nothing publishes {topic}. Start AMCL, or set amcl_topic."
        yield from self._check_poses(robot_ns, watchdog)
        if base.lidar:
            yield from self._check_scans(robot_ns, watchdog)

    def _check_poses(self, robot_ns: str, watchdog: WatchdogSettings) -> Iterator[str]:
        base, heard = watchdog.base, self._poses.get(robot_ns, [])
        topic, kind = _resolve(robot_ns, base.topics[0]), _type_name(motion.pose_type(base))
        if wrong := [each for each in self._ends(topic)[0] if each.topic_type != kind]:
            yield _mismatch(topic, wrong[0].topic_type, f"{robot_ns}/watchdog", kind)
            return
        if len(heard) < 2:
            yield (
                f"Nothing is arriving on {topic}. Start its source, or correct the topic in the "
                f"scenario's base.{self._hint(kind)}"
            )
            return
        locator = Locator(base, watchdog.room.frame if watchdog.room else None, real_time=False)
        faults = {locator.track(reading, now) for reading, now in heard} - {Reason.NONE}
        faults |= {Reason.COARSE_STAMPS} if locator.stream.whole_seconds else set()
        yield from (f"{topic}: {fault.text}" for fault in sorted(faults))
        if heard[-1][0].stamp_s <= heard[0][0].stamp_s:
            yield f"The stamps on {topic} do not advance, so no pose counts. Fix its source."
        gap_s = median(later[1] - earlier[1] for earlier, later in pairwise(heard))
        if gap_s > 0.8 * base.timeout_s:
            yield (
                f"{topic} comes only every {gap_s:.2f} s, and timeout_s {base.timeout_s:g} holds "
                "the robot. Publish it more often, or raise timeout_s."
            )

    def _check_scans(self, robot_ns: str, watchdog: WatchdogSettings) -> Iterator[str]:
        """Runs the watchdog's own check over what was heard, and reports its commonest fault."""
        base, scans = watchdog.base, self._scans.get(robot_ns, [])
        topic = _resolve(robot_ns, base.scan_topic)
        if len(scans) < 2:
            hint = self._hint(_type_name(LaserScan))
            yield (
                f"Nothing is arriving on {topic}. Start the lidar's driver, correct scan_topic, or "
                f"say `lidar: false` under base if there is none.{hint}"
            )
            return
        locator = Locator(base, None, real_time=False)
        lidar, faults = LidarCheck(base, locator, real_time=False), []
        lidar.mount = lidar.mount or Mount(self_m=base.scan_self_m)
        heard: list[tuple[Any, float]] = [*self._poses.get(robot_ns, []), *scans]
        for content, now in sorted(heard, key=itemgetter(1)):
            if isinstance(content, Scan):
                faults.append(lidar.fault(now))
                lidar.on_scan(content, now)
            else:
                locator.track(content, now)
        if fault := mode(faults[2:] or faults):
            yield f"{topic}: {fault.text}"

    def _hint(self, *kinds: str) -> str:
        topics = sorted(name for name, types in self._topics().items() if set(types) & set(kinds))
        topics = [name for name in topics if any(self._ends(name))]  # and not only our own
        return f" Topics of that kind: {', '.join(topics)}." if topics else ""


def _resolve(robot_ns: str, topic: str) -> str:
    return topic if topic.startswith("/") else f"{robot_ns}/{topic}"


def _type_name(kind: Any) -> str:
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"


def _mismatch(topic: str, sent: str, reader: str, taken: str) -> str:
    twists = sent in TWISTS and taken in TWISTS
    fix = f"Set `stamped: {TWISTS[taken]}`" if twists else "Correct `pose` or the topic"
    return (
        f"Type mismatch on {topic}: it is sent as {sent}, but {reader} takes {taken}. {fix} in "
        "the scenario's base."
    )
