"""Runs a list of nodes as processes, and leaves nothing behind.

The launcher imports the nodes' modules and then forks, so that a robot holds numpy, rclpy and
this package in memory once. It must therefore load no policy, and start no ROS, of its own.
"""

import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import time
from importlib import import_module
from multiprocessing.context import ForkProcess

from setproctitle import setproctitle

from icl_robot.node import main, module_of
from icl_robot.ros.fastdds.shared_memory import remove_dead_shared_memory
from icl_robot.ros.launching.exits import RESTART_DELAY_S, Exits, Reaction
from icl_robot.ros.launching.node_plan import NodePlan
from icl_robot.signals import LAUNCHER_PID, ROBOT_STOPS, stop_requests

GRACE_S = 10.0
FORK = multiprocessing.get_context("fork")


def run(nodes: list[NodePlan], environment: dict[str, str], log_level: str = "warn") -> int:
    """Until a node that ends the run exits, one fails, or a signal comes. Returns the status."""
    environment = environment | {LAUNCHER_PID: str(os.getpid())}
    for executable in {node.executable for node in nodes}:
        with contextlib.suppress(ImportError):  # the node says what is missing
            import_module(module_of(executable))
    gc.freeze()  # a collection would write to, and so copy, every page that holds an object
    exits = Exits()
    running: dict[int, ForkProcess] = {}
    start_s = dict.fromkeys(range(len(nodes)), time.monotonic())
    """When each node was started, or is due to start. One that has ended for good has no entry."""

    def on_exit(index: int, ending: bool) -> Reaction:
        node, lived_s = nodes[index], time.monotonic() - start_s.pop(index)
        status = running.pop(index).exitcode or 0
        reaction = exits.on_exit(
            node.full_name, node.respawn, node.ends_run, status, lived_s, ending
        )
        if reaction.message:
            _say(reaction.message)
        if reaction.restart:
            start_s[index] = time.monotonic() + RESTART_DELAY_S
        return reaction

    def supervise() -> None:
        while start_s and not stops:
            for index in list(start_s):
                if index not in running:
                    if time.monotonic() >= start_s[index]:
                        running[index] = _start(nodes[index], environment, log_level)
                elif not running[index].is_alive() and on_exit(index, ending=False).end_run:
                    return
            time.sleep(0.05)

    with stop_requests(ROBOT_STOPS) as stops:
        try:
            supervise()
        finally:
            _stop(list(running.values()))
            remove_dead_shared_memory()
        for index in list(running):
            on_exit(index, ending=True)
        if signal.SIGTSTP in stops:
            _say("Ctrl-Z has ended the run, since robots must not drive on while it is suspended.")
    return 128 + stops[0] if stops else exits.status


def _start(node: NodePlan, environment: dict[str, str], log_level: str) -> ForkProcess:
    process = FORK.Process(target=_become, args=(node, environment, log_level))
    signal.pthread_sigmask(signal.SIG_BLOCK, ROBOT_STOPS)  # until the node has its own handlers
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ROBOT_STOPS)
    return process


def _become(node: NodePlan, environment: dict[str, str], log_level: str) -> None:
    os.setsid()  # a new session gets no Ctrl-C, so we can stop them all in order
    setproctitle(f"icl_robot {node.executable} {node.full_name}")  # before the environment goes
    os.environ.clear()
    os.environ.update(environment)
    sys.stdout = sys.__stdout__  # which --json has redirected
    if node.name == "monitor":
        sys.stdin = os.fdopen(0, closefd=False)  # multiprocessing has closed the one before
    else:
        os.dup2(sys.stdin.fileno(), 0)  # which is /dev/null now
        os.dup2(2, 1)
    sys.exit(main(node.executable, node.ros_arguments(log_level)))


def _say(message: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may have hung up
        print(message, file=sys.stderr)


def _stop(processes: list[ForkProcess]) -> None:
    """Ask each to exit, and kill those that have not within GRACE_S."""
    for process in processes:
        if process.is_alive() and process.pid:
            process.terminate()
            os.kill(process.pid, signal.SIGCONT)
    deadline = time.monotonic() + GRACE_S
    for process in processes:
        process.join(max(deadline - time.monotonic(), 0))
        process.kill()
        process.join()
