"""What all our nodes share: steady timers, dropping malformed messages, and diagnostics."""

import re
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from icl_robot.errors import UserError
from icl_robot.ros import messages
from icl_robot.ros.messages import StatePublisher

SILENCE_S = 3.0
"""An input that has been silent for this long is reported, at the next check a second later."""


class Health(NamedTuple):
    problems: list[str]
    figures: Mapping[str, object]


class BaseNode(Node):
    """A callback converts, calls one plain object, and publishes."""

    done = False
    """Set it to exit."""

    def __init__(self, name: str):
        try:
            super().__init__(name, automatically_declare_parameters_from_overrides=True)
        except ValueError:
            raise UserError(
                f"A parameter of the {name} is an empty list, which has no type in ROS. Leave it "
                "out, or write the string '[]'."
            ) from None
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._started_s = time.monotonic()
        self._logged: set[str] = set()
        self._dropped: dict[str, str] = {}
        self._state_publishers: list[StatePublisher] = []
        self.every(1.0, self._report)

    def every(self, period_s: float, callback: Callable[[], None]) -> Any:
        """A timer on steady time, which `use_sim_time` and the wall clock leave alone."""
        return self.create_timer(period_s, callback, clock=self._steady)

    def listen(
        self, kind: Any, topic: str, take: Callable[[Any], None], qos: Any, raw: bool = False
    ) -> Any:
        """Subscribe. If `take` raises UserError, the message is dropped and the node goes on."""

        def on_message(message: Any) -> None:
            try:
                take(message)
            except UserError as error:
                self.drop(topic, error)

        return self.create_subscription(kind, topic, on_message, qos, raw=raw)

    def state_publisher(self, topic: str) -> StatePublisher:
        """A topic of named values for people to read. See `StatePublisher`."""
        self._state_publishers.append(StatePublisher(self, topic))
        return self._state_publishers[-1]

    def drop(self, topic: str, error: UserError) -> None:
        """Report a dropped message in the next diagnostics."""
        self._dropped[topic] = f"A message on {topic} was dropped: {error}"

    def health(self) -> Health:
        """Polled at 1 Hz. A new problem is logged, and any makes the diagnostics a warning."""
        return Health([], {})

    def close(self) -> None:
        """Called on every exit that can be caught, while the node can still publish."""

    def silent(self, subscription: Any, heard_s: float, remedy: str) -> list[str]:
        """A warning, if the last message at `heard_s` (steady clock) is over SILENCE_S old."""
        if time.monotonic() - max(heard_s, self._started_s) < SILENCE_S:
            return []
        return [f"Nothing is arriving on {subscription.topic_name}. {remedy}"]

    def awaits_clock(self) -> bool:
        """Whether `use_sim_time` is set and no /clock has come yet."""
        clock = self.get_clock()
        return bool(clock.ros_time_is_active and not clock.now().nanoseconds)

    def _report(self) -> None:
        for state_publisher in self._state_publishers:
            state_publisher.check_for_subscribers()
        problems, figures = self.health()
        problems, self._dropped = [*problems, *self._dropped.values()], {}
        if self.awaits_clock():
            problems.append("Waiting for /clock. Publish it, or set use_sim_time to false.")
        current = {_wording(problem): problem for problem in problems}
        for wording, problem in current.items():
            if wording not in self._logged:
                self.get_logger().warning(problem)
        self._logged = set(current)
        status = messages.status(self.get_fully_qualified_name(), figures, problems)
        self._diagnostics.publish(messages.diagnostics(self.get_clock().now(), [status]))


def _wording(problem: str) -> str:
    """A problem is logged again when its words change, but not when only its figures do."""
    return re.sub(r"-?\b\d[\d.,]*", "", problem)
