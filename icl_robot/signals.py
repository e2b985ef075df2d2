"""Turns signals and the launcher's exit into stop requests, which a loop handles when safe."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

LAUNCHER_PID = "ICL_ROBOT_LAUNCHER_PID"
"""The environment variable with the launcher's process id. A node exits when that process does."""
STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
ROBOT_STOPS = (*STOPS, signal.SIGTSTP, signal.SIGQUIT)
"""For launchers and nodes. Ctrl-Z ends them, as a suspended run could not stop its robots."""


def listen_for_stops(numbers: Sequence[int] = STOPS) -> list[int]:
    """Install handlers that append each received signal's number to the returned list."""
    heard: list[int] = []
    for number in numbers:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda number, _: heard.append(number))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)  # a launcher forks with them blocked
    return heard


@contextmanager
def stop_requests(numbers: Sequence[int] = STOPS) -> Iterator[list[int]]:
    """`listen_for_stops`, for the length of a block."""
    before = {number: signal.getsignal(number) for number in numbers}
    try:
        yield listen_for_stops(numbers)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Launcher:
    """The process that started this node, if it named itself.

    `ros2 launch` orphans its nodes on SIGTERM, and any launcher does when it is killed. This reads
    /proc, which unlike a pidfd works with every build of Python and on a Jetson's older kernel.
    """

    def __init__(self) -> None:
        self._pid = os.environ.get(LAUNCHER_PID)
        self._stat: int | None = None

    def has_ended(self) -> bool:
        if not self._pid:
            return False
        try:
            if self._stat is None:  # kept open, it never refers to a later process of that number
                self._stat = os.open(f"/proc/{self._pid}/stat", os.O_RDONLY)
            return os.pread(self._stat, 64, 0).rpartition(b") ")[2].startswith(b"Z")
        except (FileNotFoundError, ProcessLookupError):
            return True
