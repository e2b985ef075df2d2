"""The agent of a robot with no floor: it reads the sensors, and drives to each goal."""

import time
from typing import Any

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from std_msgs.msg import Float64, Float64MultiArray, String
from std_srvs.srv import Trigger

from icl_robot.errors import UserError
from icl_robot.estimator import Table
from icl_robot.policy.file import Policy
from icl_robot.ros import cdr, messages, motion, transforms
from icl_robot.ros.base_node import Health
from icl_robot.ros.fastdds.profiles import keep_off_shared_memory
from icl_robot.ros.messages import LATCHED, STREAM, ArrayPublisher
from icl_robot.ros.motion import RECENT
from icl_robot.ros.nodes.backstop import Backstop
from icl_robot.ros.nodes.lifecycle import AgentNode, Groups
from icl_robot.ros.nodes.sensor_subscriptions import SensorSubscriptions, goal_topic_problem
from icl_robot.runtime.estimator_store import EstimatorStore
from icl_robot.runtime.protocol import EstimatorUpdate
from icl_robot.runtime.sensor import protocol
from icl_robot.runtime.sensor.agent import SensorAgent, Time
from icl_robot.runtime.sensor.controller import SensorController
from icl_robot.runtime.sensor.protocol import AgentInfo, Decision, GoalResult, Plan, WorkState
from icl_robot.runtime.sensor.status import describe
from icl_robot.runtime.sensor.work import site_id
from icl_robot.runtime.watchdog.protocol import Report
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.sensing.occupancy_map import MapSketch
from icl_robot.settings.sensor_agent import SensorAgentSettings

LEAVING = "The agent was deactivated, or is exiting."
EXPECTED = ("reached", "replaced", "cancelled")
"""The other outcomes are logged as warnings."""
RECORDER_WAIT_S, RECORDER_SETTLES_S = 15, 2
"""How long work waits for a recorder, and then for that to subscribe to the sensors too."""
PLAN_POINTS = 200


