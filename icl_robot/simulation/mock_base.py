"""A kinematic base and its lidar, with the bad habits of real ones. It passes through things."""

import cmath
import random
from collections import deque

import numpy as np

from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.runtime.watchdog.protocol import ZERO, Velocity, ramp
from icl_robot.sensing.scan import Mount, Points, Ranges, Scan
from icl_robot.settings.robots import Base
from icl_robot.settings.world import World
from icl_robot.simulation.lidar import DIALECTS, Lidar
from icl_robot.simulation.obstacles import Obstacles, cast_circles, scan_height_m

DEAD_BAND = Velocity(0.01, 0.05, 0.01)
HEADING_NOISE_RAD = 0.005
LONGEST_STEP_S = 0.1
"""When this process stalls, its world pauses."""
EMPTY, ORIGIN = World(), Pose(0, 0)


class MockBase:
    """It holds its last velocity for ever. It starts at the zero of its odometry."""

    def __init__(self, base: Base, seed: int = 0, world: World = EMPTY, start: Pose = ORIGIN):
        self._base, self._random = base, random.Random(seed)
        self.pose = Pose(0, 0)
        """The truth, in the odometry's frame."""
        self.start = start
        """Where that frame lies in the world."""
        self.obstacles = Obstacles(world, scan_height_m(base))
        self._mount = Mount.of(base) or Mount()
        self._lidar = Lidar(DIALECTS[world.lidar], self._mount, seed)
        self.others: list[MockBase] = []
        """Its lidar sees their turrets, as in MuJoCo."""
        self.command = self.velocity = ZERO
        self._clock_s: float | None = None
        self._under_way: deque[Reading] = deque()

    def advance(self, clock_s: float) -> Reading | None:
        """Move on to this time. Returns the odometry that is due, late and noisy."""
        base, before = self._base, self._clock_s
        self._clock_s = clock_s
        if before is None or clock_s <= before:
            if before is None or clock_s < before:
                self._under_way.clear()
            return None
        step_s = min(clock_s - before, LONGEST_STEP_S)
        follow = step_s / (step_s + base.delay_s / 4)
        limits = base.acceleration_m_s2, base.turn_acceleration_rad_s2, base.acceleration_m_s2
        command = self.command if base.lateral_m_s else Velocity(*self.command[:2])
        self.velocity = Velocity(
            *(
                ramp(has, has + follow * (asked * (abs(asked) >= dead) - has), limit * step_s)
                for has, asked, dead, limit in zip(
                    self.velocity, command, DEAD_BAND, limits, strict=True
                )
            )
        )
        self.pose = self.pose.after(self.velocity.planar, self.velocity.angular_rad_s, step_s)
        gauss, noise_m = self._random.gauss, min(base.pose_error_m, base.arrival_m) / 12
        noise = Pose(complex(gauss(0, noise_m), gauss(0, noise_m)), gauss(0, HEADING_NOISE_RAD))
        self._under_way.append(Reading(self.pose.then(noise), clock_s, "odom"))
        due = None
        while self._under_way and clock_s - self._under_way[0].stamp_s >= base.delay_s / 3:
            due = self._under_way.popleft()
        return due

    def scan(self, clock_s: float) -> Scan | None:
        """The scan that is due, if any. Call it after each `advance`."""
        return self._lidar.advance(clock_s, self._cast) if self._base.lidar else None

    @property
    def lidar_pose(self) -> Pose:
        """In the world."""
        return self.start.then(self.pose).then(Pose(self._mount.origin, 0))

    def _cast(self, directions: Points, longest_m: float) -> Ranges:
        point, heading_rad = self.lidar_pose
        turned = directions * cmath.rect(1, heading_rad)
        ranges = self.obstacles.cast(point, turned, longest_m)
        if self.others:
            centres = np.array([each.lidar_pose.point - point for each in self.others])
            radii_m = np.array([each._base.radius_m / 2 for each in self.others])
            ranges = np.minimum(ranges, cast_circles(centres, radii_m, turned))
        return ranges
