"""A scenario's agents, watchdogs and order system as plain objects in MuJoCo, with no ROS."""

from collections import Counter

from icl_robot.ros.launching.plan import simulation
from icl_robot.runtime.sensor.agent import SensorAgent, Time
from icl_robot.runtime.sensor.controller import SensorController
from icl_robot.runtime.sensor.protocol import GoalResult, WorkState
from icl_robot.runtime.watchdog.watchdog import Watchdog
from icl_robot.sensing.readings import Odometry
from icl_robot.settings.fleet import OrderSystemSettings
from icl_robot.settings.robots import CONTROL_HZ, WatchdogSettings
from icl_robot.settings.scenario import LaunchRequest
from icl_robot.settings.sensor_agent import SensorAgentSettings
from icl_robot.settings.world import PhysicsSettings
from icl_robot.settings.yaml_file import parse_yaml
from icl_robot.simulation.order_system import OrderSystem
from icl_robot.simulation.physics import Physics


def settings_of(nodes, executable, kind):
    """As the launcher hands them to each such node."""

    def read(value):
        return parse_yaml(value, executable) if str(value).startswith(("[", "{")) else value

    chosen = (node.parameters for node in nodes if node.executable == executable)
    return [kind(**{name: read(value) for name, value in each.items()}) for each in chosen]


class Fleet:
    def __init__(self, scenario, **request):
        nodes = simulation(LaunchRequest(scenario=str(scenario), physics=True, **request))
        self.physics = Physics(*settings_of(nodes, "physics_node", PhysicsSettings))
        self.orders = OrderSystem(*settings_of(nodes, "order_system_node", OrderSystemSettings), 0)
        self.watchdogs = list(map(Watchdog, settings_of(nodes, "watchdog_node", WatchdogSettings)))
        self.agents = [
            SensorAgent(SensorController(x.policy, x.seed, x.robot, base=x.wired), x)
            for x in settings_of(nodes, "sensor_agent_node", SensorAgentSettings)
        ]
        self.dead = set()
        """The indices of robots whose computers have died."""
        self.states, self.results = {}, []
        self.stops, self.held_s = Counter(), Counter()

    @property
    def outcomes(self):
        return sum((Counter(state.outcomes) for state in self.states.values()), Counter())

    def until(self, condition, patience_s):
        began_s = self.physics.now
        while not condition():
            assert self.physics.now - began_s < patience_s, self.states
            self.step()

    def step(self):
        published = self.physics.step()
        for robot, due in enumerate(published):
            driver = self.physics.drivers[robot]
            if robot in self.dead:
                driver.command = type(driver.command)(0, 0)
            else:
                self._step_robot(robot, driver, due, Time(self.physics.now, self.physics.now))

    def _step_robot(self, robot, driver, due, now):
        agent, dog, seconds = self.agents[robot], self.watchdogs[robot], now.steady_s
        was_armed, decide = dog.armed, False
        for reading, velocity in due.odometry:
            dog.on_reading(reading, seconds)
            (point, heading_rad), (linear, angular, _) = reading.pose, velocity
            pose = point.real, point.imag, heading_rad
            odometry = Odometry(reading.stamp_s, pose, (linear, 0, angular))
            agent.sensors.on_odometry(odometry, seconds)
            agent.on_pose(reading, now)
        for fix in due.fixes:
            agent.frames.on_fix(fix)
        for scan in due.scans:
            dog.on_scan(scan, seconds)
            decide |= agent.on_scan(scan, driver.mount, now)
        if round(CONTROL_HZ * seconds) % 25 == 0 and agent.wants_fix:
            driver.amcl.request_update()
        if round(CONTROL_HZ * seconds) % round(CONTROL_HZ * dog.period_s) == 0:
            agent.on_report(dog.tick(seconds), now)
        if (decide or agent.is_due(now)) and (step := agent.decide(now)):
            agent.record(step, now, seconds)
        if command := agent.command(seconds):
            dog.on_command(command, seconds)
        driver.command = dog.velocity
        if was_armed and not dog.armed:
            self.stops[dog.cause.name] += 1
        if dog.hold:
            self.held_s[dog.hold.name] += 1 / CONTROL_HZ
        outbox, agent.outbox = agent.outbox, []
        for content in outbox:
            if isinstance(content, GoalResult):
                self.results.append((robot, content))
            elif isinstance(content, WorkState):
                self.states[robot] = content
                pay = self.orders and self.orders.on_work(robot, content, seconds)
                if pay is not None:
                    agent.on_reward(pay)
