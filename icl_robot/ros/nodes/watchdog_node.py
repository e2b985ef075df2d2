"""The watchdog: the only node that can make the base move."""

import os
import signal
import time
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from std_msgs.msg import Bool

from icl_robot.errors import UserError
from icl_robot.ros import motion
from icl_robot.ros.fastdds.profiles import keep_off_shared_memory
from icl_robot.ros.messages import Outlet
from icl_robot.ros.motion import RECENT, Inlet, Wheels
from icl_robot.ros.parameters import Parameters
from icl_robot.ros.shell import SILENCE_S, Health, Shell
from icl_robot.runtime.protocol import NEVER
from icl_robot.runtime.robots.latch import Latch
from icl_robot.runtime.robots.protocol import ZERO, Command, Grant, Order, Report
from icl_robot.runtime.robots.reasons import Reason
from icl_robot.runtime.robots.watchdog import Watchdog
from icl_robot.settings.robots import CONTROL_HZ, WatchdogSettings
from icl_robot.signals import LAUNCHER_PID


class Node(Shell):
    def __init__(self) -> None:
        keep_off_shared_memory()
        super().__init__("watchdog")
        settings = Parameters(self, WatchdogSettings).settings
        base, home = settings.wired, self.get_namespace()
        self._wheels = Wheels(self, base)
        self._wheels.send(ZERO)
        # A rehearsal's stop is its own, and ends with it.
        rehearsal = f"rehearsal {os.environ.get(LAUNCHER_PID, '')} " if settings.rehearsal else ""
        self._latch = Latch(settings.state_folder, rehearsal + home.strip("/"))
        self._latch_problems: list[str] = []
        simulated = self.get_parameter("use_sim_time").value
        self._watchdog = watchdog = Watchdog(settings, self._latch.held, real_time=not simulated)
        self._last = watchdog.tick(time.monotonic())
        self._reports = Outlet(self, motion.REPORT, RECENT)
        self._commands = self._inlet(motion.COMMAND, Command.unpack, watchdog.on_command)
        self._grants = self._inlet(motion.GRANT, Grant.unpack, watchdog.on_grant)
        self._inlet(motion.ORDER, Order.unpack, watchdog.on_order)
        self._inlet(motion.REPORT, Report.unpack, watchdog.on_report)
        self._posed_s = NEVER
        kind = motion.pose_type(base)
        self._poses = self.create_subscription(kind, base.topics[0], self._on_pose, RECENT)
        if base.pose == "amcl":
            on_fix = partial(self._on_pose, correction=True)
            self.create_subscription(PoseWithCovarianceStamped, base.amcl_topic, on_fix, RECENT)
        stop_topic = f"{home.rpartition('/')[0]}/{motion.EMERGENCY_STOP}"
        for qos in (10, RECENT):  # one that has a lost stop sent again, one that hears any button
            self.create_subscription(Bool, stop_topic, self._on_emergency, qos)
        # A terminal sends these to the drive as well, so it could not step in.
        for number in (signal.SIGTSTP, signal.SIGQUIT):
            signal.signal(number, lambda *_: setattr(self, "done", True))
        self.every(1 / CONTROL_HZ, self._tick)

    def health(self) -> Health:
        last, wheels = self._last, self._wheels.publisher
        problems = [
            *self.silent(self._poses, self._posed_s, "Start its source, or mend the topic."),
            *self.silent(self._commands.subscription, self._commands.heard_s, "Start the drive."),
            *self.silent(self._grants.subscription, self._grants.heard_s, "Start the floor."),
            *self._latch_problems,
        ]
        if time.monotonic() - self._started_s > SILENCE_S:
            if not wheels.get_subscription_count():
                problems.append(
                    f"No base listens on {wheels.topic_name}: start its driver, and check "
                    "cmd_vel_topic and stamped with `icl-robot doctor`."
                )
            if not last.armed:
                problems.append(f"Disarmed. {last.advice}")
        figures = {"armed": last.armed, "cause": last.cause.name, "obstacle": last.obstacle.name}
        return Health(problems, figures)

    def close(self) -> None:
        self._watchdog.stop(Reason.EXITED)
        self._wheels.send(ZERO)
        self._tick()
        self._wheels.halt()
        self._latch.close()

    def _inlet(self, topic: str, unpack: Any, take: Any) -> Inlet:
        def on_content(content: Any, now: float) -> None:
            take(content, now)
            self._send_change()

        return Inlet(self, topic, unpack, on_content, self.drop)

    def _on_pose(self, message: Any, correction: bool = False) -> None:
        now = time.monotonic()
        self._posed_s = self._posed_s if correction else now
        self._watchdog.on_reading(motion.to_reading(message), now, correction)
        self._send_change()

    def _on_emergency(self, message: Bool) -> None:
        if message.data:
            self._watchdog.stop(Reason.EMERGENCY)
            self._wheels.send(ZERO)
            self._keep_latch()

    def _send_change(self) -> None:
        if self._watchdog.velocity != self._wheels.sent:
            self._wheels.send(self._watchdog.velocity)

    def _tick(self) -> None:
        """The base comes first: the network, the disk and the log can all make us wait."""
        now = time.monotonic()
        last, self._last = self._last, self._watchdog.tick(now)
        self._send_change()
        if now - self._wheels.sent_s > 0.9 / CONTROL_HZ:
            self._wheels.send(self._watchdog.velocity)
        self._keep_latch()
        self._reports.send(self._last)
        cause, under_way = self._last.cause, last.move and not last.arrived
        routine = cause is Reason.EXITED or (cause is Reason.FLOOR_LOST and not under_way)
        if last.armed and not self._last.armed and not routine:
            self.get_logger().warning(f"Stopped and disarmed. {cause.text}")

    def _keep_latch(self) -> None:
        try:
            self._latch.keep(self._watchdog.emergency)
            self._latch_problems = []
        except UserError as error:
            self._watchdog.stop(Reason.EMERGENCY)
            self._latch_problems = [f"The emergency stop holds until its file is in order: {error}"]
