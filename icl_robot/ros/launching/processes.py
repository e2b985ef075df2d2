"""Runs a list of nodes as processes, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
import time

from icl_robot.errors import RunError
from icl_robot.ros.fastdds.shared_memory import remove_dead_shared_memory
from icl_robot.ros.launching.node_plan import NodePlan
from icl_robot.signals import LAUNCHER_PID, stop_requests

GRACE_S = 10.0
SETTLED_S = 10.0
"""A node that fails sooner than this after its start would only fail again."""


def command(node: NodePlan) -> list[str]:
    words = [sys.executable, "-m", "icl_robot.node", node.executable, "--ros-args"]
    words += ["-r", f"__node:={node.name}", "-r", f"__ns:={node.namespace}", *node.arguments()]
    return [*words, "--log-level", "warn", "--disable-external-lib-logs"]


def run(nodes: list[NodePlan], environment: dict[str, str]) -> int:
    """Until a node that ends the run exits, one fails, or a signal comes. Returns the status."""
    environment = environment | {LAUNCHER_PID: str(os.getpid())}
    started_s: dict[int, float] = {}
    processes: list[subprocess.Popen[bytes]] = []
    killed = False

    def start(node: NodePlan) -> "subprocess.Popen[bytes]":
        # In a session of its own a node hears no Ctrl-C, so we can stop them all in order.
        terminal = node.executable == "monitor_node"
        started_s[id(node)] = time.monotonic()
        return subprocess.Popen(
            command(node),
            env=environment,
            stdin=None if terminal else subprocess.DEVNULL,
            stdout=None if terminal else sys.stderr,
            start_new_session=True,
        )

    def supervise() -> int:
        nonlocal killed
        while not stops:
            for index, node in enumerate(nodes):
                if (status := processes[index].poll()) is None:
                    continue
                killed |= status < 0
                settled = time.monotonic() - started_s[id(node)] > SETTLED_S
                failed = status == 2 or (status > 0 and not (node.respawn and settled))
                if failed or (status == 0 and node.ends_run):
                    return status
                if node.respawn:
                    processes[index] = start(node)
                elif node.ends_run:
                    name = signal.Signals(-status).name
                    raise RunError(f"The {node.name} was killed by {name}, so the run ended.")
            time.sleep(0.02)
        return 128 + stops[0]

    with stop_requests() as stops:
        try:
            for node in nodes:
                processes.append(start(node))
            status = supervise()
        finally:
            if stop(processes) or killed:
                remove_dead_shared_memory()
    if status:
        return status
    # A recorder that lost data lets the run go on, and says so only by how it ends.
    for node, process in zip(nodes, processes, strict=True):
        if process.returncode and not node.respawn:
            if process.returncode > 0:
                return process.returncode
            name = signal.Signals(-process.returncode).name
            raise RunError(f"The {node.name} did not end cleanly: it was killed by {name}.")
    return 0


def stop(processes: "list[subprocess.Popen[bytes]]") -> bool:
    """Returns whether any ended without the chance to tidy up."""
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
    return any(process.returncode < 0 for process in processes)
