"""The warnings and the last figures of each node, from a bag's diagnostics."""

from dataclasses import dataclass
from typing import Any

MAX_WARNINGS = 50
MAX_NODES = 100
PAUSE_S = 2.5
"""A node repeats a warning each second for as long as it holds."""


@dataclass
class NodeWarning:
    """A warning in the diagnostics, with its repeats."""

    node: str
    text: str
    first_s: float
    last_s: float
    times: int = 1
    """How many separate times the warning was raised."""


class Diagnostics:
    def __init__(self) -> None:
        self.complaints: dict[tuple[str, str], NodeWarning] = {}
        self.figures: dict[str, dict[str, str]] = {}
        """Each node's last values."""

    def add(self, status: Any, time_s: float) -> None:
        if status.name in self.figures or len(self.figures) < MAX_NODES:
            self.figures[status.name] = {each.key: each.value for each in status.values}
        if not status.level:
            return
        key = status.name, status.message.partition(":")[0]
        if key in self.complaints:
            warning = self.complaints[key]
            warning.times += time_s - warning.last_s > PAUSE_S
            warning.last_s = time_s
        elif len(self.complaints) < MAX_WARNINGS:
            self.complaints[key] = NodeWarning(status.name, status.message, time_s, time_s)
