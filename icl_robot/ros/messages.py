"""Converts between the protocol and ROS messages.

rclpy silently corrupts a field of the wrong type, so every value is cast here.
"""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, Protocol, TypeVar

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Float64MultiArray, String

from icl_robot.ros.cdr import write_array
from icl_robot.runtime.codec import Numbers
from icl_robot.runtime.protocol import EstimatorUpdate
from icl_robot.settings.base import Settings, parse_json

STREAM = QoSProfile(depth=1000)
"""Reliable, and deep enough for a follower to fall some episodes behind and lose nothing."""
PROMPT = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
"""For messages that the protocol resends. A reliable reader stalls for seconds on a lost packet."""
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)

S = TypeVar("S", bound=Settings)


class Packable(Protocol):
    def pack(self) -> tuple[Numbers, int]: ...


class ArrayPublisher:
    """Publishes protocol messages, each as a Float64MultiArray."""

    def __init__(self, node: Any, topic: str, qos: QoSProfile = STREAM):
        self.publisher = node.create_publisher(Float64MultiArray, topic, qos)

    def send(self, content: Packable) -> None:
        self.publisher.publish(write_array(*content.pack()))


def contents(message: Float64MultiArray) -> tuple[Numbers, int]:
    """The arguments of `unpack`."""
    return message.data, message.layout.data_offset


def to_text(content: Settings) -> String:
    return String(data=content.model_dump_json())


def from_text(kind: type[S], message: String) -> S:
    return parse_json(kind, message.data, f"a {kind.__name__} message")


def status(
    name: str, figures: Mapping[str, object], problems: Sequence[str] = ()
) -> DiagnosticStatus:
    return DiagnosticStatus(
        level=DiagnosticStatus.WARN if problems else DiagnosticStatus.OK,
        name=name,
        message=" ".join(problems) or "OK",
        values=[KeyValue(key=key, value=str(value)) for key, value in figures.items()],
    )


def diagnostics(time: Any, statuses: list[DiagnosticStatus]) -> DiagnosticArray:
    message = DiagnosticArray(status=statuses)
    message.header.stamp = time.to_msg()
    return message


def from_estimator_update(time: Any, update: EstimatorUpdate) -> DiagnosticArray:
    return diagnostics(time, [status(name, figures) for name, figures in update.pack()])


class StatePublisher:
    """Human-readable state for `ros2 topic echo`, which no node depends on. Use it as

        if self._state.wanted:
            self._state.publish({"robot_0": {"armed": True, "reason": Reason.NONE}})

    so that it costs one attribute read while nobody listens.
    """

    wanted = False
    """Whether the topic has a subscriber. The node checks once a second."""

    def __init__(self, node: Any, topic: str):
        self._clock = node.get_clock()
        self._publisher = node.create_publisher(DiagnosticArray, topic, 10)

    def check_for_subscribers(self) -> None:
        self.wanted = self._publisher.get_subscription_count() > 0

    def publish(self, groups: Mapping[str, Mapping[str, object]], summary: str = "") -> None:
        """One status for each group of values. The summary is the first one's message."""
        statuses = [
            DiagnosticStatus(
                name=name,
                message="" if index else summary,
                values=[KeyValue(key=key, value=as_text(value)) for key, value in values.items()],
            )
            for index, (name, values) in enumerate(groups.items())
        ]
        self._publisher.publish(diagnostics(self._clock.now(), statuses))


def as_text(value: object) -> str:
    """Enums by name, fractions to four significant digits, and sequences in brackets."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_text, value))}]"
    return str(value)
