"""People who walk among the robots, and stop."""

import cmath
import math
from collections.abc import Sequence

from icl_robot.runtime.geometry import Pose
from icl_robot.settings.world import Person
from icl_robot.simulation.obstacles import Obstacles

LEG_RADIUS_M, LEG_OFFSET_M = 0.05, 0.1
RADIUS_M = LEG_RADIUS_M + LEG_OFFSET_M
GAP_M = 0.25
"""A person who is walking comes no nearer than this to a robot's hull."""
BLOCKING_S = 10.0
"""How long one tries to get into a robot's way."""
_SIDESTEPS = [cmath.rect(1, math.radians(degrees)) for degrees in (0, 45, 90, -45, -90)]


class Walker:
    def __init__(self, person: Person, obstacles: Obstacles):
        self._person, self._obstacles = person, obstacles
        self._path = [complex(*point) for point in person.path_m]
        self.pose = Pose(self._path[0], 0)
        self._leg, self._blocking = 0, False
        self._walks_s = self._gives_up_s = 0.0
        self._stop(0.0)

    def step(self, now: float, step_s: float, robots: Sequence[tuple[Pose, float]]) -> None:
        """`robots` has the pose and the radius of each."""
        if now < self._walks_s:
            return
        point, stride_m = self.pose.point, self._person.speed_m_s * step_s
        target = self._path[self._leg]
        if self._blocking:
            pose, radius_m = min(robots, key=lambda robot: abs(robot[0].point - point))
            target = pose.then(Pose(radius_m + GAP_M + RADIUS_M + 2 * stride_m, 0)).point
        if abs(target - point) <= stride_m or now > self._gives_up_s:
            self._stop(now)
            return
        for turn in _SIDESTEPS:
            way = turn * (target - point) / abs(target - point)
            if self._may_step(point, point + stride_m * way, robots):
                # Beside a robot they step away without turning, which would swing a leg at it.
                room_m = min(abs(pose.point - point) - radius_m for pose, radius_m in robots)
                beside = room_m < GAP_M + RADIUS_M
                heading_rad = self.pose.heading_rad if beside else cmath.phase(way)
                self.pose = Pose(point + stride_m * way, heading_rad)
                return

    def _may_step(self, start: complex, to: complex, robots: Sequence[tuple[Pose, float]]) -> bool:
        return self._obstacles.clearance_m(to) > RADIUS_M and all(
            abs(to - pose.point) > min(radius_m + GAP_M + RADIUS_M, abs(start - pose.point))
            for pose, radius_m in robots
        )

    def _stop(self, now: float) -> None:
        person = self._person
        self._blocking = person.blocks and not self._blocking
        if not self._blocking:
            self._leg = (self._leg + 1) % len(self._path)
        way_s = 2 * abs(self._path[self._leg] - self.pose.point) / person.speed_m_s + 2
        self._walks_s = now + person.pause_s
        self._gives_up_s = self._walks_s + (BLOCKING_S if self._blocking else way_s)
