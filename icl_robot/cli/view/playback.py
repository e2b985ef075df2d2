"""Plays recorded episodes in the terminal."""

import time
from collections.abc import Sequence

from rich.console import Group
from rich.live import Live
from rich.text import Text

from icl_robot.cli.output import console
from icl_robot.cli.view import drawing
from icl_robot.recording.grid.film import Frame


def play(film: Sequence[Frame]) -> None:
    """Where the output is no terminal, the pictures follow each other without a pause."""
    screen = console()
    if not screen.is_terminal:
        screen.print(*(_render(frame, screen.width) for frame in film))
        return
    with Live(console=screen, auto_refresh=False) as view:
        for frame in film:
            view.update(_render(frame, screen.width), refresh=True)
            time.sleep(frame.seconds)


def _render(frame: Frame, columns: int) -> Group:
    board = drawing.board(frame.picture, columns)
    return Group(Text(frame.title, "bold"), board, *map(Text, frame.lines))
