"""One robot's policy and estimator, as a lifecycle node."""

import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.lifecycle import LifecycleNodeMixin, TransitionCallbackReturn
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import Trigger

from icl_robot.errors import UserError
from icl_robot.policy.file import Policy
from icl_robot.ros import messages
from icl_robot.ros.messages import LATCHED, PROMPT, STREAM, Outlet
from icl_robot.ros.nodes.heartbeat import Heartbeat
from icl_robot.ros.parameters import Parameters
from icl_robot.ros.shell import Health, Shell
from icl_robot.runtime.agent import Agent
from icl_robot.runtime.controller import Controller
from icl_robot.runtime.memory import Memory
from icl_robot.runtime.protocol import Extra, Observation
from icl_robot.settings.nodes import AgentSettings

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class Node(LifecycleNodeMixin, Shell):
    """Configuring loads the policy and the estimator. Only an active node answers or beats."""

    def __init__(self) -> None:
        Shell.__init__(self, "agent")
        LifecycleNodeMixin.__init__(self, enable_communication_interface=True)
        self._agent: Agent | None = None
        self._memory: Memory | None = None
        self._heartbeat: Heartbeat | None = None
        self._pace: Any = None
        self._extras: dict[str, Outlet] = {}
        self._heard_s = 0.0
        self._refusal: str | None = None
        self._given = Parameters(self, AgentSettings, self._change)
        self._actions = Outlet(self, "action")
        self._identity = self.create_publisher(String, "policy", LATCHED)
        self._estimates = self.create_publisher(DiagnosticArray, "estimator", STREAM)
        self._observations = self.create_subscription(
            Float64MultiArray, "observation", self._on_observation, PROMPT
        )
        self.create_service(Trigger, "reset_estimator", self._on_reset)
        if self._given.settings.autostart:
            self._load()  # outside the transition, so that bad input ends the process
            self.trigger_configure()
            self.trigger_activate()

    def _LifecycleNodeMixin__change_state(self, transition_id: int) -> Any:
        """Before Kilted, rclpy ends the process on a request from the wrong state."""
        if all(transition_id != each[0] for each in self._state_machine.available_transitions):
            return FAILURE
        return super()._LifecycleNodeMixin__change_state(transition_id)

    def on_configure(self, state: Any) -> Any:
        try:
            self._load()
        except UserError as error:
            self.get_logger().error(str(error))
            return FAILURE
        return SUCCESS

    def on_activate(self, state: Any) -> Any:
        self._heard_s = time.monotonic()
        self._heartbeat = Heartbeat(self, "heartbeat")
        self._set_pace(self._given.settings.rate_hz)
        return SUCCESS

    def on_deactivate(self, state: Any = None) -> Any:
        self._set_pace(0)
        if self._heartbeat:
            self._heartbeat.stop()
        if self._agent:
            self._agent.pause()
        self._heartbeat = None
        return SUCCESS

    def on_cleanup(self, state: Any = None) -> Any:
        if self._memory:
            self._memory.close()
        for outlet in self._extras.values():
            self.destroy_publisher(outlet.publisher)
        self._agent, self._memory, self._extras = None, None, {}
        return SUCCESS

    def on_shutdown(self, state: Any) -> Any:
        self.close()
        return SUCCESS

    def close(self) -> None:
        self.on_deactivate()
        self.on_cleanup()

    def health(self) -> Health:
        if not (self._agent and self._heartbeat):
            return Health([], {"active": False})
        found = [self._refusal, self._agent.controller.drift.warning]
        found += [self._memory.problem] if self._memory else []
        found += self.silent(
            self._observations, self._heard_s, "Is a floor running for this robot?"
        )
        return Health([each for each in found if each], {"active": True, **self._agent.counts})

    def _load(self) -> None:
        if self._agent:
            return
        settings = self._given.settings
        policy, table = Policy.load(settings.policy, settings.providers), None
        if settings.remember:
            warn = self.get_logger().warning
            self._memory = Memory(settings.state_folder, self.get_namespace(), policy.sha256, warn)
            table = self._memory.load()
        self._agent = Agent(Controller(policy, settings.seed, settings.robot, table))
        self._extras = {name: Outlet(self, f"outputs/{name}") for name in policy.card.extras}
        self._identity.publish(messages.to_text(self._agent.identity()))

    def _change(self, settings: AgentSettings, names: set[str]) -> None:
        if self._agent and names != {"rate_hz"}:
            raise UserError("Only rate_hz can change now. Deactivate and clean up the node first.")
        if self._heartbeat:
            self._set_pace(settings.rate_hz)

    def _set_pace(self, rate_hz: float) -> None:
        if self._pace:
            self.destroy_timer(self._pace)
        self._pace = self.create_timer(1 / rate_hz, self._decide) if rate_hz else None

    def _on_observation(self, message: Float64MultiArray) -> None:
        if not (self._agent and self._heartbeat):
            return
        self._heard_s = time.monotonic()
        try:
            observation = Observation.unpack(*messages.contents(message))
            reply = self._agent.receive(observation)
        except UserError as error:
            self._refuse(self._agent, error)
            return
        if identity := self._agent.renewed_identity(observation.run):
            self._identity.publish(messages.to_text(identity))
        if reply:
            self._actions.send(reply)
            self._learn(self._agent)
        elif not self._pace:
            self._decide()

    def _decide(self) -> None:
        if not (agent := self._agent):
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

    def _learn(self, agent: Agent) -> None:
        for lesson in agent.learn():
            if self._memory:
                self._memory.store(agent.controller.estimator.table())
            self._estimates.publish(messages.from_lesson(self.get_clock().now(), lesson))

    def _refuse(self, agent: Agent, error: UserError) -> None:
        agent.pause()
        agent.counts["refused observations"] += 1
        self._refusal = f"An observation was refused: {error}"

    def _on_reset(self, request: Any, response: Any) -> Any:
        if not self._agent:
            response.message = "The node is not configured, so it has no estimator."
            return response
        self._agent.controller.forget()
        if self._memory:
            self._memory.store(self._agent.controller.estimator.table())
        self._identity.publish(messages.to_text(self._agent.identity()))
        response.success, response.message = True, "The estimator is as training left it."
        return response
