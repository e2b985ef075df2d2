"""Shows a run in the terminal, and lets a person play in it."""

import time
from contextlib import ExitStack
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from pydantic import RootModel
from std_msgs.msg import Float64MultiArray, String

from icl_robot.cli.view.keyboard import KEYS_HELP, keys_pressed, open_terminal
from icl_robot.cli.view.scoreboard import Scoreboard
from icl_robot.games.catalogue import make_game
from icl_robot.games.picture import Picture
from icl_robot.ros import messages
from icl_robot.ros.base_node import BaseNode
from icl_robot.ros.messages import LATCHED, STREAM, ArrayPublisher
from icl_robot.ros.nodes.follower import Follower
from icl_robot.ros.nodes.heartbeat import Heartbeat
from icl_robot.ros.parameters import Parameters
from icl_robot.runtime.grid.person import HumanAgent
from icl_robot.runtime.protocol import EstimatorUpdate, Extra, FloorInfo, Observation, Result
from icl_robot.settings.base import parse_json
from icl_robot.settings.nodes import MonitorSettings


class Node(BaseNode):
    def __init__(self) -> None:
        super().__init__("monitor")
        settings = Parameters(self, MonitorSettings).settings
        self._exits = ExitStack()
        terminal = pressed = None
        if settings.keyboard or (settings.terminal and settings.live):
            terminal = self._exits.enter_context(open_terminal())
            if settings.keyboard:
                pressed = self._exits.enter_context(keys_pressed(terminal.fileno()))
        self._board = board = self._exits.enter_context(Scoreboard(settings, terminal))
        self.listen(String, "floor/info", self._on_info, LATCHED)
        self.listen(String, "supervisor/summary", self._on_summary, LATCHED)
        needed = [self.listen(String, "floor/results", self._on_result, STREAM)]
        for name in settings.robots:
            if name != settings.keyboard:
                topic, on_estimator_update = (
                    f"{name}/estimator",
                    partial(self._on_estimator_update, name),
                )
                needed.append(self.listen(DiagnosticArray, topic, on_estimator_update, STREAM))
        if board.live:
            self.listen(String, "floor/picture", self._on_picture, 1)
            self.listen(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)
            for name, outputs in settings.outputs.items():
                for output in outputs:
                    on_extra = partial(self._on_extra, name, output)
                    topic = f"{name}/outputs/{output}"
                    self.listen(Float64MultiArray, topic, on_extra, 10)
        if pressed and (agent_state := settings.keyboard):
            self._pressed = pressed
            self._person = HumanAgent(make_game(settings.game), settings.robots.index(agent_state))
            self._actions = ArrayPublisher(self, f"{agent_state}/action")
            self.listen(Float64MultiArray, f"{agent_state}/observation", self._on_turn, STREAM)
            self._exits.callback(Heartbeat(self, f"{agent_state}/heartbeat").stop)
            self.every(0.02, self._on_keys)
        self._follower = Follower(self, needed)
        self.every(0.05, self._show)

    def close(self) -> None:
        self._exits.close()

    def _on_info(self, message: String) -> None:
        self._board.scene.episodes = messages.from_text(FloorInfo, message).episodes

    def _on_summary(self, message: String) -> None:
        self._board.simulation = parse_json(RootModel[Any], message.data, "a summary").root

    def _on_result(self, message: String) -> None:
        self._board.add_result(messages.from_text(Result, message), time.monotonic())
        self._report_progress()

    def _on_estimator_update(self, name: str, message: DiagnosticArray) -> None:
        self._board.add_estimator_update(name, EstimatorUpdate.unpack(message))
        self._report_progress()

    def _on_picture(self, message: String) -> None:
        self._board.scene.picture = messages.from_text(Picture, message)

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.name == f"{self.get_namespace().rstrip('/')}/floor":
                self._board.scene.problems = "" if status.level == status.OK else status.message

    def _on_extra(self, name: str, output: str, message: Float64MultiArray) -> None:
        extra = Extra.unpack(*messages.contents(message))
        self._board.scene.outputs[name, output] = extra.values.tolist()

    def _on_turn(self, message: Float64MultiArray) -> None:
        if reply := self._person.receive(Observation.unpack(*messages.contents(message))):
            self._actions.send(reply)
        self._board.scene.prompt = f"{self._person.briefing}\n{KEYS_HELP}"

    def _on_keys(self) -> None:
        for name in self._pressed():
            self.done |= name == "quit"
            self._person.press(name)
        if action := self._person.decide():
            self._actions.send(action)

    def _show(self) -> None:
        self._report_progress()
        self._board.draw()

    def _report_progress(self) -> None:
        if (episodes := self._board.flush(time.monotonic())) is not None:
            self._follower.seen(episodes)
