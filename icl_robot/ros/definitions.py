"""A message type's class and its definition, which a bag carries for readers that have no ROS."""

import re
from importlib import import_module
from typing import Any

from icl_robot.errors import UserError

_SPELLINGS = {"double": "float64", "float": "float32", "boolean": "bool", "octet": "byte"}
_FIELD = re.compile(
    r"(?P<sequence>sequence<)?(?P<element>[\w/]+)(<(?P<length>\d+)>)?(, (?P<bound>\d+))?>?"
    r"(?P<size>\[\d+\])?"
)


def message_class(message_type: str) -> Any:
    """From `package/msg/Name` or `package/Name`."""
    package, *_, name = message_type.split("/")
    try:
        return getattr(import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError):
        raise UserError(
            f"The message type {message_type} is not installed here. Install or source {package}."
        ) from None


def type_name(kind: Any) -> str:
    """The inverse of `message_class`."""
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"


def definition(message_type: str) -> str:
    """In the `ros2msg` encoding. It is made from the class, as .msg files may not be installed."""
    types = [message_type]
    sections: list[str] = []
    for kind in types:
        lines = [f"{'=' * 80}\nMSG: {kind}\n"] if sections else []
        for name, spelled in message_class(kind).get_fields_and_field_types().items():
            field = _FIELD.fullmatch(spelled)
            if not field:
                raise UserError(f"{kind} has a field of the type {spelled}, which no bag can hold.")
            element = field["element"]
            length, bound = (f"<={field[n]}" if field[n] else "" for n in ("length", "bound"))
            size = f"[{bound}]" if field["sequence"] else field["size"] or ""
            lines.append(f"{_SPELLINGS.get(element, element)}{length}{size} {name}\n")
            if "/" in element and element not in types:
                types.append(element)
        sections.append("".join(lines))
    return "".join(sections)
