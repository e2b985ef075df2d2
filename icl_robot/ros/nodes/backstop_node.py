"""Stops the base when the watchdog dies, on a robot that runs neither our agent nor our drive."""

from icl_robot.ros.base_node import BaseNode, Health
from icl_robot.ros.fastdds.profiles import keep_off_shared_memory
from icl_robot.ros.nodes.backstop import Backstop
from icl_robot.ros.parameters import Parameters
from icl_robot.settings.robots import MotionSettings


class Node(BaseNode):
    def __init__(self) -> None:
        keep_off_shared_memory()
        super().__init__("backstop")
        self._backstop = Backstop(self, Parameters(self, MotionSettings).settings.wired)

    def health(self) -> Health:
        return Health(self._backstop.problems(), {})

    def close(self) -> None:
        self._backstop.close()
