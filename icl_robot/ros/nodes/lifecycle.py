"""What every agent node has: its lifecycle, its policy, and the estimator that it keeps."""

from collections.abc import Iterable
from typing import Any, Generic, Protocol, TypeVar

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.lifecycle import LifecycleNodeMixin, TransitionCallbackReturn
from std_msgs.msg import String
from std_srvs.srv import Trigger

from icl_robot.errors import UserError
from icl_robot.estimator import Table
from icl_robot.policy.file import MAX_BYTES, Policy
from icl_robot.ros import messages
from icl_robot.ros.messages import LATCHED, STREAM
from icl_robot.ros.nodes.heartbeat import Heartbeat
from icl_robot.ros.parameters import Parameters
from icl_robot.ros.policy_transfer import PolicyServer
from icl_robot.ros.shell import Health, Shell
from icl_robot.runtime.memory import Memory
from icl_robot.runtime.protocol import Identity, Lesson
from icl_robot.settings.files import read_bytes
from icl_robot.settings.nodes import AgentSettings
from icl_robot.settings.shipped import find_policy

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class Learner(Protocol):
    def identity(self) -> Identity: ...

    def table(self) -> Table: ...

    def forget(self) -> None: ...


A = TypeVar("A", bound=Learner)
S = TypeVar("S", bound=AgentSettings)


class AgentNode(LifecycleNodeMixin, Shell, Generic[A, S]):
    """Configuring loads the policy and the estimator. Only an active node decides or beats.

    A subclass fills in the methods below `autostart`, which it calls at the end of `__init__`.
    """

    def __init__(self, kind: type[S]) -> None:
        Shell.__init__(self, "agent")
        LifecycleNodeMixin.__init__(self, enable_communication_interface=True)
        self.agent: A | None = None
        self.active = False
        self.given = Parameters(self, kind, self._change)
        self.state = self.readable("agent/state")
        self._memory: Memory | None = None
        self._site = self._floors_site = ""
        """The map that the estimator has learned on, and the one that the floor plays on."""
        self._heartbeat: Heartbeat | None = None
        self._policy_server = PolicyServer(self)
        self._identity = self.create_publisher(String, "policy", LATCHED)
        self._estimates = self.create_publisher(DiagnosticArray, "estimator", STREAM)
        self.create_service(Trigger, "reset_estimator", self._on_reset)

    def autostart(self) -> None:
        if self.given.settings.autostart:
            self._load()  # outside the transition, so that bad input ends the process
            self.trigger_configure()
            self.trigger_activate()

    def set_up(self, policy: Policy, table: Table | None) -> A:
        """Make the agent, and the topics that depend on its policy."""
        raise NotImplementedError

    def tear_down(self) -> None:
        """Undo `set_up`, also one that failed half way."""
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

    def publish_identity(self, identity: Identity) -> None:
        self._identity.publish(messages.to_text(identity))

    def publish_lessons(self, agent: A, lessons: Iterable[Lesson]) -> None:
        for lesson in lessons:
            self._remember(agent)
            self._estimates.publish(messages.from_lesson(self.get_clock().now(), lesson))

    def move_to(self, site: str) -> None:
        """The floor has named its map. What was learned on another says nothing about this one."""
        self._floors_site = site
        if not (self.agent and site) or site == self._site:
            return
        elsewhere, self._site = bool(self._site), site
        if elsewhere:
            self.agent.forget()
            self.publish_identity(self.agent.identity())
        if self._memory:
            self._memory.move_to(site)
            if self._memory.path.exists():
                self._remember(self.agent)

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
        if self._memory:
            self._memory.close()
        self.tear_down()
        self.agent, self._memory, self._policy_server.files = None, None, {}
        return SUCCESS

    def on_shutdown(self, state: Any) -> Any:
        self.close()
        return SUCCESS

    def close(self) -> None:
        self.on_deactivate()
        self.on_cleanup()

    def health(self) -> Health:
        if not (self.agent and self.active):
            return Health([], {"active": False})
        problems, figures = self.agent_health(self.agent)
        if self._memory and self._memory.problem:
            problems.append(self._memory.problem)
        return Health(problems, {"active": True, **figures})

    def _load(self) -> None:
        if self.agent:
            return
        settings, log = self.given.settings, self.get_logger()
        path = find_policy(settings.policy)
        content = read_bytes(path, MAX_BYTES)
        policy, table = Policy(content, path, settings.providers), None
        if settings.remember:
            home = self.get_namespace()
            self._memory = Memory(settings.state_folder, home, policy.sha256, log.warning)
            table = self._memory.load()
        self.agent = self.set_up(policy, table)
        self._policy_server.files = {policy.sha256: content}
        self.publish_identity(self.agent.identity())
        self._site = self._memory.site if self._memory else ""
        self.move_to(self._floors_site)
        log.info(f"Runs {path} (SHA-256 {policy.sha256[:12]}) on {settings.providers[0]}.")

    def _change(self, settings: S, names: set[str]) -> None:
        if self.agent and names != {"rate_hz"}:
            raise UserError("Only rate_hz can change now. Deactivate and clean up the node first.")
        self.check_change(settings)
        if self.agent and self.active:
            self.resume(self.agent, settings.rate_hz)

    def _remember(self, agent: A) -> None:
        if self._memory:
            self._memory.store(agent.table())

    def _on_reset(self, request: Any, response: Any) -> Any:
        if not self.agent:
            response.message = "The node is not configured, so it has no estimator."
            return response
        self.agent.forget()
        self._remember(self.agent)
        self.publish_identity(self.agent.identity())
        response.success, response.message = True, "The estimator is as training left it."
        return response
