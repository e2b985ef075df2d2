"""The agent of a robot that plays a game: it answers the floor's observations."""

import time
from typing import Any

from std_msgs.msg import Float64MultiArray, String

from icl_robot.errors import UserError
from icl_robot.estimator import Table
from icl_robot.policy.file import Policy
from icl_robot.ros import cdr, messages
from icl_robot.ros.base_node import Health
from icl_robot.ros.messages import LATCHED, PROMPT, ArrayPublisher
from icl_robot.ros.nodes.lifecycle import AgentNode, Groups
from icl_robot.runtime.controller import Controller
from icl_robot.runtime.grid.agent import Agent
from icl_robot.runtime.protocol import Extra, FloorInfo, Observation
from icl_robot.settings.choice import Choice
from icl_robot.settings.nodes import AgentSettings


class Node(AgentNode[Agent, AgentSettings]):
    def __init__(self) -> None:
        super().__init__(AgentSettings)
        self._pace: Any = None
        self._extras: dict[str, ArrayPublisher] = {}
        self._game: Choice | None = None
        self._refusal: str | None = None
        self._actions = ArrayPublisher(self, "action")
        self._shadow_actions = ArrayPublisher(self, "shadow_action")
        self._observations = self.create_subscription(
            Float64MultiArray, "observation", self._on_observation, PROMPT, raw=True
        )
        info_topic = f"{self.get_namespace().rpartition('/')[0]}/floor/info"
        self.listen(String, info_topic, self._on_floor_info, LATCHED)
        self.autostart()

    def set_up(self, policy: Policy, table: Table | None) -> Agent:
        settings = self.given.settings
        agent = Agent(Controller(policy, settings.seed, settings.robot, table))
        agent.game, agent.rate_hz = self._game, settings.rate_hz
        return agent

    def rewire(self, agent: Agent) -> None:
        for name in agent.controller.policy.metadata.extras.keys() - self._extras.keys():
            self._extras[name] = ArrayPublisher(self, f"outputs/{name}")

    def tear_down(self) -> None:
        for output in self._extras.values():
            self.destroy_publisher(output.publisher)
        self._extras = {}

    def resume(self, agent: Agent, rate_hz: float) -> None:
        agent.heard_s, agent.rate_hz = time.monotonic(), rate_hz
        self._set_pace(rate_hz)

    def pause(self, agent: Agent) -> None:
        self._set_pace(0)
        agent.pause()

    def agent_health(self, agent: Agent) -> Health:
        found = [self._refusal, agent.controller.drift.warning]
        found += self.silent(
            self._observations, agent.heard_s, "Is a floor running for this robot?"
        )
        return Health([each for each in found if each], agent.counts)

    def describe(self, agent: Agent) -> tuple[str, Groups]:
        summary, groups = agent.describe()
        groups["input_ages_s"] = {"observation": time.monotonic() - agent.heard_s}
        return self._refusal or summary, groups

    def _set_pace(self, rate_hz: float) -> None:
        if self._pace:
            self.destroy_timer(self._pace)
        self._pace = self.create_timer(1 / rate_hz, self._decide) if rate_hz else None

    def _on_floor_info(self, message: String) -> None:
        info = messages.from_text(FloorInfo, message)
        self._game = info.game
        if self.agent:
            self.agent.game = info.game
        self.move_to(info.site)

    def _on_observation(self, data: bytes) -> None:
        if not ((agent := self.agent) and self.active):
            return
        agent.heard_s = time.monotonic()
        try:
            observation = Observation.unpack(*cdr.read_array(data))
            reply = agent.receive(observation)
        except UserError as error:
            self._refuse(agent, error)
            return
        if agent.renewed_identity(observation.run):
            self.publish_identity(agent)
        if reply:
            self._actions.send(reply)
            self.publish_estimator_updates(agent, agent.learn())
            self.poll_swap()  # the next episode may follow at once
        elif not self._pace:
            self._decide()

    def _decide(self) -> None:
        if not (agent := self.agent):
            return
        try:
            action = agent.decide()
        except UserError as error:
            self._refuse(agent, error)
            return
        if action:
            self._actions.send(action)
            self._refusal = None
            for name, values in agent.controller.episode.extras.items():
                self._extras[name].send(Extra(*action[:3], values))
            if followed := agent.follow():
                self._shadow_actions.send(followed)
            self.publish_state(agent)

    def _refuse(self, agent: Agent, error: UserError) -> None:
        agent.pause()
        agent.counts["refused observations"] += 1
        self._refusal = f"An observation was refused: {error}"
