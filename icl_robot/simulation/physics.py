"""Robots, obstacles and people in MuJoCo. It steps as fast as it is asked to."""

import cmath
import math
import random
from functools import partial

import mujoco
import numpy as np

from icl_robot.errors import RunError
from icl_robot.runtime.geometry import Pose
from icl_robot.sensing.scan import Points, Ranges
from icl_robot.settings.world import PhysicsSettings, SimulatedRobot, World
from icl_robot.simulation.driver import TICK_S, Driver, Messages
from icl_robot.simulation.model import STEP_S, Build, check_can_be_built, world_xml
from icl_robot.simulation.obstacles import Obstacles, scan_height_m, to_pose
from icl_robot.simulation.people import Walker
from icl_robot.simulation.results import Contact

DRIVING_M_S = 0.005
"""A robot whose wheels move it this fast towards what it touches has driven into it."""
APART_S = 1.0
"""Touching the same thing again after this long is a new contact."""
_SEEN = np.array([1, 0, 0, 0, 0, 0], np.uint8)
_ROBOT_POSITIONS = 9
"""In `qpos`: a place, a quaternion and two wheels."""


class Physics:
    """Set each driver's `command`, and call `step`."""

    def __init__(self, settings: PhysicsSettings):
        world, draws = settings.world, random.Random(settings.seed)
        self.names = [robot.name for robot in settings.robots]
        self.drivers = [
            Driver(robot.base, world, settings.frame, draws.getrandbits(32))
            for robot in settings.robots
        ]
        builds = [_build(robot, world, draws) for robot in settings.robots]
        self.poses = [build.pose for build in builds]
        """The truth, in the map's frame."""
        self.obstacles = Obstacles(world)
        self.people = [Walker(person, self.obstacles) for person in world.people]
        self.contacts: list[Contact] = []
        self.now, self._ticks = 0.0, 0
        xml = world_xml(self.obstacles, builds, len(self.people))
        self._model = model = mujoco.MjModel.from_xml_string(xml)
        self._data = mujoco.MjData(model)
        self._bodies = [model.body(f"robot{robot}").id for robot in range(len(builds))]
        self._hulls = {model.geom(f"hull{robot}").id: robot for robot in range(len(builds))}
        self._touched_s: dict[tuple[int, str, bool], float] = {}

    def step(self) -> list[Messages]:
        """Move on by one tick of 20 ms. Returns what each robot publishes."""
        data = self._data
        data.ctrl[:] = [speed for each in self.drivers for speed in each.wheel_speeds(self.now)]
        self._walk()
        mujoco.mj_step(self._model, data, round(TICK_S / STEP_S))
        if data.time < self.now + TICK_S / 2:  # MuJoCo starts again when its numbers run away
            raise RunError("The physics became unstable. Use lower speeds and accelerations.")
        self._ticks += 1
        self.now, published = self._ticks * TICK_S, []
        for robot, row in enumerate(data.qpos.reshape(-1, _ROBOT_POSITIONS).tolist()):
            x_m, y_m, _, w, x, y, z, *wheels_rad = row
            heading_rad = math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
            self.poses[robot] = pose = Pose(complex(x_m, y_m), heading_rad)
            cast = partial(self._cast, robot)
            published.append(self.drivers[robot].sense(self.now, pose, tuple(wheels_rad), cast))
        self._find_contacts()
        return published

    def _walk(self) -> None:
        robots = [(self.poses[at], each.base.radius_m) for at, each in enumerate(self.drivers)]
        for index, walker in enumerate(self.people):
            walker.step(self.now, TICK_S, robots)
            point, heading_rad = walker.pose
            self._data.mocap_pos[index] = point.real, point.imag, 0
            self._data.mocap_quat[index] = (
                math.cos(heading_rad / 2),
                0,
                0,
                math.sin(heading_rad / 2),
            )

    def _cast(self, robot: int, directions: Points, longest_m: float) -> Ranges:
        driver, beams = self.drivers[robot], len(directions)
        point, heading_rad = self.poses[robot].then(Pose(driver.mount.origin, 0))
        origin = np.array([point.real, point.imag, scan_height_m(driver.base)])
        turned, vectors = directions * cmath.rect(1, heading_rad), np.zeros((beams, 3))
        vectors[:, 0], vectors[:, 1] = turned.real, turned.imag
        hit, ranges = np.empty(beams, np.int32), np.empty(beams)
        mujoco.mj_multiRay(
            self._model, self._data, origin, vectors.ravel(), _SEEN, True, self._bodies[robot],
            hit, ranges, None, beams, longest_m,
        )  # fmt: skip
        ranges[hit < 0] = np.inf
        return ranges

    def _find_contacts(self) -> None:
        found = self._data.contact
        for index, geoms in enumerate(found.geom.tolist()):
            for own, other in (geoms, geoms[::-1]):
                if own in self._hulls:
                    self._touch(self._hulls[own], other, complex(*found.pos[index, :2]))

    def _touch(self, robot: int, geom: int, at: complex) -> None:
        point, heading_rad = self.poses[robot]
        bearing_rad = cmath.phase(at - point) - heading_rad
        speed_m_s = self.drivers[robot].velocity.linear_m_s * math.cos(bearing_rad)
        what, drove_into = self._name(geom), speed_m_s > DRIVING_M_S
        # One that was touched and then pushes gets a second entry; one that pushed and stops, none.
        if self.now - self._touched_s.get((robot, what, drove_into), -math.inf) > APART_S:
            self.contacts.append(
                Contact(
                    robot=self.names[robot],
                    touched=what,
                    drove_into=drove_into,
                    time_s=round(self.now, 2),
                    at_m=(round(at.real, 3), round(at.imag, 3)),
                    speed_m_s=round(max(speed_m_s, 0), 3),
                )
            )
        for pushing in {drove_into, False}:
            self._touched_s[robot, what, pushing] = self.now

    def _name(self, geom: int) -> str:
        if geom in self._hulls:
            return self.names[self._hulls[geom]]
        if self._model.geom_bodyid[geom]:
            return "a person"
        is_box = self._model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_BOX
        return "a wall or a box" if is_box else "a post"


def _build(robot: SimulatedRobot, world: World, draws: random.Random) -> Build:
    base = robot.base
    check_can_be_built(robot.name, base)
    off_m = base.placement_m if world.placement_m is None else world.placement_m
    askew_deg = base.placement_deg if world.placement_deg is None else world.placement_deg
    shift = cmath.rect(off_m * math.sqrt(draws.random()), draws.uniform(0, math.tau))
    pose = to_pose(robot.start).then(Pose(shift, math.radians(draws.uniform(-1, 1) * askew_deg)))
    errors = world.wheel_error, world.wheel_error, world.track_error
    left, right, track = (1 + draws.uniform(-error, error) for error in errors)
    return Build(base, pose, (left, right), track)
