"""A node's typed settings as its ROS parameters."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Generic, TypeVar

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node

from icl_robot.errors import UserError
from icl_robot.settings.base import Settings, as_parameters, parse
from icl_robot.settings.yaml_file import parse_yaml

S = TypeVar("S", bound=Settings)
ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")
_UNIT = re.compile(r"(_(hz|s|s2|m|rad|deg))+$")


class Parameters(Generic[S]):
    """Whatever is nested is YAML in a string, and a list may also be a ROS array.

    `change` is called with the settings and the names that a `ros2 param set` would change, and
    refuses by raising UserError. Without it they are all read-only.
    """

    def __init__(
        self, node: Node, kind: type[S], change: Callable[[S, set[str]], None] | None = None
    ):
        self._node, self._kind, self._change = node, kind, change
        self._given, ignored = {}, []
        for name, parameter in node.get_parameters_by_prefix("").items():
            group = name.partition(".")[0]
            if group in kind.model_fields:
                self._given[name] = parameter.value
                node.undeclare_parameter(name)
            elif near := _misspelling_of(name, kind):
                raise UserError(
                    f"{node.get_fully_qualified_name()} has no parameter {name!r}. "
                    f"Did you mean {near!r}?"
                )
            elif group not in ROS_PARAMETERS:
                ignored.append(name)
        if ignored:  # no error, since a params file may be meant for several kinds of node
            node.get_logger().warning(
                f"Ignoring parameters that this node does not have: {', '.join(ignored)}. Its own "
                f"are {', '.join(kind.model_fields)}."
            )
        self.settings = self._parse(self._given)
        values = as_parameters(self.settings)
        for name, field in kind.model_fields.items():
            descriptor = ParameterDescriptor(
                description=field.description or "", dynamic_typing=True, read_only=change is None
            )
            node.declare_parameter(name, values.get(name, ""), descriptor, ignore_override=True)
        node.add_on_set_parameters_callback(self._on_set)
        values["use_sim_time"] = node.get_parameter("use_sim_time").value
        # In full, a group such as `base` would fill the screen. `ros2 param get` shows it so.
        self._log("Settings", values | as_parameters(self.settings, defaults=False))

    def _log(self, title: str, values: dict[str, Any]) -> None:
        said = " ".join(f"{name}={value}" for name, value in values.items())
        self._node.get_logger().info(f"{title}: {said}")

    def _parse(self, given: dict[str, Any]) -> S:
        source = f"the parameters of {self._node.get_fully_qualified_name()}"
        values: dict[str, Any] = {}
        for name, value in sorted(given.items()):
            group, _, option = name.partition(".")
            is_text = self._kind.model_fields[group].annotation in (str, Path)
            if isinstance(value, str) and value.startswith(("[", "{")) and not is_text:
                value = parse_yaml(value, f"{source}: {name}")
            elif hasattr(value, "tolist"):
                value = value.tolist()
            if option:
                whole = values.get(group, {})
                value = (whole if isinstance(whole, dict) else {"name": whole}) | {option: value}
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
            self._log("Changed", ours)
        return SetParametersResult(successful=True)


def _misspelling_of(name: str, kind: type[Settings]) -> str | None:
    """The field that is spelled nearly so, or differs only in its unit, as `rate_hz` for `rate`."""
    same = [each for each in kind.model_fields if _UNIT.sub("", each) == _UNIT.sub("", name)]
    return next(iter(same or get_close_matches(name, kind.model_fields, n=1, cutoff=0.8)), None)
