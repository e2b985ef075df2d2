"""What every agent node has: its lifecycle, its policies, and the estimators that it keeps."""

import time
from collections import Counter, deque
from collections.abc import Iterable
from typing import Any, Generic, Protocol, TypeVar

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.lifecycle import TransitionCallbackReturn
from std_msgs.msg import String
from std_srvs.srv import Trigger

from icl_robot.errors import UserError
from icl_robot.estimator import Table
from icl_robot.policy.file import Policy
from icl_robot.ros import messages
from icl_robot.ros.base_node import BaseNode, Health
from icl_robot.ros.messages import LATCHED, PROMPT, STREAM
from icl_robot.ros.nodes.heartbeat import Heartbeat
from icl_robot.ros.parameters import Parameters
from icl_robot.ros.policy_transfer import PolicyServer
from icl_robot.ros.rclpy_internals import Lifecycle
from icl_robot.runtime.protocol import NEVER, EstimatorUpdate
from icl_robot.runtime.swapping.comparison import pooled
from icl_robot.runtime.swapping.deployment import Deployment, Swappable
from icl_robot.runtime.swapping.protocol import REPLY, REQUEST, SwapReply, SwapRequest
from icl_robot.settings.nodes import AgentSettings

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE
SWAP_POLL_S = 0.05
STATE_S = 0.05
"""`agent/state` is published no more often than this."""

Groups = dict[str, dict[str, object]]


class Decider(Swappable, Protocol):
    counts: Counter[str]

    @property
    def goal_text(self) -> str: ...


A = TypeVar("A", bound=Decider)
S = TypeVar("S", bound=AgentSettings)


