"""The world as MuJoCo's XML. Each robot is a TurtleBot3 Burger, scaled to its base's radius.

The wheels, the mass and the lidar's height are the Burger's published ones. The hull is the whole
circle of `radius_m`, which is more than a Burger fills, so that no contact is missed.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from icl_robot.errors import UserError
from icl_robot.runtime.geometry import Pose
from icl_robot.sensing.scan import Mount
from icl_robot.settings.robots import Base
from icl_robot.simulation.obstacles import BURGER_RADIUS_M, Obstacles, scan_height_m
from icl_robot.simulation.people import LEG_OFFSET_M, LEG_RADIUS_M

STEP_S = 0.005
RADII_M, MAX_SPEED_M_S = (0.02, 2.0), 5.0
WHEEL_RADIUS_M, TRACK_M, TYRE_WIDTH_M = 0.033, 0.160, 0.018
HULL_TOP_M, MASS_KG, STALL_TORQUE_NM = 0.155, 1.0, 1.4
_ROLLS, _BUMPS = 'contype="1" conaffinity="0" group="1"', 'contype="2" conaffinity="2"'
_STANDS = 'contype="0" conaffinity="2"'
"""Wheels touch only the floor, and hulls everything else. The lidar sees group 0."""


class Build(NamedTuple):
    """One robot as it really is, which is not quite what its driver takes it for."""

    base: Base
    pose: Pose
    wheel_shares: tuple[float, float]
    """The left and the right wheel's radius, over the nominal."""
    track_share: float


def scale(base: Base) -> float:
    return base.radius_m / BURGER_RADIUS_M


def check_can_be_built(name: str, base: Base) -> None:
    if base.lateral_m_s:
        raise UserError(
            f"{name} has a lateral_m_s, but the robots in MuJoCo have a differential drive. "
            "Remove that key, or leave out --physics to use mock bases."
        )
    if not (RADII_M[0] <= base.radius_m <= RADII_M[1] and base.speed_m_s <= MAX_SPEED_M_S):
        raise UserError(
            f"{name} has radius_m {base.radius_m:g} and speed_m_s {base.speed_m_s:g}, but MuJoCo "
            f"takes {RADII_M[0]:g} to {RADII_M[1]:g} m and up to {MAX_SPEED_M_S:g} m/s. Correct "
            "them, or leave out --physics to use mock bases."
        )


def world_xml(obstacles: Obstacles, builds: Sequence[Build], people: int) -> str:
    parts = [
        f'<geom type="box" pos="{box.at_m[0]} {box.at_m[1]} {box.height_m / 2}" {_STANDS} '
        f'size="{box.size_m[0] / 2} {box.size_m[1] / 2} {box.height_m / 2}" '
        f'euler="0 0 {box.yaw_deg}"/>'
        for box in obstacles.boxes
    ]
    parts += [_upright(complex(*post.at_m), post.radius_m) for post in obstacles.posts]
    legs = "".join(_upright(side * LEG_OFFSET_M, LEG_RADIUS_M) for side in (1j, -1j))
    parts += [f'<body name="person{index}" mocap="true">{legs}</body>' for index in range(people)]
    parts += [_robot(index, build) for index, build in enumerate(builds)]
    motors = [_motors(index, build.base) for index, build in enumerate(builds)]
    return f"""
    <mujoco>
      <option timestep="{STEP_S}" integrator="implicitfast" cone="elliptic"/>
      <default><geom solref="0.01 1"/></default>
      <worldbody>
        <geom type="plane" size="0 0 1" contype="0" conaffinity="1" group="1"/>
        {"".join(parts)}
      </worldbody>
      <actuator>{"".join(motors)}</actuator>
    </mujoco>"""


def _upright(at: complex, radius_m: float) -> str:
    """A capsule whose round ends are under the floor and above any robot."""
    return f'<geom type="capsule" pos="{at.real} {at.imag} 2" size="{radius_m} 2" {_STANDS}/>'


def _robot(index: int, build: Build) -> str:
    base, (point, heading_rad), size = build.base, build.pose, scale(build.base)
    mass_kg, lidar = MASS_KG * size**3, (Mount.of(base) or Mount()).origin
    inertia = mass_kg * (0.06 * size) ** 2
    wheels = "".join(
        f"""
        <body pos="0 {side * TRACK_M * size * build.track_share / 2} {WHEEL_RADIUS_M * size}">
          <joint name="{name}{index}" axis="0 1 0" armature="{0.001 * size**5}"/>
          <geom type="ellipsoid" size="{radius_m} {TYRE_WIDTH_M * size / 2} {radius_m}"
            mass="{0.03 * mass_kg}" {_ROLLS}/>
        </body>"""
        for name, side, share in zip(("left", "right"), (1, -1), build.wheel_shares, strict=True)
        for radius_m in [WHEEL_RADIUS_M * size * share]
    )
    # The front skid is clear of the floor, and only catches a robot that tips as it brakes.
    skids = "".join(
        f'<geom type="sphere" pos="{x_m * size} 0 {(0.005 + lift_m) * size}" '
        f'size="{0.005 * size}" condim="1" priority="1" {_ROLLS}/>'
        for x_m, lift_m in ((-0.081, 0), (0.081, 0.001))
    )
    return f"""
    <body name="robot{index}" pos="{point.real} {point.imag} 0"
        euler="0 0 {math.degrees(heading_rad)}">
      <freejoint name="robot{index}"/>
      <inertial pos="{-0.015 * size} 0 {0.07 * size}" mass="{0.94 * mass_kg}"
        diaginertia="{inertia} {inertia} {inertia}"/>
      <geom name="hull{index}" type="cylinder" size="{base.radius_m}" {_BUMPS} priority="1"
        friction="0.3" fromto="0 0 {0.005 * size} 0 0 {HULL_TOP_M * size}"/>
      <geom type="cylinder" size="{base.radius_m / 2} {0.025 * size}" contype="0" conaffinity="0"
        pos="{lidar.real} {lidar.imag} {scan_height_m(base)}"/>
      {skids}{wheels}
    </body>"""


def _motors(index: int, base: Base) -> str:
    """Stiff enough to hold their speed against an obstacle, so that the wheels slip."""
    torque_nm, gain = STALL_TORQUE_NM * scale(base) ** 4, 0.2 * scale(base) ** 5
    return "".join(
        f'<velocity joint="{name}{index}" kv="{gain}" forcerange="{-torque_nm} {torque_nm}"/>'
        for name in ("left", "right")
    )
