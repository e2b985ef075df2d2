"""A simulated robot's driver: from velocities to wheel speeds, and from wheels to odometry."""

import math
import random
from collections import deque
from typing import NamedTuple

from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.runtime.watchdog.protocol import ZERO, Velocity, ramp
from icl_robot.sensing.scan import Mount, Scan
from icl_robot.settings.robots import CONTROL_HZ, Base
from icl_robot.settings.world import World
from icl_robot.simulation.lidar import DIALECTS, Cast, Lidar
from icl_robot.simulation.mock_base import DEAD_BAND
from icl_robot.simulation.model import TRACK_M, WHEEL_RADIUS_M, scale
from icl_robot.simulation.sensors import Amcl, Delay, Stalls

TICK_S = 1 / CONTROL_HZ
TICKS_A_POSE = 2
MOCAP_NOISE_M, MOCAP_NOISE_RAD = 0.0005, 0.002


class Messages(NamedTuple):
    """What a robot publishes in one tick."""

    odometry: list[tuple[Reading, Velocity]]
    mocap: list[Reading]
    fixes: list[Reading]
    """AMCL's."""
    scans: list[Scan]


class Driver:
    """It is as late and as slow to brake as its base allows, and holds its last velocity."""

    def __init__(self, base: Base, world: World, frame: str, seed: int):
        self.base, self.mount = base, Mount.of(base) or Mount()
        self.command = ZERO
        self.velocity = ZERO
        """As the wheels count it."""
        self.odometry = Pose(0, 0)
        self.correction: Pose | None = None
        """Where AMCL or motion capture last put the odometry's frame in the map."""
        self._frame, self._random = frame, random.Random(seed)
        self.amcl = Amcl(world.amcl_error_m, frame, self._random) if base.pose == "amcl" else None
        self._lidar = Lidar(DIALECTS[world.lidar], self.mount, seed)
        self._stalls = Stalls(self._random) if world.gaps else None
        self._radius_m, self._track_m = WHEEL_RADIUS_M * scale(base), TRACK_M * scale(base)
        self._wheels_rad, self._asked, self._set, self._ticks = (0.0, 0.0), ZERO, ZERO, 0
        self._past: deque[tuple[Pose, Pose]] = deque(maxlen=round(CONTROL_HZ))
        # Whole ticks, so that with a pose's period they add up to no more than the base's delay.
        delay_s = int(max(base.delay_s - TICK_S, 0) / 2 / TICK_S + 1e-9) * TICK_S
        self._commands = Delay[Velocity](delay_s)
        self._odometry = Delay[tuple[Reading, Velocity]](delay_s)
        self._mocap, self._fixes = Delay[Reading](delay_s), Delay[Reading](Amcl.DELAY_S)
        self._scans = Delay[Scan](0)

    def wheel_speeds(self, now: float) -> tuple[float, float]:
        """For the next tick, left and right, in rad/s."""
        self._commands.send(self.command, now)
        self._asked = [self._asked, *self._commands.due(now)][-1]
        limits = self.base.acceleration_m_s2, self.base.turn_acceleration_rad_s2
        linear, angular = (
            ramp(has, asked if dead <= abs(asked) < math.inf else 0.0, limit * TICK_S)
            for has, asked, dead, limit in zip(
                self._set, self._asked, DEAD_BAND, limits, strict=False
            )
        )
        self._set, rim_m_s = Velocity(linear, angular), angular * self._track_m / 2
        return (linear - rim_m_s) / self._radius_m, (linear + rim_m_s) / self._radius_m

    def sense(
        self, now: float, true: Pose, wheels_rad: tuple[float, float], cast: Cast
    ) -> Messages:
        left, right = (
            (new - old) * self._radius_m / TICK_S
            for new, old in zip(wheels_rad, self._wheels_rad, strict=True)
        )
        self._wheels_rad, self._ticks = wheels_rad, self._ticks + 1
        self.velocity = Velocity((left + right) / 2, (right - left) / self._track_m)
        self.odometry = self.odometry.after(*self.velocity[:2], TICK_S)
        self._past.append((true, self.odometry))
        if self._ticks % TICKS_A_POSE == 0:
            self._odometry.send((Reading(self.odometry, now, "odom"), self.velocity), now)
            if self.base.pose == "mocap":
                seen = true.then(self._mocap_noise())
                self._mocap.send(Reading(seen, now, self._frame), now)
                self.correction = seen.then(self.odometry.inverse())
        if scan := self._lidar.advance(now, cast) if self.base.lidar or self.amcl else None:
            self._on_scan(scan, now)
        if self._stalls and self._stalls.stalled(now):
            return Messages([], [], [], [])
        return Messages(
            self._odometry.due(now),
            self._mocap.due(now),
            self._fixes.due(now),
            self._scans.due(now),
        )

    def _on_scan(self, scan: Scan, now: float) -> None:
        if self.base.lidar and not (self._stalls and self._stalls.loses_scan()):
            self._scans.send(scan, now)
        if self.amcl:
            ticks_ago = min(round((now - scan.stamp_s) / TICK_S), len(self._past) - 1)
            true, odometry = self._past[-1 - ticks_ago]
            if fix := self.amcl.on_scan(true, odometry, scan.stamp_s):
                self.correction = fix.pose.then(odometry.inverse())
                self._fixes.send(fix, now)

    def _mocap_noise(self) -> Pose:
        gauss = self._random.gauss
        shift = complex(gauss(0, MOCAP_NOISE_M), gauss(0, MOCAP_NOISE_M))
        return Pose(shift, gauss(0, MOCAP_NOISE_RAD))
