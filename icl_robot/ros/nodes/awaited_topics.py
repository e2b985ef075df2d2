"""The topics that a recorder subscribes to only once they have a publisher.

That keeps unused topics out of `ros2 topic list`, and tells the recorder their types and their QoS.
"""

import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from rclpy.qos import DurabilityPolicy, ReliabilityPolicy

from icl_robot.errors import UserError
from icl_robot.recording.bag import topics
from icl_robot.ros.nodes.raw_subscriptions import DEPTH, RawSubscriptions
from icl_robot.runtime.sensor.protocol import INFO, AgentInfo
from icl_robot.settings.recorder import RecorderSettings

OVERDUE_S = 10.0
NAMED_DEPTH = 200
"""A topic that the user names may carry images."""


class Wanted(NamedTuple):
    message_type: str | None = None
    """None for whichever its publisher has."""
    named: bool = False
    """Whether the user asked for it. Others are read best effort, so that no sensor is blocked."""


class AwaitedTopics:
    def __init__(self, node: Any, subscriptions: RawSubscriptions, settings: RecorderSettings):
        self._node, self._subscriptions, self._started_s = (node, subscriptions, time.monotonic())
        self._failures: list[str] = []
        wanted = {f"/{name}": Wanted() for name in topics.TF}
        for robot in settings.robots:
            subscriptions.add(f"{robot}/{INFO}", topics.TEXT, latched=True)
            known = topics.OF_BASE | dict.fromkeys(topics.TF)
            wanted |= {f"{robot}/{name}": Wanted(kind) for name, kind in known.items()}
            for name in settings.topics:
                wanted[name if name.startswith("/") else f"{robot}/{name}"] = Wanted(named=True)
        self._wanted = {node.resolve_topic_name(name): each for name, each in wanted.items()}

    def add_agent(self, robot_ns: str, info: AgentInfo) -> None:
        """An agent that follows its sensors has said what it reads. `robot_ns` ends in a slash."""
        for name, kind in topics.OF_SENSOR_AGENT.items():
            self._subscriptions.add(robot_ns + name, kind)
        for each in info.inputs + info.shadow_inputs:
            self._wanted.setdefault(each.topic, Wanted(each.message_type or None))
        self.check()

    def add_outputs(self, robot_ns: str, names: Iterable[str]) -> None:
        """Record the extra outputs of a policy that the robot was swapped to."""
        for name in names:
            self._subscriptions.add(f"{robot_ns}outputs/{name}", topics.ARRAY)

    @property
    def starting(self) -> bool:
        """Whether publishers are still being discovered, and robots may be about to decide."""
        return time.monotonic() - self._started_s < OVERDUE_S

    def check(self) -> None:
        for name in [name for name in self._wanted if self._node.count_publishers(name)]:
            kind, named = self._wanted[name]
            publishers = self._node.get_publishers_info_by_topic(name)
            if not (fitting := [each for each in publishers if kind in (None, each.topic_type)]):
                continue
            del self._wanted[name]
            offers = [each.qos_profile for each in fitting]
            reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
            latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers)
            try:
                self._subscriptions.add(
                    name,
                    fitting[0].topic_type,
                    latched,
                    reliable=reliable and (named or latched),
                    depth=NAMED_DEPTH if named else DEPTH,
                )
            except UserError as error:
                self._failures.append(f"{name} is not being recorded. {error}")

    def problems(self) -> list[str]:
        missing = [name for name, each in self._wanted.items() if each.named]
        if missing and not self.starting:
            names = ", ".join(missing)
            return [*self._failures, f"Nothing publishes {names}, which you asked to record."]
        return self._failures
