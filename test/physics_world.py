"""Watchdogs as plain objects on robots in MuJoCo, and the scenes that they are tried in."""

import cmath
import math
import random
from collections import Counter

from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.watchdog.locator import Locator
from icl_robot.runtime.watchdog.protocol import ZERO, Velocity
from icl_robot.runtime.watchdog.watchdog import Watchdog
from icl_robot.settings.robots import CONTROL_HZ, Base, WatchdogSettings
from icl_robot.settings.world import PhysicsSettings
from icl_robot.simulation.people import LEG_OFFSET_M, LEG_RADIUS_M
from icl_robot.simulation.physics import Physics

BURGER = {"radius_m": 0.11, "speed_m_s": 0.22, "turn_rad_s": 2.0, "scan_pose": (-0.032, 0, 0)}
FULL_SPEED = Velocity(BURGER["speed_m_s"], 0)
SQUARE = {"placement_m": 0, "placement_deg": 0, "wheel_error": 0}
"""A robot that goes exactly where it is aimed."""
POSTS = [{"at_m": (x, y), "radius_m": 0.15} for x in (1, -1) for y in (1, -1)]
CHAIR = [{"at_m": (x, y), "radius_m": 0.015} for x in (-0.2, 0.2) for y in (1.1, 1.5)]
CROWDED = {
    "size_m": (4.2, 4.2),
    "posts": POSTS + CHAIR,
    "boxes": [{"at_m": (0, -1.4), "size_m": (0.4, 0.3), "yaw_deg": 30}],
    "people": [
        {"path_m": [(1.6, 0), (-1.6, 1.6), (0.5, -0.5)], "blocks": True},
        {"path_m": [(-1.6, 0), (1.6, -1.6), (1.6, 1.6)], "blocks": True, "speed_m_s": 1.2},
    ],
}


class Guarded:
    """`source(robot, now)` is asked for a velocity at 10 Hz. The robots arm themselves."""

    def __init__(self, world, starts=((0, 0, 0),), seed=0, **base):
        self.base = base = Base(**BURGER | base)
        robots = [{"name": f"r{n}", "base": base, "start": at} for n, at in enumerate(starts)]
        self.physics = Physics(PhysicsSettings(robots=robots, world=world, seed=seed))
        settings = WatchdogSettings(
            base=base, rehearsal=True, physics=True, source="cmd_vel_in", fleet=len(starts) > 1
        )
        self.watchdogs = [Watchdog(settings) for _ in starts]
        self.source = lambda robot, now: ZERO
        self.tamper = lambda reading: reading
        self.stops, self.holds = Counter(), Counter()
        """By reason: how often a robot was disarmed, and for how many ticks it was held."""
        self.driven_m, self.least_gap_m, self._ticks = 0.0, math.inf, 0
        self.until(lambda: all(dog.armed for dog in self.watchdogs), 10)
        self.holds.clear()

    @property
    def point(self):
        return self.physics.poses[0].point

    @property
    def crashes(self):
        return [contact for contact in self.physics.contacts if contact.drove_into]

    def run(self, seconds, source=None):
        self.source = source or self.source
        for _ in range(round(seconds * CONTROL_HZ)):
            self.step()
        return self

    def until(self, condition, patience_s):
        began_s = self.physics.now
        while not condition():
            assert self.physics.now - began_s < patience_s, (self.stops, self.holds)
            self.step()

    def step(self):
        physics, before = self.physics, list(self.physics.poses)
        published, now = physics.step(), physics.now
        self._ticks += 1
        for robot, (dog, due) in enumerate(zip(self.watchdogs, published, strict=True)):
            was_armed = dog.armed
            for reading in due.mocap if self.base.pose == "mocap" else (r for r, _ in due.odometry):
                dog.on_reading(self.tamper(reading), now)
            for scan in due.scans:
                dog.on_scan(scan, now)
            if self._ticks % 5 == 0:
                dog.on_twist(self.source(robot, now), now, now)
                if (gap_m := self._gap_m(robot)) < self.least_gap_m:
                    self.least_gap_m, self.closest_at_s = gap_m, now
            if self._ticks % round(dog.period_s * CONTROL_HZ) == 0:
                dog.tick(now)
            physics.drivers[robot].command = dog.velocity
            self.driven_m += abs(physics.poses[robot].point - before[robot].point)
            if was_armed and not dog.armed:
                self.stops[dog.cause.name] += 1
            if dog.hold:
                self.holds[dog.hold.name] += 1

    def _gap_m(self, robot):
        physics, radius_m = self.physics, self.base.radius_m
        point = physics.poses[robot].point
        circles = [(pose.point, radius_m) for pose in physics.poses if pose.point != point]
        for walker in physics.people:
            legs = (walker.pose.then(Pose(side * LEG_OFFSET_M, 0)) for side in (1j, -1j))
            circles += [(leg.point, LEG_RADIUS_M) for leg in legs]
        gaps_m = [abs(centre - point) - size_m for centre, size_m in circles]
        return min([physics.obstacles.clearance_m(point), *gaps_m]) - radius_m


