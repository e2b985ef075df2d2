"""One node to start, as both the launch files and `icl-robot` take it."""

import json
from dataclasses import dataclass, field
from typing import Any

from icl_robot.errors import UserError
from icl_robot.settings.base import Settings, as_parameters
from icl_robot.settings.nodes import is_ros_name

MAX_NAMESPACE = 120
"""With a robot's name and the longest service's, it stays within ROS's 247 characters."""


@dataclass
class NodePlan:
    executable: str
    name: str
    namespace: str
    parameters: dict[str, Any]
    """Booleans, numbers and strings. Anything nested is JSON in a string."""
    respawn: bool = False
    """Start it again if it dies, unless it has refused its settings."""
    ends_run: bool = False
    """When it exits, all the others are stopped."""
    remappings: dict[str, str] = field(default_factory=dict)

    @property
    def full_name(self) -> str:
        return f"{self.namespace.rstrip('/')}/{self.name}"

    def arguments(self) -> list[str]:
        """For `--ros-args`. As JSON, a string such as `1e3` or `y` stays a string."""
        words = []
        for old, new in self.remappings.items():
            words += ["-r", f"{old}:={new}"]
        for name, value in self.parameters.items():
            words += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        return words

    def ros_arguments(self, log_level: str = "warn") -> list[str]:
        """The whole of its command line, past the executable."""
        names = ["-r", f"__node:={self.name}", "-r", f"__ns:={self.namespace}"]
        logging = ["--log-level", log_level, "--disable-external-lib-logs"]
        return ["--ros-args", *names, *self.arguments(), *logging]


def parameters(settings: Settings) -> dict[str, Any]:
    """The settings that were given, as ROS parameters."""
    values = as_parameters(settings)
    return {name: values[name] for name in values if name in settings.model_fields_set}


def absolute(namespace: str | None) -> str:
    """A namespace as a user gave it, checked, and with one leading slash."""
    name = (namespace or "").strip("/")
    if name and not (all(map(is_ros_name, name.split("/"))) and len(name) <= MAX_NAMESPACE):
        raise UserError(
            f"The namespace is {namespace!r}. Give one such as 'lab', made of up to "
            f"{MAX_NAMESPACE} letters, digits and single underscores."
        )
    return f"/{name}"
