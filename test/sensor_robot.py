"""The agent, a watchdog and a mock base as plain objects, on a clock of the test's own."""

from sensor_policies import wrapped

from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.sensor.agent import SensorAgent, Time
from icl_robot.runtime.sensor.controller import SensorController
from icl_robot.runtime.sensor.protocol import GoalResult
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.runtime.watchdog.protocol import ZERO, Order, OrderType
from icl_robot.runtime.watchdog.watchdog import Watchdog
from icl_robot.sensing.readings import Odometry
from icl_robot.sensing.scan import Mount
from icl_robot.settings.robots import CONTROL_HZ, Base, WatchdogSettings
from icl_robot.settings.sensor_agent import SensorAgentSettings
from icl_robot.settings.world import World
from icl_robot.simulation.mock_base import MockBase

BURGER = Base(radius_m=0.11, speed_m_s=0.22, turn_rad_s=2.0, scan_pose=(-0.032, 0, 0))
ROOM = {"size_m": (4, 4), "lidar": "lds01"}
FORWARD = {"out": [{"target": "linear.x"}]}


def passing(path, term, body="out = Identity(obs)", outputs=FORWARD):
    """A policy whose speed is one term."""
    description = {"rate_hz": 10, "inputs": {"obs": [term]}, "outputs": outputs}
    return wrapped(path / "policy.onnx", description, "(float[n,1] obs) => (float[n,1] out)", body)


class Robot:
    _ticked_s = -1.0

    def __init__(self, policy, base=BURGER, tf=None, **settings):
        settings = SensorAgentSettings(policy="", base=base, **settings)
        self.agent = SensorAgent(SensorController(policy, base=base), settings, tf)
        self.watchdog = Watchdog(WatchdogSettings(base=base))
        self.base, self.mount = MockBase(base, world=World(**ROOM)), Mount.of(base)
        self.now, self.said, self.scans, self.poses = Time(0.0, 0.0), [], {}, {}
        self.lost = set()
        """Which of `scan`, `pose` and `report` the agent does not get. The watchdog gets all."""
        self.each_step = lambda: None
        self.run(2)

    def told(self, kind):
        return [each for each in self.said if isinstance(each, kind)]

    @property
    def outcomes(self):
        return [each.outcome for each in self.told(GoalResult)]

    def order(self, order_type):
        self.watchdog.on_order(
            Order(self.report.token, self.report.run, order_type), self.now.steady_s
        )

    def arm(self):
        self.run(2)
        self.order(OrderType.ARM)
        assert self.watchdog.armed
        return self

    def go(self, point, frame="odom", heading_rad=0.0):
        self.agent.on_goal(Reading(Pose(point, heading_rad), self.now.steady_s, frame), self.now)
        return self

    def run(self, seconds):
        for _ in range(round(seconds * CONTROL_HZ)):
            self.step()
        return self

    def finish(self):
        known = len(self.outcomes)
        while len(self.outcomes) == known:
            assert self.now.steady_s < 300
            self.step()
        return self.told(GoalResult)[-1]

    def stays_still(self, seconds=3):
        for _ in range(seconds * 50):
            self.step()
            assert self.watchdog.velocity == self.agent.velocity == ZERO

    def step(self):
        agent, watchdog, seconds = self.agent, self.watchdog, self.now.steady_s + 1 / CONTROL_HZ
        self.now = now = Time(seconds, seconds)
        self.each_step()
        if reading := self.base.advance(seconds):
            watchdog.on_reading(reading, seconds)
            self.poses[reading.stamp_s] = reading
            if "pose" not in self.lost:
                point, heading_rad = reading.pose
                odometry = Odometry(
                    reading.stamp_s, (point.real, point.imag, heading_rad), (0,) * 3
                )
                agent.sensors.on_odometry(odometry, seconds)
                agent.on_pose(reading, now)
        if scan := self.base.scan(seconds):
            watchdog.on_scan(scan, seconds)
            self.scans[scan.stamp_s] = scan
            if "scan" not in self.lost:
                self._serve(agent.on_scan(scan, self.mount, now))
        if seconds - self._ticked_s > watchdog.period_s - 1e-9:
            self.report, self._ticked_s = watchdog.tick(seconds), seconds
            if "report" in self.lost:
                agent.tick(now)
            else:
                agent.on_report(self.report, now)
        self._serve(agent.is_due(now))
        self.base.command = watchdog.velocity
        self.said, agent.outbox = self.said + agent.outbox, []

    def _serve(self, decide):
        if decide and (step := self.agent.decide(self.now)):
            self.agent.record(step, self.now, self.now.clock_s)
        if command := self.agent.command(self.now.steady_s):
            self.watchdog.on_command(command, self.now.steady_s)
