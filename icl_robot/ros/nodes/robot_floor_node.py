"""The floor for real robots: it also answers each watchdog with a grant."""

import time
from functools import partial

from icl_robot.games.base import Game
from icl_robot.ros import motion
from icl_robot.ros.base_node import SILENCE_S, Health
from icl_robot.ros.messages import ArrayPublisher
from icl_robot.ros.motion import RECENT, ArraySubscription
from icl_robot.ros.nodes import floor_node
from icl_robot.runtime.grid.robot_floor import RobotFloor
from icl_robot.runtime.watchdog.protocol import Report
from icl_robot.settings.robots import RobotFloorSettings, Room


class Node(floor_node.Node):
    settings_type = RobotFloorSettings
    settings: RobotFloorSettings
    floor: RobotFloor

    def __init__(self) -> None:
        super().__init__()
        self._grants = []
        for robot, agent in enumerate(self.floor.agents):
            self._grants.append(ArrayPublisher(self, f"{agent.name}/{motion.GRANT}", RECENT))
            topic, on_report = (f"{agent.name}/{motion.REPORT}", partial(self._on_report, robot))
            ArraySubscription(self, topic, Report.unpack, on_report, self.drop)

    def make_floor(self, game: Game) -> RobotFloor:
        return RobotFloor(game, self.settings)

    def room(self) -> Room:
        return self.settings.room

    def health(self) -> Health:
        (problems, figures), now = super().health(), time.monotonic()
        problems += self.floor.problems(now) if now - self._started_s > SILENCE_S else []
        return Health(problems, figures)

    def describe(self, robot: int, now: float) -> dict[str, object]:
        reservations = self.floor.reservations
        held = {
            "in_service": reservations.in_service(robot, now),
            "cells": sorted(reservations.by_robot[robot].cells),
        }
        return super().describe(robot, now) | held

    def _on_report(self, robot: int, report: Report, now: float) -> None:
        moves = len(self.floor.moves)
        self._grants[robot].send(self.floor.on_report(robot, report, now))
        if len(self.floor.moves) != moves:
            self._tick()