class AgentNode(Lifecycle, BaseNode, Generic[A, S]):
    """Configuring loads the policy and the estimator. Only an active node acts, and has a
    heartbeat.

    A subclass fills in the methods below `autostart`, which it calls at the end of `__init__`.
    """

    def __init__(self, kind: type[S]) -> None:
        BaseNode.__init__(self, "agent")
        Lifecycle.__init__(self)
        self.agent: A | None = None
        self.active = False
        self.given = Parameters(self, kind, self._change)
        self._state, self._shown_s = self.state_publisher("agent/state"), NEVER
        self._deployment: Deployment | None = None
        self._site = ""
        self._heartbeat: Heartbeat | None = None
        self._decided: deque[tuple[float, int]] = deque(maxlen=4)
        """The time and the count of decisions, at each of the last few health checks."""
        self._policy_server = PolicyServer(self)
        self._identities = [
            self.create_publisher(String, topic, LATCHED) for topic in ("policy", "shadow_policy")
        ]
        self._announced: list[Any] = [None, None]
        """The controllers of those two policies."""
        self._changes = 0
        self._estimates = self.create_publisher(DiagnosticArray, "estimator", STREAM)
        self._replies = self.create_publisher(String, REPLY, PROMPT)
        self.listen(String, REQUEST, self._on_swap_request, PROMPT)
        self._swap_timer = self.every(SWAP_POLL_S, self.poll_swap)
        self._swap_timer.cancel()
        self.create_service(Trigger, "reset_estimator", self._on_reset)

    def autostart(self) -> None:
        if self.given.settings.autostart:
            self._load()  # outside the transition, so that bad input ends the process
            self.trigger_configure()
            self.trigger_activate()

    def set_up(self, policy: Policy, table: Table | None) -> A:
        """Make the agent."""
        raise NotImplementedError

    def rewire(self, agent: A) -> None:
        """Fit the node's topics to the agent's policies, which are new or have changed."""
        raise NotImplementedError

    def tear_down(self) -> None:
        """Undo `set_up` and `rewire`, also if they failed half way."""
        raise NotImplementedError

    def resume(self, agent: A, rate_hz: float) -> None:
        """Start to decide, or go on at another rate."""
        raise NotImplementedError

    def pause(self, agent: A) -> None:
        raise NotImplementedError

    def agent_health(self, agent: A) -> Health:
        raise NotImplementedError

    def check_change(self, settings: S) -> None:
        """Raise UserError for parameters that cannot be set even on an unconfigured node."""

    def describe(self, agent: A) -> tuple[str, Groups]:
        """A summary and groups of named values, for `agent/state`."""
        raise NotImplementedError

    def publish_identity(self, agent: A) -> None:
        self._identities[0].publish(messages.to_text(agent.controller.identity()))

    def publish_estimator_updates(self, agent: A, updates: Iterable[EstimatorUpdate]) -> None:
        assert self._deployment
        for update in updates:
            self._deployment.learned(agent, update)
            self._estimates.publish(messages.from_estimator_update(self.get_clock().now(), update))

    def publish_state(self, agent: A) -> None:
        if not (self._state.wanted and self._deployment):
            return
        if (now := time.monotonic()) - self._shown_s < STATE_S:
            return
        self._shown_s, controller = now, agent.controller
        summary, groups = self.describe(agent)
        then_s, made = self._decided[0] if self._decided else (NEVER, 0)
        own: dict[str, object] = {
            "policy": controller.policy.path.name,
            "sha256": controller.policy.sha256[:12],
            "goal": agent.goal_text,
            "decisions_hz": (agent.counts["decisions"] - made) / max(now - then_s, 1),
            "episodes": round(sum(self._deployment.current.rewards.table().counts)),
            "drift": controller.drift.warning or "",
        }
        if (table := controller.estimator.table()).keys:
            _, own["mu"], deviation = pooled(table)
            own["sigma"] = max(deviation, controller.estimator.settings.sigma_floor)
        groups = {"agent": own} | groups | self._deployment.describe(agent)
        self._state.publish(groups, summary if self.active else "The agent is not active.")

    def move_to(self, site: str) -> None:
        """Set the hash of the floor's map."""
        self._site = site
        if self.agent and self._deployment and self._deployment.move_to(self.agent, site):
            self.publish_identity(self.agent)

    def poll_swap(self) -> None:
        """Call it only between decisions."""
        if (agent := self.agent) and (deployment := self._deployment):
            deployment.poll(agent, time.monotonic())
            if deployment.changes != self._changes:
                self._announce(agent, deployment)
            if deployment.busy:
                return
        if not self._swap_timer.is_canceled():
            self._swap_timer.cancel()

    def on_configure(self, state: Any) -> Any:
        try:
            self._load()
        except UserError as error:
            self.get_logger().error(str(error))
            self.on_cleanup()
            return FAILURE
        return SUCCESS

    def on_activate(self, state: Any) -> Any:
        assert self.agent
        self.active, self._heartbeat = True, Heartbeat(self, "heartbeat")
        self.resume(self.agent, self.given.settings.rate_hz)
        return SUCCESS

    def on_deactivate(self, state: Any = None) -> Any:
        if self.agent and self._heartbeat:
            self.pause(self.agent)
            self._heartbeat.stop()
        self.active, self._heartbeat = False, None
        return SUCCESS

    def on_cleanup(self, state: Any = None) -> Any:
        if self._deployment:
            self._deployment.close()
        self.tear_down()
        self.agent, self._deployment, self._policy_server.files = None, None, {}
        return SUCCESS

    def on_shutdown(self, state: Any) -> Any:
        self.close()
        return SUCCESS

    def close(self) -> None:
        self.on_deactivate()
        self.on_cleanup()

    def health(self) -> Health:
        if not ((agent := self.agent) and self._deployment):
            return Health([], {"active": False})
        problems, figures = self.agent_health(agent) if self.active else Health([], {})
        if (
            estimator_store := self._deployment.current.estimator_store
        ) and estimator_store.problem:
            problems.append(estimator_store.problem)
        self._decided.append((time.monotonic(), agent.counts["decisions"]))
        self.publish_state(agent)
        return Health(problems, {"active": self.active, **figures})

    def _load(self) -> None:
        if self.agent:
            return
        robot_ns, warn = self.get_namespace(), self._warn
        self._deployment = deployment = Deployment(self.given.settings, robot_ns, warn)
        agent = self.set_up(deployment.current.policy, deployment.current.table)
        deployment.move_to(agent, self._site)
        deployment.start_shadow(agent)
        self._announce(agent, deployment)
        self.agent = agent
        self._decided.clear()

    def _warn(self, text: str) -> None:
        self.get_logger().warning(text)

    def _announce(self, agent: A, deployment: Deployment) -> None:
        self._changes, self._policy_server.files = deployment.changes, deployment.contents
        controllers = [agent.controller, agent.shadow and agent.shadow.controller]
        for index, controller in enumerate(controllers):
            if controller and controller is not self._announced[index]:
                self._identities[index].publish(messages.to_text(controller.identity()))
                policy, provider = controller.policy, self.given.settings.providers[0]
                self.get_logger().info(
                    f"Runs {policy.path} (SHA-256 {policy.sha256[:12]}) on {provider}"
                    f"{', as a shadow' * index}."
                )
        self._announced = controllers
        self.rewire(agent)

    def _on_swap_request(self, message: String) -> None:
        request = messages.from_text(SwapRequest, message)
        if self.agent and self._deployment:
            reply = self._deployment.on_request(self.agent, request)
            if self._swap_timer.is_canceled():
                self._swap_timer.reset()
        else:
            reply = SwapReply(id=request.id, state="refused", text="Its agent is not configured.")
        self._replies.publish(messages.to_text(reply))

    def _change(self, settings: S, names: set[str]) -> None:
        if self.agent and names != {"rate_hz"}:
            raise UserError("Only rate_hz can change now. Deactivate and clean up the node first.")
        self.check_change(settings)
        if self.agent and self.active:
            self.resume(self.agent, settings.rate_hz)

    def _on_reset(self, request: Any, response: Any) -> Any:
        if not (self.agent and self._deployment):
            response.message = "The node is not configured, so it has no estimator."
            return response
        self._deployment.forget(self.agent)
        self.publish_identity(self.agent)
        response.success, response.message = True, "The estimator is as training left it."
        return response
