"""A policy with the inputs that it reads, and a shadow policy beside the running one."""

import math

from icl_robot.errors import UserError
from icl_robot.policy.file import Policy
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.sensor.controller import SensorController, Step
from icl_robot.runtime.sensor.inputs import Inputs, Sensors
from icl_robot.runtime.sensor.protocol import Decision, policy_id
from icl_robot.runtime.swapping.comparison import Disagreement
from icl_robot.runtime.watchdog.checks.lidar import LidarCheck
from icl_robot.runtime.watchdog.locator import Locator
from icl_robot.runtime.watchdog.protocol import Velocity
from icl_robot.sensing.readings import BadReading
from icl_robot.sensing.scan import Mount, Scan
from icl_robot.settings.robots import Base

NO_GOAL = Pose(complex(math.nan, math.nan), math.nan)
AHEAD = Pose(1 + 0j, 0.0)
"""The goal that a policy is tried with, as seen from the robot."""


class WiredPolicy:
    def __init__(self, controller: SensorController, sensors: Sensors):
        self.controller, self.description = controller, controller.description
        self.inputs, self._sensors = Inputs(self.description, sensors), sensors
        self._id = policy_id(controller.policy.sha256)

    def try_out(self, now: float) -> str | None:
        """Decide once on the live readings, to no effect, or return why that cannot be done.

        Raises UserError for an output that is not finite.
        """
        if stale := self.inputs.stale(now):
            return stale.problem(now)
        assert self._sensors.reading
        try:
            self.controller.reset()
            self.controller.step(self.inputs.readings(self._sensors.reading.pose.then(AHEAD)))
        except BadReading as error:
            return str(error)
        return None

    def describe(
        self, step: Step, run: int, goal: Pose | None, now: float, time_s: float
    ) -> Decision:
        """The step that it has just made, at this steady time and this ROS time."""
        sensors, episode = self._sensors, self.controller.episode
        assert sensors.reading
        return Decision(
            run, episode.number, episode.step - 1, self._id, time_s, sensors.reading.pose,
            goal or NO_GOAL, sensors.mount or Mount(), step.velocity, *self.inputs.used(now),
            step.observation, step.output,
        )  # fmt: skip


class Shadow(WiredPolicy):
    """Decides whenever the running policy has, on the same readings. Its velocity goes nowhere.

    Its last output and last command are its own. It has a lidar check like the watchdog's.
    """

    def __init__(self, controller: SensorController, sensors: Sensors):
        super().__init__(controller, sensors)
        base, real_time = sensors.base, sensors.real_time
        self.tally = Disagreement()
        self.locator = Locator(base, None, None, real_time)
        self._lidar = LidarCheck(base, self.locator, real_time=real_time) if base.lidar else None
        self._checked: Scan | None = None
        self._episode: int | None = None

    def follow(
        self, made: Decision, goal: Pose | None, moving: Velocity, now: float
    ) -> Decision | None:
        if self._episode != made.episode:
            self._episode = self.controller.reset(made.episode).number
        step = None
        if not self.inputs.stale(now):
            try:
                step = self.controller.step(self.inputs.readings(goal))
            except BadReading:
                pass
            except Exception:  # onnxruntime's errors share no narrower base
                self._episode = None
        if step is None:
            self.tally.missed += 1
            return None
        held = self._is_held(step.velocity, moving, now)
        self.tally.add_velocities(made.velocity, step.velocity, held, self._sensors.base)
        return self.describe(step, made.run, goal, now, made.time_s)._replace(held=held)

    def _is_held(self, wanted: Velocity, moving: Velocity, now: float) -> bool:
        lidar, sensors = self._lidar, self._sensors
        if lidar is None or sensors.last_scan is None:
            return False
        if sensors.last_scan is not self._checked:
            self._checked, lidar.mount = sensors.last_scan, sensors.mount
            lidar.on_scan(sensors.last_scan, sensors.scan.stream.heard_s)
        return bool(lidar.limit(wanted, moving, now)[1])


def check_fits_base(policy: Policy, base: Base, works: bool = False) -> None:
    if works and not policy.description.needs_goal:
        raise UserError(f"{policy.path} reads no goal, so it cannot carry loads. Give another.")
    if policy.description.needs_scan and not base.lidar:
        raise UserError(
            f"{policy.path} reads a scan, but its base has `lidar: false`. Remove that, or give a "
            "policy that needs no lidar."
        )
    if "linear.y" in policy.description.axes and not base.lateral_m_s:
        raise UserError(
            f"{policy.path} drives linear.y, but its base cannot move sideways. If it can, give "
            "its limit as lateral_m_s under base."
        )
