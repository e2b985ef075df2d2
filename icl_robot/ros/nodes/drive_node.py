"""The drive: asks the watchdog for the velocity that leads to the granted cell."""

import time

from icl_robot.ros import motion
from icl_robot.ros.fastdds.profiles import keep_off_shared_memory
from icl_robot.ros.messages import Outlet
from icl_robot.ros.motion import RECENT, Inlet, Wheels
from icl_robot.ros.parameters import Parameters
from icl_robot.ros.shell import Health, Shell
from icl_robot.runtime.robots.drive import Drive
from icl_robot.runtime.robots.protocol import ZERO, Report
from icl_robot.settings.robots import CONTROL_HZ, DriveSettings


class Node(Shell):
    """To the base itself it sends nothing but zeros."""

    def __init__(self) -> None:
        keep_off_shared_memory()
        super().__init__("drive")
        settings = Parameters(self, DriveSettings).settings
        self._drive, self._wheels = Drive(settings), Wheels(self, settings.wired)
        self._simulated = self.get_parameter("use_sim_time").value
        self._commands = Outlet(self, motion.COMMAND, RECENT)
        self._reports = Inlet(self, motion.REPORT, Report.unpack, self._on_report, self.drop)
        self.every(1 / CONTROL_HZ, self._stand_in)

    def health(self) -> Health:
        fix = "Start this robot's watchdog, with the same room. Until then the base is sent zeros."
        return Health(self.silent(self._reports.subscription, self._drive.heard_s, fix), {})

    def close(self) -> None:
        self._wheels.halt()

    def _on_report(self, report: Report, now: float) -> None:
        clock_s = self.get_clock().now().nanoseconds * 1e-9 if self._simulated else now
        if command := self._drive.on_report(report, now, clock_s):
            self._commands.send(command)

    def _stand_in(self) -> None:
        if self._drive.orphaned(time.monotonic()):
            self._wheels.send(ZERO)
