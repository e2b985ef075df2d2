"""Keeps a view at the foot of the terminal, while any process prints above it.

Other nodes and `ros2 launch` write to the same terminal, and a view that is redrawn where the
cursor stands would overwrite them. So the rows above the view become the scrolling region.
"""

import os
from typing import IO

from rich.console import RenderableType

from icl_robot.cli.output import console

LOG_ROWS = 2
"""The fewest rows that a terminal takes as a scrolling region."""
_SAVE, _RESTORE, _DOWN, _UP = "\x1b7", "\x1b8", "\x1bD", "\x1bM"
_CLEAR_BELOW, _CLEAR_LINE = "\x1b[J", "\x1b[2K"
SCROLL_ALL = f"{_SAVE}\x1b[r{_RESTORE}"
"""Gives the whole screen back. Setting a region moves the cursor, so that is saved."""


class Footer:
    def __init__(self, terminal: IO[str]):
        self._terminal, self._console = terminal, console(terminal)
        self._pinned = (0, 0, 0)
        """The terminal's columns and rows, and the view's rows, when the region was last set."""

    def room(self) -> tuple[int, int]:
        """The columns and rows that a view may take."""
        columns, rows = os.get_terminal_size(self._terminal.fileno())
        return columns or 80, max((rows or 24) - LOG_ROWS, 1)

    def lines(self, view: RenderableType) -> list[str]:
        self._console.size = self.room()
        with self._console.capture() as captured:
            self._console.print(view)
        return captured.get().splitlines()

    def show(self, lines: list[str]) -> None:
        columns, room = self.room()
        rows, codes = room + LOG_ROWS, ""
        # It never shrinks, so that the board stays in its place.
        height = min(max(len(lines), self._pinned[2]), room)
        if (columns, rows, height) != self._pinned:
            self._pinned = columns, rows, height
            codes = f"{SCROLL_ALL}{_CLEAR_BELOW}{_DOWN * height}{_UP * height}"
            codes += f"{_SAVE}\x1b[1;{rows - height}r{_RESTORE}"
        padded = [*lines, *[""] * height][:height]
        drawn = (f"\x1b[{rows - height + 1 + n};1H{_CLEAR_LINE}{x}" for n, x in enumerate(padded))
        self._write(f"{codes}{_SAVE}{''.join(drawn)}{_RESTORE}")

    def close(self, lines: list[str]) -> None:
        """Leave these lines behind as ordinary output."""
        self._write(f"{SCROLL_ALL}\r{_CLEAR_BELOW}" + "".join(f"{line}\n" for line in lines))

    def _write(self, text: str) -> None:
        """In one call, which Linux does not mix with the writes of others."""
        content = text.encode(self._console.encoding, errors="replace")
        while content:
            content = content[os.write(self._terminal.fileno(), content) :]
