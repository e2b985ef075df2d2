"""The drive: asks the watchdog for the velocity that leads to the granted cell."""

from icl_robot.ros import motion
from icl_robot.ros.base_node import BaseNode, Health
from icl_robot.ros.fastdds.profiles import keep_off_shared_memory
from icl_robot.ros.messages import ArrayPublisher
from icl_robot.ros.motion import RECENT
from icl_robot.ros.nodes.backstop import Backstop
from icl_robot.ros.parameters import Parameters
from icl_robot.runtime.grid.drive import Drive
from icl_robot.runtime.watchdog.protocol import Report
from icl_robot.settings.robots import DriveSettings


class Node(BaseNode):
    """To the base itself it sends nothing but zeros."""

    def __init__(self) -> None:
        keep_off_shared_memory()
        super().__init__("drive")
        settings = Parameters(self, DriveSettings).settings
        self._drive = Drive(settings)
        self._simulated = self.get_parameter("use_sim_time").value
        self._commands = ArrayPublisher(self, motion.COMMAND, RECENT)
        self._backstop = Backstop(self, settings.wired, self._on_report)

    def health(self) -> Health:
        return Health(self._backstop.problems(), {})

    def close(self) -> None:
        self._backstop.close()

    def _on_report(self, report: Report, now: float) -> None:
        clock_s = self.get_clock().now().nanoseconds * 1e-9 if self._simulated else now
        if command := self._drive.on_report(report, clock_s):
            self._commands.send(command)
