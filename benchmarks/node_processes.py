"""Starts, finds and stops nodes as the tests do."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from ros_graph import executable, node_command, stop

__all__ = ["executable", "node_command", "stop"]
