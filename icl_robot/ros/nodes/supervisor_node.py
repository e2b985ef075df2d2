"""Hands simulated robots their goals, and says how the run went."""

import math
import sys
import time
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import String

from icl_robot.errors import RunError
from icl_robot.ros import messages, motion
from icl_robot.ros.base_node import BaseNode
from icl_robot.ros.messages import LATCHED, NEWEST, STREAM
from icl_robot.ros.motion import RECENT
from icl_robot.ros.nodes.driver import fill_pose
from icl_robot.ros.parameters import Parameters
from icl_robot.runtime.sensor.protocol import (
    DECISION,
    GOAL_ECHO,
    INFO,
    RESULT,
    WORK,
    AgentInfo,
    GoalResult,
    WorkState,
)
from icl_robot.runtime.watchdog.protocol import Report
from icl_robot.settings.world import SupervisorSettings
from icl_robot.simulation.results import CONTACTS, SUMMARY, TRUTH, Contact
from icl_robot.simulation.supervisor import Supervisor, Watched


class Node(BaseNode):
    def __init__(self) -> None:
        super().__init__("supervisor")
        self._settings = settings = Parameters(self, SupervisorSettings).settings
        self._supervisor, self._goals = Supervisor(settings), {}
        for robot in self._supervisor.robots:
            name, truth = robot.name, TRUTH if settings.physics else "mock/truth"
            self.listen(Odometry, f"{name}/{truth}", partial(self._on_truth, robot), RECENT)
            motion.ArraySubscription(
                self, f"{name}/{motion.REPORT}", Report.unpack, robot.on_report, self.drop
            )
            if settings.work:
                self.listen(String, f"{name}/{WORK}", partial(self._on_work, robot), NEWEST)
            elif not settings.grid:
                self.listen(String, f"{name}/{RESULT}", partial(self._on_result, robot), STREAM)
            if settings.world.goals_m:
                self._goals[robot] = self.create_publisher(PoseStamped, f"{name}/goal_pose", 1)
                self.listen(PoseStamped, f"{name}/{GOAL_ECHO}", partial(self._on_echo, robot), 1)
                self.listen(String, f"{name}/{INFO}", partial(self._on_info, robot), LATCHED)
        self.listen(String, CONTACTS, self._on_contact, STREAM)
        self._summaries = self.create_publisher(String, SUMMARY, LATCHED)
        if topics := ", ".join(map(self.resolve_topic_name, settings.awaited)):
            print(f"The robots move when you publish to {topics}. Ctrl-C ends it.", file=sys.stderr)
        self.every(0.1, self._tick)
        self.every(1.0, self._publish_summary)

    def close(self) -> None:
        summary = self._supervisor.summary()
        if self._settings.json_summary:
            print(summary.model_dump_json(), flush=True)
        elif not self._settings.work and any(robot.true_pose for robot in summary.robots.values()):
            print(summary, flush=True)

    def _tick(self) -> None:
        supervisor, now = self._supervisor, time.monotonic()
        if message := supervisor.needs_person(now):
            raise RunError(message)
        self.done = supervisor.finished
        for robot, publisher in self._goals.items():
            if self._is_heard(robot) and (due := supervisor.goal_for(robot, now)):
                goal = PoseStamped()
                goal.header.stamp, goal.header.frame_id = self.get_clock().now().to_msg(), due[1]
                fill_pose(goal.pose, due[0])
                publisher.publish(goal)

    def _is_heard(self, robot: Watched) -> bool:
        decisions = self.resolve_topic_name(f"{robot.name}/{DECISION}")
        unrecorded = self._settings.recorded and not self.count_subscribers(decisions)
        return self._goals[robot].get_subscription_count() > 0 and not unrecorded

    def _publish_summary(self) -> None:
        if self._summaries.get_subscription_count():
            self._summaries.publish(messages.to_text(self._supervisor.summary()))

    def _on_truth(self, robot: Watched, message: Odometry) -> None:
        robot.on_truth(motion.to_reading(message).pose, time.monotonic())

    def _on_work(self, robot: Watched, message: String) -> None:
        robot.on_work(messages.from_text(WorkState, message), time.monotonic())

    def _on_info(self, robot: Watched, message: String) -> None:
        self._supervisor.on_agent(robot, messages.from_text(AgentInfo, message).run)

    def _on_echo(self, robot: Watched, _: Any) -> None:
        robot.resend_s = math.inf

    def _on_result(self, robot: Watched, message: String) -> None:
        trip = self._supervisor.on_result(robot, messages.from_text(GoalResult, message))
        if trip and not self._settings.json_summary:
            print(f"goal {len(self._supervisor.trips) - 1}: {trip}", flush=True)

    def _on_contact(self, message: String) -> None:
        self._supervisor.contacts.append(messages.from_text(Contact, message))
        self._publish_summary()
