"""A short-lived node, for a command that talks to the user's ROS graph."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import rclpy
from rclpy.context import Context
from rclpy.signals import SignalHandlerOptions

from icl_robot.ros.deadline import POSTPONED, failing_if_stuck
from icl_robot.ros.launching.claims import users_domain
from icl_robot.ros.spinning import make_executor

DISCOVERY_S = 3.5
"""A little over the period in which DDS participants announce themselves."""


class ClientNode:
    def __init__(self, node: Any, executor: Any):
        self.node, self._executor = node, executor

    def wait(self, condition: Callable[[], object], patience_s: float) -> bool:
        """Spin until the condition holds. Returns whether it did in time."""
        deadline = time.monotonic() + patience_s
        while not condition():
            if time.monotonic() > deadline:
                return False
            self._executor.spin_once(timeout_sec=0.02)
        return True


@contextmanager
def connect(name: str, namespace: str, until_exit: bool = False) -> Iterator[ClientNode]:
    """With `until_exit`, ROS is shut down as the command exits, so a hang cannot fail it."""
    users_domain()  # ROS would answer a bad one with a traceback
    context, arguments = Context(), ["--ros-args", "--disable-external-lib-logs"]
    rclpy.init(args=arguments, context=context, signal_handler_options=SignalHandlerOptions.NO)
    leaving = ExitStack()
    leaving.callback(context.try_shutdown)
    try:
        node = rclpy.create_node(
            f"{name}_{os.getpid()}",
            namespace=namespace,
            context=context,
            start_parameter_services=False,
        )
        leaving.callback(node.destroy_node)
        executor = make_executor(context)
        leaving.callback(executor.shutdown)
        executor.add_node(node)
        yield ClientNode(node, executor)
    finally:
        if until_exit:
            POSTPONED.append(leaving.close)
        else:
            with failing_if_stuck():
                leaving.close()
