"""A pool of training processes, this one included, each of which holds one worker object."""

import contextlib
import ctypes
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import torch
import torch.multiprocessing

from icl_robot.errors import RunError, UserError
from icl_robot.training.learner import TrainingError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    """Set this process up for training."""
    torch.set_num_threads(1)  # more cores are more workers, which scale better than threads
    if sys.platform == "linux":
        # glibc would hand each update's tensors back to the kernel, and fault them in again.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)


class WorkerPool:
    def __init__(self, size: int, make: Callable[..., Any], *arguments: Any):
        """Member i is `make(i, *arguments)`. Tensors among the arguments are shared, not copied."""
        context = torch.multiprocessing.get_context("spawn")
        self._others = []
        for index in range(1, size):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs,), name=f"worker {index}")
            # Ignored from its first instant, so that an early Ctrl-C gives no traceback there.
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            process.start()
            signal.signal(signal.SIGINT, handler)
            theirs.close()
            self._others.append((process, ours))
        try:
            self._send_all(lambda index: (make, (index, *arguments)))
            self.first = make(0, *arguments)
            self._receive_all()
        except BaseException:
            self.close()
            raise

    def call(self, method: str, *arguments: Any) -> list[Any]:
        """Call a method of all members at once, and return their results in order."""
        self._send_all(lambda _: (method, arguments))
        return [getattr(self.first, method)(*arguments), *self._receive_all()]

    def close(self) -> None:
        for _, connection in self._others:
            connection.close()
        for process, _ in self._others:
            process.join(5)
            process.kill()

    def _send_all(self, message: Callable[[int], Any]) -> None:
        for index, (_, connection) in enumerate(self._others, 1):
            with contextlib.suppress(OSError):  # a dead worker is reported when we listen
                connection.send(message(index))

    def _receive_all(self) -> list[Any]:
        results = []
        for process, connection in self._others:
            try:
                result = connection.recv()
            except (EOFError, OSError):
                process.join(1)
                raise TrainingError(f"{process.name} died with status {process.exitcode}") from None
            if isinstance(result, Exception):
                raise result
            results.append(result)
        return results


def _serve(connection: Connection) -> None:
    # The first process hears these too, and closes the pipe once it has made a checkpoint.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    tune_process()
    sys.stdout = sys.stderr  # whatever a game prints is no part of the command's result
    with contextlib.suppress(EOFError, ConnectionError):
        try:
            make, arguments = connection.recv()
            member = make(*arguments)
            connection.send(None)
            while True:
                method, arguments = connection.recv()
                connection.send(getattr(member, method)(*arguments))
        except (UserError, RunError) as error:
            connection.send(error)
