"""Runs a list of nodes as processes, and leaves nothing behind."""

import contextlib
import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from icl_robot.errors import RunError
from icl_robot.ros.plan import NodePlan
from icl_robot.signals import LAUNCHER_PID, stop_requests

GRACE_S = 10.0


def command(node: NodePlan) -> list[str]:
    remappings = {"__node": node.name, "__ns": node.namespace} | node.remappings
    words = [sys.executable, "-m", "icl_robot.node", node.executable, "--ros-args"]
    for old, new in remappings.items():
        words += ["-r", f"{old}:={new}"]
    for name, value in node.parameters.items():
        words += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    return [*words, "--log-level", "warn", "--disable-external-lib-logs"]


def run(nodes: list[NodePlan], environment: dict[str, str]) -> int:
    """Until a node that ends the run exits, one fails, or a signal comes. Returns the status."""
    environment = environment | {LAUNCHER_PID: str(os.getpid())}

    def start(node: NodePlan) -> "subprocess.Popen[bytes]":
        # In a session of its own a node hears no Ctrl-C, so we can stop them all in order.
        terminal = node.executable == "monitor_node"
        return subprocess.Popen(
            command(node),
            env=environment,
            stdin=None if terminal else subprocess.DEVNULL,
            stdout=None if terminal else sys.stderr,
            start_new_session=True,
        )

    killed, processes = False, []
    with stop_requests() as stops:
        try:
            for node in nodes:
                processes.append(start(node))
            while not stops:
                for index, node in enumerate(nodes):
                    if (status := processes[index].poll()) is None:
                        continue
                    killed |= status < 0
                    if status > 0 or (status == 0 and node.ends_run):
                        return status
                    if node.respawn:
                        processes[index] = start(node)
                    elif node.ends_run:
                        name = signal.Signals(-status).name
                        raise RunError(f"The {node.name} was killed by {name}, so the run ended.")
                time.sleep(0.02)
            return 128 + stops[0]
        finally:
            if stop(processes) or killed:
                remove_dead_shared_memory()


def stop(processes: "list[subprocess.Popen[bytes]]") -> bool:
    """Returns whether any ended without the chance to tidy up."""
    for process in processes:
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


def remove_dead_shared_memory() -> None:
    """Fast DDS locks a file beside each live segment, so an unlocked one is a dead node's."""
    folder = Path("/dev/shm")
    for lock in folder.glob("fast*_[es]l"):
        with contextlib.suppress(OSError), lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            segment = lock.name[:-3]
            for name in (segment, f"sem.{segment}_mutex", lock.name):
                (folder / name).unlink(missing_ok=True)