class Node(AgentNode[SensorAgent, SensorAgentSettings]):
    """It asks the watchdog for velocities. To the base itself it sends nothing but zeros."""

    def __init__(self) -> None:
        keep_off_shared_memory()
        super().__init__(SensorAgentSettings)
        settings = self.given.settings
        self._body = settings.wired, settings.goal_topic, settings.map, settings.work
        self._simulated = self.get_parameter("use_sim_time").value
        self._sensors: SensorSubscriptions | None = None
        self._tf: transforms.Transforms | None = None
        self._outputs: dict[str, Any] = {}
        self._info: AgentInfo | None = None
        self._stations: EstimatorStore | None = None
        self._stored_updates, self._unready_s = 0, RECORDER_WAIT_S
        self._sketch: MapSketch | None = None
        if settings.map:
            self._plans = self.create_publisher(Path, protocol.PLAN, 1)
        if settings.work:
            self._work = self.create_publisher(String, protocol.WORK, 10)
        self._backstop = Backstop(self, settings.wired, self._on_report)
        self._commands = ArrayPublisher(self, motion.COMMAND, RECENT)
        self._decisions = ArrayPublisher(self, protocol.DECISION)
        self._shadow_decisions = ArrayPublisher(self, protocol.SHADOW_DECISION)
        self._results = self.create_publisher(String, protocol.RESULT, STREAM)
        self._echo = self.create_publisher(PoseStamped, protocol.GOAL_ECHO, STREAM)
        self._infos = self.create_publisher(String, protocol.INFO, LATCHED)
        clock = {} if self._simulated else {"clock": self._steady}
        self._timer = self.create_timer(1.0, self._on_timer, **clock)
        self._rewards = self.listen(Float64, "reward", self._on_reward, STREAM)
        self.create_service(Trigger, "cancel_goal", self._on_cancel)
        self.autostart()
        # Last, since a sender that waits for a subscriber takes this one to mean that we are ready.
        self._goals = self.create_subscription(PoseStamped, settings.goal_topic, self._on_goal, 10)

    def set_up(self, policy: Policy, table: Table | None) -> SensorAgent:
        settings = self.given.settings
        controller = SensorController(policy, settings.seed, settings.robot, table, settings.wired)
        if transforms.installed():
            self._tf = transforms.Transforms(self)
        if settings.work and settings.remember:
            name, home = site_id(settings.work), self.get_namespace()
            self._stations = EstimatorStore(settings.state_folder, home, name, self._warn, False)
        stations, self._stored_updates = self._stations.load() if self._stations else None, 0
        agent = SensorAgent(controller, settings, self._tf, not self._simulated, stations)
        if agent.navigator:
            self._sketch = MapSketch.of(agent.navigator.grid)
        agent.unready = "It waits for the recorder." if settings.await_recorder else None
        self._sensors = SensorSubscriptions(self, agent, settings.wired, self._now, self._serve)
        return agent

    def rewire(self, agent: SensorAgent) -> None:
        assert self._sensors
        self._sensors.update()
        for name in set(agent.description.published) - self._outputs.keys():
            topic = f"outputs/{name}"
            self._outputs[name] = self.create_publisher(Float64MultiArray, topic, STREAM)
        self._publish_info(agent)

    def describe(self, agent: SensorAgent) -> tuple[str, Groups]:
        return describe(agent, time.monotonic())

    def poll_swap(self) -> None:
        if self.agent:
            self._publish_outbox(self.agent)  # what the running policy has earned is its own
        super().poll_swap()

    def tear_down(self) -> None:
        for each in (self._sensors, self._tf, self._stations):
            if each:
                each.close()
        for publisher in self._outputs.values():
            self.destroy_publisher(publisher)
        self._sensors, self._tf, self._stations, self._outputs = None, None, None, {}

    def resume(self, agent: SensorAgent, rate_hz: float) -> None:
        agent.set_rate(rate_hz)
        self._publish_info(agent)

    def pause(self, agent: SensorAgent) -> None:
        now = self._now()
        agent.end("interrupted", LEAVING, now)
        self._serve(agent, now)
        self._publish_outbox(agent)

    def close(self) -> None:
        super().close()
        self._backstop.close()

    def check_change(self, settings: SensorAgentSettings) -> None:
        if (settings.wired, settings.goal_topic, settings.map, settings.work) != self._body:
            raise UserError("The base, goal topic, map and work cannot change. Restart the node.")

    def agent_health(self, agent: SensorAgent) -> Health:
        assert self._sensors
        now = self._now()
        agent.site_pays = bool(self.count_publishers(self._rewards.topic_name))
        if agent.unready:
            self._unready_s -= 1
            if self._decisions.publisher.get_subscription_count():
                self._unready_s = min(self._unready_s, RECORDER_SETTLES_S)
            agent.unready = agent.unready if self._unready_s > 0 else None
        agent.tick(now)
        self._publish_outbox(agent)
        self._publish_info(agent)
        found = [agent.controller.drift.warning, goal_topic_problem(self, self._goals.topic_name)]
        found += self._sensors.problems() + self._backstop.problems()
        if agent.work and agent.navigator and agent.work.idle == agent.navigator.why_lost:
            found.append(agent.work.idle)
        found.append(self._stations.problem if self._stations else None)
        return Health([each for each in found if each], agent.counts)

    def _now(self) -> Time:
        steady_s = time.monotonic()
        return Time(steady_s, self._ros_time_s() if self._simulated else steady_s)

    def _ros_time_s(self) -> float:
        return float(self.get_clock().now().nanoseconds * 1e-9) if self._simulated else time.time()

    def _serve(self, agent: SensorAgent, now: Time, decide: bool = False) -> None:
        """The command goes first. Whatever can wait is left for the watchdog's next report."""
        if not self.active:
            return
        step = agent.decide(now) if decide else None
        if command := agent.command(now.steady_s):
            self._commands.send(command)
        if step:
            for name, values in step.published.items():
                self._outputs[name].publish(cdr.write_array(values.tolist(), 0))
            agent.record(step, now, self._ros_time_s())
        if decide:
            self._set_timer(agent, now)

    def _set_timer(self, agent: SensorAgent, now: Time) -> None:
        timed = agent.driving and not agent.waiting  # each report retries one that waits
        wait_s = agent.pacer.deadline_s - now.clock_s if timed else 1.0
        self._timer.timer_period_ns = round(1e9 * min(max(wait_s, 1e-4), 1.0))
        self._timer.reset()

    def _on_timer(self) -> None:
        if (agent := self.agent) and self.active:
            now = self._now()
            if agent.is_due(now):
                self._serve(agent, now, decide=True)
            else:
                self._set_timer(agent, now)

    def _on_report(self, report: Report, _: float) -> None:
        if (agent := self.agent) and self.active:
            now = self._now()
            agent.on_report(report, now)
            self._serve(agent, now, decide=agent.is_due(now))
            if agent.outbox:
                self._publish_outbox(agent)
                self.publish_state(agent)

    def _on_goal(self, message: PoseStamped) -> None:
        if not ((agent := self.agent) and self.active):
            self.get_logger().warning("A goal was dropped, because the agent is not active.")
            return
        now = self._now()
        agent.site_pays = bool(self.count_publishers(self._rewards.topic_name))
        agent.on_goal(motion.to_reading(message), now)
        self._serve(agent, now, decide=agent.is_due(now))
        self._echo.publish(message)

    def _on_reward(self, message: Float64) -> None:
        if self.agent:
            self.agent.on_reward(message.data)

    def _on_cancel(self, request: Any, response: Any) -> Any:
        now = self._now()
        if (agent := self.agent) and agent.end("cancelled", "cancel_goal was called.", now):
            self._serve(agent, now)
            response.success, response.message = True, "The goal is cancelled."
        else:
            response.message = "The robot has no goal."
        return response

    def _publish_outbox(self, agent: SensorAgent) -> None:
        outbox, agent.outbox = agent.outbox, []
        for content in outbox:
            if isinstance(content, Decision):
                self._decisions.send(content)
            elif isinstance(content, EstimatorUpdate):
                self.publish_estimator_updates(agent, [content])
            elif isinstance(content, WorkState):
                self._publish_work(content)
            elif isinstance(content, Plan):
                self._publish_plan(content)
            else:
                self._publish_result(content)
        while agent.shadow_outbox:
            self._shadow_decisions.send(agent.shadow_outbox.pop(0))

    def _publish_work(self, state: WorkState) -> None:
        self._work.publish(messages.to_text(state))
        if self._stations and state.update and state.update.number != self._stored_updates:
            self._stored_updates = state.update.number
            self._stations.store(state.table)

    def _publish_plan(self, plan: Plan) -> None:
        if self._plans.get_subscription_count():
            path, points = Path(), plan.points.tolist()
            path.header.stamp, path.header.frame_id = self.get_clock().now().to_msg(), plan.frame
            for point in points[: -1 : len(points) // PLAN_POINTS + 1] + points[-1:]:
                path.poses.append(stamped := PoseStamped(header=path.header))
                stamped.pose.position.x, stamped.pose.position.y = point.real, point.imag
            self._plans.publish(path)

    def _on_reset(self, request: Any, response: Any) -> Any:
        if self.agent and self.agent.work:
            self.agent.work.forget()
            if self._stations:
                self._stations.store(Table())
        return super()._on_reset(request, response)

    def _publish_result(self, result: GoalResult) -> None:
        self._results.publish(messages.to_text(result))
        # rclpy wants each line of code to log at one severity.
        if result.outcome in EXPECTED or result.reason.endswith((LEAVING, Reason.EXITED.text)):
            self.get_logger().info(str(result))
        else:
            self.get_logger().warning(str(result))

    def _publish_info(self, agent: SensorAgent) -> None:
        assert self._sensors
        shadow, listed = agent.shadow, self._sensors.listed
        info = AgentInfo(
            run=agent.run,
            rate_hz=1 / agent.pacer.period_s,
            base=self._body[0],
            inputs=listed(agent.inputs),
            policy=agent.controller.policy.sha256,
            shadow_policy=shadow.controller.policy.sha256 if shadow else "",
            shadow_inputs=listed(shadow.inputs) if shadow else (),
            map=self._sketch,
            work=self._body[3],
        )
        if info != self._info:
            self._info = info
            self._infos.publish(messages.to_text(info))
