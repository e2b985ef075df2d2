"""Ends a process that hangs while it shuts ROS down.

Fast DDS can spin for ever as it destroys a participant just as it discovers another's arrival or
exit. rclpy holds the GIL meanwhile, so no Python thread or signal handler can step in.
"""

import ctypes
import faulthandler
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LEAVING_S = 3
_SIGEV_THREAD = 2


class _Event(ctypes.Structure):
    """Linux's `struct sigevent`."""

    _fields_ = (
        ("argument", ctypes.c_long),
        ("signal", ctypes.c_int),
        ("notify", ctypes.c_int),
        ("function", ctypes.c_void_p),
        ("unused", ctypes.c_char * 64),
    )


POSTPONED: list[Callable[[], None]] = []
"""A command's ROS shutdown, run once it has printed its output and knows its exit status."""


def exit_at_the_latest(status: int) -> Callable[[], object]:
    """In LEAVING_S seconds a thread of the C library calls `_exit(status)`, unless the function
    that this returns is called first."""
    library, timer = ctypes.CDLL("librt.so.1"), ctypes.c_void_p()
    event = _Event(status, 0, _SIGEV_THREAD, ctypes.cast(library._exit, ctypes.c_void_p))
    if library.timer_create(time.CLOCK_MONOTONIC, ctypes.byref(event), ctypes.byref(timer)):
        return lambda: None
    library.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 0, LEAVING_S, 0), None)
    return lambda: library.timer_delete(timer)


def leave_ros(status: int) -> None:
    """Do what was postponed. If that hangs, the process still exits with this status."""
    while POSTPONED:
        sys.stdout.flush()
        cancel = exit_at_the_latest(status)
        try:
            POSTPONED.pop()()
        finally:
            cancel()


@contextmanager
def failing_if_stuck() -> Iterator[None]:
    """For a process that goes on afterwards. It exits with 1, and shows where it hung."""
    faulthandler.dump_traceback_later(3 * LEAVING_S, exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
