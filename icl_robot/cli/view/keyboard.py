"""Reads single keys from the terminal."""

import os
import re
import select
import sys
import termios
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from icl_robot.errors import UserError
from icl_robot.runtime.grid.person import FINISH

KEYS_HELP = "Arrows or WASD move, space interacts, . stays, Enter stays to the end, q quits."
_NAMES = {
    **dict(zip(b"wsad", ("up", "down", "left", "right"), strict=True)),
    **{ord(" "): "interact", ord("."): "stay", ord("\n"): FINISH, ord("q"): "quit"},
}
_ARROWS = dict(zip(b"ABDC", b"wsad", strict=True))


def open_terminal() -> IO[str]:
    """Standard input's; or, as `ros2 launch` does not pass that on, the one that it runs in."""
    try:
        descriptor = os.dup(0) if sys.stdin.isatty() else os.open("/dev/tty", os.O_RDWR)
        return os.fdopen(descriptor, "w", encoding="utf-8")
    except OSError:
        raise UserError("The keyboard and the board need a terminal. Run this in one.") from None


@contextmanager
def keys_pressed(terminal: int) -> Iterator[Callable[[], list[str]]]:
    """A function that names the keys pressed since its last call."""

    def read() -> list[str]:
        if not select.select([terminal], [], [], 0)[0]:
            return []
        typed = re.sub(rb"\x1b[\[O][\d;]*(.)", _as_letter, os.read(terminal, 1024)).lower()
        return [_NAMES[key] for key in typed if key in _NAMES]

    before = termios.tcgetattr(terminal)
    tty.setcbreak(terminal)
    try:
        yield read
    finally:
        termios.tcsetattr(terminal, termios.TCSAFLUSH, before)


def _as_letter(sequence: re.Match[bytes]) -> bytes:
    return bytes([_ARROWS.get(sequence[1][0], 0)])
