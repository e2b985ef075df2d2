"""What all our nodes share: typed parameters, steady timers and diagnostics."""

import time
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any, Generic, NamedTuple, TypeVar

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from icl_robot.errors import UserError
from icl_robot.ros import messages
from icl_robot.settings.base import Settings, as_parameters, parse
from icl_robot.settings.yaml_file import parse_yaml

S = TypeVar("S", bound=Settings)
SILENCE_S = 3.0
"""An input that has been silent for this long is reported, at the next check a second later."""


class Health(NamedTuple):
    problems: list[str]
    figures: Mapping[str, object]


class Shell(Node):
    """A callback converts, calls one plain object, and publishes."""

    done = False
    """Set it to exit."""

    def __init__(self, name: str, **options: Any):
        super().__init__(name, automatically_declare_parameters_from_overrides=True, **options)
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._started_s = time.monotonic()
        self._logged: set[str] = set()
        self.every(1.0, self._report)

    def every(self, period_s: float, callback: Callable[[], None]) -> Any:
        """A timer on steady time, which `use_sim_time` and the wall clock leave alone."""
        return self.create_timer(period_s, callback, clock=self._steady)

    def health(self) -> Health:
        """Asked once a second. A new problem is logged, and any makes the diagnostics a warning."""
        return Health([], {})

    def close(self) -> None:
        """Called on every exit that can be caught, while the node can still publish."""

    def silent(self, subscription: Any, heard_s: float, fix: str) -> list[str]:
        """A problem, if nothing has come since `heard_s` on the steady clock for too long."""
        if time.monotonic() - max(heard_s, self._started_s) < SILENCE_S:
            return []
        return [f"Nothing is arriving on {subscription.topic_name}. {fix}"]

    def _report(self) -> None:
        problems, figures = self.health()
        if self.get_parameter("use_sim_time").value and not self.get_clock().now().nanoseconds:
            problems = [*problems, "Waiting for /clock. Publish it, or set use_sim_time to false."]
        # A problem is known by its first words, since the figures after them keep changing.
        current = {problem.partition(":")[0]: problem for problem in problems}
        for start, problem in current.items():
            if start not in self._logged:
                self.get_logger().warning(problem)
        self._logged = set(current)
        status = messages.status(self.get_fully_qualified_name(), figures, problems)
        self._diagnostics.publish(messages.diagnostics(self.get_clock().now(), [status]))


class Parameters(Generic[S]):
    """A node's settings as its ROS parameters.

    Whatever is nested is YAML in a string, and a list may also be a ROS array. `change` is called
    with the settings and the names that a `ros2 param set` would change, and refuses by raising
    UserError. Without it they are all read-only.
    """

    def __init__(
        self, node: Node, kind: type[S], change: Callable[[S, set[str]], None] | None = None
    ):
        self._node, self._kind, self._change = node, kind, change
        self._given = {}
        for name, parameter in node.get_parameters_by_prefix("").items():
            group = name.partition(".")[0]
            if group in kind.model_fields:
                self._given[name] = parameter.value
                node.undeclare_parameter(name)
            elif near := get_close_matches(name, kind.model_fields, n=1, cutoff=0.8):
                # Other names are let be: a params file may be meant for several kinds of node.
                raise UserError(
                    f"{node.get_fully_qualified_name()} has no parameter {name!r}. "
                    f"Did you mean {near[0]!r}?"
                )
        self.settings = self._parse(self._given)
        values = as_parameters(self.settings)
        for name, field in kind.model_fields.items():
            descriptor = ParameterDescriptor(
                description=field.description or "", dynamic_typing=True, read_only=change is None
            )
            node.declare_parameter(name, values.get(name, ""), descriptor, ignore_override=True)
        node.add_on_set_parameters_callback(self._on_set)

    def _parse(self, given: dict[str, Any]) -> S:
        source = f"the parameters of {self._node.get_fully_qualified_name()}"
        values: dict[str, Any] = {}
        for name, value in sorted(given.items()):
            group, _, option = name.partition(".")
            if isinstance(value, str) and value.startswith(("[", "{")):
                value = parse_yaml(value, f"{source}: {name}")
            elif hasattr(value, "tolist"):
                value = value.tolist()
            if option:
                whole = values.get(group, {})
                value = ({"name": whole} if isinstance(whole, str) else whole) | {option: value}
            if value != "":
                values[group] = value
        return parse(self._kind, values, source)

    def _on_set(self, changes: list[Any]) -> SetParametersResult:
        ours = {each.name: each.value for each in changes if each.name in self._kind.model_fields}
        if ours and self._change:
            try:
                settings = self._parse(self._given | ours)
                self._change(settings, set(ours))
            except UserError as error:
                return SetParametersResult(successful=False, reason=str(error))
            self.settings, self._given = settings, self._given | ours
        return SetParametersResult(successful=True)
