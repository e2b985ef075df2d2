"""Runs a list of nodes as processes, and leaves nothing behind."""

import contextlib
import os
import signal
import subprocess
import sys
import time

from icl_robot.ros.fastdds.shared_memory import remove_dead_shared_memory
from icl_robot.ros.launching.exits import RESTART_DELAY_S, Exits, Verdict
from icl_robot.ros.launching.node_plan import NodePlan
from icl_robot.signals import LAUNCHER_PID, ROBOT_STOPS, stop_requests

GRACE_S = 10.0


def command(node: NodePlan, log_level: str = "warn") -> list[str]:
    words = [sys.executable, "-m", "icl_robot.node", node.executable, "--ros-args"]
    words += ["-r", f"__node:={node.name}", "-r", f"__ns:={node.namespace}", *node.arguments()]
    return [*words, "--log-level", log_level, "--disable-external-lib-logs"]


def run(nodes: list[NodePlan], environment: dict[str, str], log_level: str = "warn") -> int:
    """Until a node that ends the run exits, one fails, or a signal comes. Returns the status."""
    environment = environment | {LAUNCHER_PID: str(os.getpid())}
    exits = Exits()
    running: dict[int, subprocess.Popen[bytes]] = {}
    start_s = dict.fromkeys(range(len(nodes)), time.monotonic())
    """When each node was started, or is due to start. One that has ended for good has no entry."""

    def judge(index: int, ending: bool) -> Verdict:
        node, lived_s = nodes[index], time.monotonic() - start_s.pop(index)
        status = running.pop(index).returncode
        verdict = exits.judge(node.full_name, node.respawn, node.ends_run, status, lived_s, ending)
        if verdict.message:
            _say(verdict.message)
        if verdict.restart:
            start_s[index] = time.monotonic() + RESTART_DELAY_S
        return verdict

    def supervise() -> None:
        while start_s and not stops:
            for index in list(start_s):
                if index not in running:
                    if time.monotonic() >= start_s[index]:
                        running[index] = _start(nodes[index], environment, log_level)
                elif running[index].poll() is not None and judge(index, ending=False).end_run:
                    return
            time.sleep(0.02)

    with stop_requests(ROBOT_STOPS) as stops:
        try:
            supervise()
        finally:
            stop(list(running.values()))
            remove_dead_shared_memory()
        for index in list(running):
            judge(index, ending=True)
        if signal.SIGTSTP in stops:
            _say("Ctrl-Z has ended the run, since robots must not drive on while it is suspended.")
    return 128 + stops[0] if stops else exits.status


def _start(
    node: NodePlan, environment: dict[str, str], log_level: str
) -> "subprocess.Popen[bytes]":
    # In a session of its own a node hears no Ctrl-C, so we can stop them all in order.
    terminal = node.name == "monitor"
    return subprocess.Popen(
        command(node, log_level),
        env=environment,
        stdin=None if terminal else subprocess.DEVNULL,
        stdout=None if terminal else sys.stderr,
        start_new_session=True,
    )


def _say(message: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may have hung up
        print(message, file=sys.stderr)


def stop(processes: "list[subprocess.Popen[bytes]]") -> None:
    """Ask each to exit, and kill those that have not within GRACE_S."""
    for process in processes:
        if process.poll() is None:
            process.terminate()
            process.send_signal(signal.SIGCONT)
    deadline = time.monotonic() + GRACE_S
    for process in processes:
        try:
            process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