def at_random(base, seed):
    """Always at full speed, one time in four backwards, on a new arc every 0.1 to 4 s."""
    draws, chosen = random.Random(seed), {}

    def source(robot, now):
        if now >= chosen.get(robot, (0, ZERO))[0]:
            speed_m_s = draws.choice((1, 1, 1, -1)) * base.speed_m_s
            turn_rad_s = draws.choice((0, 0.3, 1)) * draws.uniform(-1, 1) * base.turn_rad_s
            chosen[robot] = now + 0.1 * 40 ** draws.random(), Velocity(speed_m_s, turn_rad_s)
        return chosen[robot][1]

    return source


def random_drive(seconds, lidar, seed=0, starts=((0, 0, 0),), gaps=False, checked=True):
    world = CROWDED | {"lidar": lidar, "gaps": gaps}
    guarded = Guarded(world, starts, seed, lidar=checked)
    return guarded.run(seconds, at_random(guarded.base, seed))


def large_random_drive(seconds, seed=0):
    """A robot of three times the size at 1 m/s, which takes over 1 m to stop. Nobody steps in."""
    posts = [post | {"at_m": [3 * each for each in post["at_m"]]} for post in POSTS + CHAIR]
    world = {"size_m": (12.6, 12.6), "posts": posts, "lidar": "rplidar"}
    guarded = Guarded(world, seed=seed, radius_m=0.33, speed_m_s=1, turn_rad_s=1.5)
    return guarded.run(seconds, at_random(guarded.base, seed))


def clear_floor(seconds, lidar, seed=0):
    """Along a corridor with 0.3 m to spare on each side, and then round a circle in a room."""
    corridor = SQUARE | {"size_m": (100, 0.82), "lidar": lidar}
    room = {"size_m": (2.4, 2.4), "lidar": lidar}
    return [
        Guarded(corridor, seed=seed).run(seconds, lambda *_: FULL_SPEED),
        Guarded(room, [(0, -0.55, 0)], seed).run(seconds, lambda *_: Velocity(0.22, 0.4)),
    ]


def doorway(lidar, seed=0, starts=((-1, 0, 0),)):
    """The seconds taken from 1 m before a door of the robot's width plus 20 cm to 1 m past it."""
    jambs = [{"at_m": (0, side * (0.21 + 1)), "size_m": (0.1, 2)} for side in (1, -1)]
    guarded = Guarded({"size_m": (4, 4), "boxes": jambs, "lidar": lidar}, starts, seed)
    began_s = guarded.physics.now
    guarded.source = lambda robot, now: ZERO if robot else FULL_SPEED
    while guarded.point.real < 1 and guarded.physics.now - began_s < 30:
        guarded.step()
    return guarded, guarded.physics.now - began_s if guarded.point.real >= 1 else math.inf


def head_on(lidar, offset_m, seed=0):
    """Two robots drive at each other, on lines that are this far apart."""
    starts = [(-0.7, 0, 0), (0.7, offset_m, 180)]
    guarded = Guarded({"size_m": (4, 4), "lidar": lidar}, starts, seed)
    return guarded.run(6, lambda *_: FULL_SPEED)


def crossing(lidar, angle_deg, lead_m=0.0, seed=0):
    """Two robots drive at one point, on lines that meet at this angle."""
    second = -(0.9 + lead_m) * cmath.rect(1, math.radians(angle_deg))
    starts = [(-0.9, 0, 0), (second.real, second.imag, angle_deg)]
    return Guarded({"size_m": (4, 4), "lidar": lidar}, starts, seed).run(5, lambda *_: FULL_SPEED)


def odometry_errors(seed, moves=12):
    """(true error, bound) in metres along a walk from cell to cell, with every default."""
    base, draws = Base(radius_m=0.11, lidar=False), random.Random(seed)
    physics = Physics(PhysicsSettings(robots=[{"name": "r0", "base": base}], seed=seed))
    locator, found = Locator(base, "map", anchor=Pose(0, 0)), []
    turns = draws.choice([(0,), (0, 0, 1), (0, 1, -1, 2)])  # straight, in circles, or anyhow
    for _ in range(moves):
        turn_rad = draws.choice(turns) * math.pi / 2
        turning = Velocity(0, math.copysign(base.turn_rad_s, turn_rad))
        legs = [(turning, abs(turn_rad) / base.turn_rad_s), (ZERO, 0.6)]
        for velocity, seconds in [*legs, (Velocity(base.speed_m_s, 0), 3.7), (ZERO, 0.6)]:
            physics.drivers[0].command = velocity
            for _ in range(round(seconds * CONTROL_HZ)):
                for reading, _ in physics.step()[0].odometry:
                    locator.track(reading, physics.now)
        # At rest, where the pose's delay plays no part.
        found.append((abs(locator.pose.point - physics.poses[0].point), locator.bound.error_m))
    return found
