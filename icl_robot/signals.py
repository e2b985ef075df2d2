"""Turns signals into requests to stop, which a loop heeds when it is safe to."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

LAUNCHER_PID = "ICL_ROBOT_LAUNCHER_PID"
"""The environment variable that names the process whose end is also a node's."""


def listen_for_stops() -> list[int]:
    """From now on, the list gains the number of each SIGINT, SIGTERM and SIGHUP."""
    heard: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda number, _: heard.append(number))
    return heard


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """`listen_for_stops`, for the length of a block."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {number: signal.getsignal(number) for number in numbers}
    try:
        yield listen_for_stops()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
