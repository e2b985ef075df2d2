"""Sends the base zeros when the watchdog cannot: while it is silent, and as this node exits."""

import time
from collections.abc import Callable

from icl_robot.ros import motion
from icl_robot.ros.base_node import BaseNode
from icl_robot.ros.motion import ArraySubscription, VelocityPublisher
from icl_robot.runtime.watchdog.protocol import ZERO, Report
from icl_robot.settings.robots import CONTROL_HZ, Base


class Backstop:
    """For a node beside the watchdog. It never sends the base anything but zero.

    Call `keep_off_shared_memory` before the node is made, and `close` from the node's own.
    `on_report` gets each of the watchdog's reports, and the steady time.
    """

    def __init__(
        self,
        node: BaseNode,
        base: Base,
        on_report: Callable[[Report, float], None] = lambda *_: None,
    ):
        self._node, self._timeout_s, self._cmd_vel = (
            node,
            base.timeout_s,
            VelocityPublisher(node, base),
        )
        self._reports = ArraySubscription(node, motion.REPORT, Report.unpack, on_report, node.drop)
        self._timer = node.every(1 / CONTROL_HZ, self._stand_in)

    def problems(self) -> list[str]:
        remedy = "Start this robot's watchdog. Until then the base is sent zeros."
        return self._node.silent(self._reports.subscription, self._reports.heard_s, remedy)

    def close(self) -> None:
        self._cmd_vel.halt()

    def _stand_in(self) -> None:
        left_s = self._reports.heard_s + self._timeout_s - time.monotonic()
        if left_s < 0:
            self._cmd_vel.send(ZERO)
        # While reports come, it need not wake before the last one is stale.
        self._timer.timer_period_ns = round(1e9 * max(left_s, 1 / CONTROL_HZ))
        self._timer.reset()
