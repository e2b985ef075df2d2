"""Runs one node until it is done, a signal comes, or its launcher dies."""

import contextlib
import gc
import signal
import time
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from icl_robot.errors import UserError
from icl_robot.ros.base_node import BaseNode
from icl_robot.ros.launching.claims import users_domain
from icl_robot.signals import Launcher

LAUNCHER_CHECK_S = 0.05


def make_executor(context: Any = None) -> Any:
    """The events executor has several times less latency. Humble does not have it."""
    try:
        from rclpy.experimental import EventsExecutor
    except ImportError:
        return SingleThreadedExecutor(context=context)
    return EventsExecutor(context=context)


def spin(
    make_node: Callable[[], BaseNode],
    arguments: list[str],
    stops: list[int],
    leaving: contextlib.ExitStack,
) -> None:
    """Closes the node, but leaves the ROS shutdown to the `leaving` stack, as that can hang."""
    launcher = Launcher()

    users_domain()  # ROS would crash on a bad one
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise UserError(f"ROS refuses these arguments: {str(error).split(', at ')[0]}") from None
    leaving.callback(rclpy.try_shutdown)
    node = make_node()
    leaving.callback(node.destroy_node)
    executor = make_executor()
    leaving.callback(executor.shutdown)
    try:
        executor.add_node(node)
        gc.freeze()  # so that no full collection walks the imports in mid-move
        checked_s = 0.0
        while not stops and not node.done:
            if (now := time.monotonic()) - checked_s > LAUNCHER_CHECK_S:
                checked_s = now
                if launcher.has_ended():
                    stops.append(signal.SIGHUP)
                    break
            executor.spin_once(timeout_sec=0.1)
    finally:
        node.close()
