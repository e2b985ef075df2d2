"""Named, stamped values for `ros2 topic echo`, built only while somebody subscribes."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from icl_robot.ros import messages


class Readable:
    """A DiagnosticArray topic that no node depends on. Use it as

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
        self._publisher.publish(messages.diagnostics(self._clock.now(), statuses))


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
