"""A ROS domain of a test's own, with real nodes in it and a probe to talk to them."""

import contextlib
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import rclpy
from rclpy.context import Context
from rclpy.signals import SignalHandlerOptions

from icl_robot.ros import messages
from icl_robot.ros.deadline import failing_if_stuck
from icl_robot.ros.fastdds.shared_memory import remove_dead_shared_memory
from icl_robot.ros.launching import claims
from icl_robot.ros.launching.node_plan import NodePlan
from icl_robot.ros.spinning import make_executor

PATIENCE_S = 60


def node_command(plan, log_level="warn"):
    """Starts one node by itself, as `ros2 run` would."""
    return [sys.executable, "-m", "icl_robot.node", plan.executable, *plan.ros_arguments(log_level)]


def executable(process):
    """Of a node, whichever way it was started, and otherwise None."""
    words = " ".join(process.cmdline()).split()
    return next((Path(word).name for word in words if word.endswith("_node")), None)


def stop(processes):
    for process in processes:
        if process.poll() is None:
            process.terminate()
            process.send_signal(signal.SIGCONT)
    for process in processes:
        with contextlib.suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
            process.wait(15)
        if process.poll() is None:
            process.kill()
            process.wait()
    remove_dead_shared_memory()


class Process(psutil.Popen):
    """A child whose output can be read at any time."""

    def __init__(self, words, **options):
        self._out, self._err = (tempfile.NamedTemporaryFile() for _ in range(2))  # noqa: SIM115
        streams = {"stdin": subprocess.DEVNULL, "stdout": self._out, "stderr": self._err}
        super().__init__(list(map(str, words)), **streams | options)

    def send_signal(self, number):
        with contextlib.suppress(psutil.NoSuchProcess):
            super().send_signal(number)

    def node(self, name):
        """The process of one of a launcher's nodes."""
        return next(child for child in self.children() if executable(child) == f"{name}_node")

    def out(self):
        return Path(self._out.name).read_text()

    def err(self):
        return Path(self._err.name).read_text()


class Graph:
    def __enter__(self):
        self.domain, self._claim = claims.claim_domain()
        self.environment = claims.isolated_environment(self.domain)
        self._context = Context()
        rclpy.init(
            args=["--ros-args", "--disable-external-lib-logs"],
            context=self._context,
            domain_id=self.domain,
            signal_handler_options=SignalHandlerOptions.NO,
        )
        self.node = rclpy.create_node("probe", context=self._context)
        self._executor = make_executor(self._context)
        self._executor.add_node(self.node)
        self._processes = []
        return self

    def __exit__(self, *_):
        stop(self._processes)
        with failing_if_stuck():
            self._executor.shutdown()
            self.node.destroy_node()
        rclpy.shutdown(context=self._context)
        remove_dead_shared_memory()
        self._claim.close()

    def run(self, *words, **options):
        self._processes.append(Process(words, **{"env": self.environment} | options))
        return self._processes[-1]

    def command(self, *words, **options):
        """Start `icl-robot`."""
        return self.run(sys.executable, "-m", "icl_robot", *words, **options)

    def start(self, plan: NodePlan, log_level="warn"):
        return self.run(*node_command(plan, log_level))

    def listen(self, kind, topic, convert=lambda message: message, qos=messages.STREAM):
        """A list that grows while the test waits."""
        heard = []
        self.node.create_subscription(kind, topic, lambda each: heard.append(convert(each)), qos)
        return heard

    def meet(self, kind, heartbeat):
        """Wait until nothing that a node publishes can miss those who already listen.

        A new node may find the probe seconds after it has found its peers. Endpoints are announced
        in order, so a beat on the newest subscription shows that the older ones are matched.
        """
        beats = self.listen(kind, heartbeat, qos=messages.NEWEST)
        self.wait(lambda: beats)

    def spin_once(self, timeout_s=0.02):
        self._executor.spin_once(timeout_sec=timeout_s)

    def wait(self, condition, patience_s=PATIENCE_S):
        deadline = time.monotonic() + patience_s
        while not (found := condition()):
            if time.monotonic() > deadline:
                said = "\n".join(f"{each.args[3:5]}: {each.err()}" for each in self._processes)
                raise AssertionError(f"The condition never held. The processes said:\n{said}")
            self.spin_once()
        return found

    def exit_status(self, process, patience_s=PATIENCE_S):
        self.wait(lambda: process.poll() is not None, patience_s)
        return process.returncode

    def call(self, kind, service, **fields):
        client = self.node.create_client(kind, service)
        self.wait(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.wait(future.done)
        return future.result()
