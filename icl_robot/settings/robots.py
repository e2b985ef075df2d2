"""The room, a robot's base, and the parameters of the nodes that move it."""

import math
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from icl_robot.settings.base import Settings
from icl_robot.settings.nodes import STATE_FOLDER, FloorSettings, StateFolder, is_ros_name

CONTROL_HZ = 50.0
"""The watchdog acts within one such period of a lease expiring."""
REPORT_HZ = 25.0
"""The rate of the watchdog's reports, which the drive and the floor answer."""


def _check_topic(topic: str) -> str:
    if not all(map(is_ros_name, topic.removeprefix("/").split("/"))):
        raise ValueError(
            f"{topic!r} is not a valid topic name. Give one such as cmd_vel or /mocap/pose."
        )
    return topic


Topic = Annotated[str, AfterValidator(_check_topic)]


def approach_speed(distance: float, reaction_s: float, acceleration: float) -> float:
    """The highest speed from which a base can react and brake within a distance or an angle."""
    lag = acceleration * reaction_s
    return math.sqrt(lag**2 + 2 * acceleration * distance) - lag


class Room(Settings):
    """Where the grid lies. Seen from above, columns run along its x axis and rows against y."""

    cell_m: float = Field(gt=0, le=100)
    """The side of a cell."""
    origin_m: tuple[float, float] = (0.0, 0.0)
    """[x, y] of the centre of the top left cell."""
    heading_deg: float = 0.0
    """How far the grid is turned counter-clockwise about that point."""
    frame: str = "map"
    """The frame that `origin_m` and any mocap or AMCL pose are in."""


class Start(Settings):
    cell: tuple[NonNegativeInt, NonNegativeInt]
    """[row, column], counted from 0 at the top left."""
    facing: Literal["up", "down", "left", "right"] = "right"


class Base(Settings):
    """A mobile base: its size, its limits, its sensors and its topics."""

    radius_m: float = Field(gt=0)
    """The footprint: the circle that the robot sweeps when it turns in place, load included."""
    height_m: float = Field(0.5, gt=0)
    """The greatest z of a mocap or AMCL pose. A higher pose is refused as Y-up."""
    speed_m_s: float = Field(0.15, gt=0)
    lateral_m_s: float = Field(0.0, ge=0)
    """The limit of `linear.y`. 0 is a base that cannot move sideways."""
    acceleration_m_s2: float = Field(0.5, gt=0)
    """The drive's limit. The base must brake at least this hard when it is sent zero."""
    turn_rad_s: float = Field(1.2, gt=0)
    turn_acceleration_rad_s2: float = Field(3.0, gt=0)
    least_speed_m_s: float = Field(0.02, gt=0)
    """The slowest that the drive asks for. Keep it above the base's dead band."""
    least_turn_rad_s: float = Field(0.1, gt=0)
    pose_error_m: float = Field(0.03, gt=0)
    """The worst-case localisation error."""
    arrival_m: float = Field(0.02, gt=0)
    """The goal tolerance of a move, around the cell's centre."""
    delay_s: float = Field(0.1, ge=0, le=2)
    """The age of a pose when it arrives, plus the time that the base takes to react."""
    timeout_s: float = Field(0.25, ge=10 / CONTROL_HZ, le=2)
    """A pose, a velocity or a grant older than this is stale, and the robot holds still."""
    outage_s: float = Field(5.0, ge=0, le=60)
    """A hold for a silent sensor or link that lasts this long disarms the robot."""
    obstacle_s: float = Field(60.0, ge=30)
    """A hold for an obstacle that lasts this long disarms the robot."""
    pose: Literal["odometry", "mocap", "amcl"] = "odometry"
    """Odometry from a start cell, a stream of PoseStamped, or odometry that AMCL corrects."""
    odometry_range_m: float = Field(10.0, gt=0)
    """The longest drive on odometry alone, however small the four errors below."""
    placement_m: float = Field(0.005, ge=0)
    """How far from the centre of its start cell a person may place the robot."""
    placement_deg: float = Field(2.0, ge=0, le=45)
    """The heading error allowed in that placement."""
    distance_drift: float = Field(0.01, ge=0, le=1)
    """The odometry's worst relative error in distance."""
    turn_drift: float = Field(0.03, ge=0, le=1)
    """The odometry's worst relative error in rotation."""
    lidar: bool = True
    """Only `false` lets a robot move with no lidar. It then stops for no obstacle."""
    scan_pose: tuple[float, float, float] | None = None
    """The lidar's x and y on the base in metres, and its yaw in degrees. Otherwise from TF."""
    scan_upside_down: bool = False
    """With `scan_pose`: the lidar hangs upside down."""
    scan_self_m: float = Field(0.0, ge=0)
    """Returns that are nearer to the lidar than this are parts of the robot."""
    clearance_m: float = Field(0.05, gt=0)
    """What the lidar check keeps free around `radius_m`."""
    frame: str = "base_link"
    """The base's TF frame."""
    scan_topic: Topic = "scan"
    odom_topic: Topic = "odom"
    mocap_topic: Topic = "pose"
    amcl_topic: Topic = "amcl_pose"
    cmd_vel_topic: Topic = "cmd_vel"
    stamped: bool = False
    """Whether the base takes TwistStamped rather than Twist."""

    @model_validator(mode="after")
    def _check_order(self) -> "Base":
        for least, most in (("least_speed_m_s", "speed_m_s"), ("least_turn_rad_s", "turn_rad_s")):
            if getattr(self, least) > getattr(self, most):
                raise ValueError(
                    f"{least} is {getattr(self, least):g}, above {most}, "
                    f"{getattr(self, most):g}. Lower the one or raise the other."
                )
        return self

    @property
    def top_speed_m_s(self) -> float:
        return math.hypot(self.speed_m_s, self.lateral_m_s)

    @property
    def reaction_s(self) -> float:
        """From the last good pose until the base starts to brake."""
        return self.timeout_s + 1 / CONTROL_HZ + self.delay_s

    @property
    def stopping_m(self) -> float:
        speed_m_s = self.top_speed_m_s
        return speed_m_s * (self.reaction_s + speed_m_s / (2 * self.acceleration_m_s2))

    @property
    def braking_s(self) -> float:
        """From the last good pose until the base is at rest."""
        linear_s = self.top_speed_m_s / self.acceleration_m_s2
        return self.reaction_s + max(linear_s, self.turn_rad_s / self.turn_acceleration_rad_s2)

    @property
    def margin_m(self) -> float:
        """No part of the robot can come to rest farther than this from its last good pose."""
        return self.radius_m + self.pose_error_m + self.stopping_m

    @property
    def topics(self) -> tuple[str, ...]:
        """The pose topic, then any AMCL topic, and last the velocity topic."""
        stream = self.mocap_topic if self.pose == "mocap" else self.odom_topic
        return stream, *[self.amcl_topic] * (self.pose == "amcl"), self.cmd_vel_topic

    def check_fits(self, room: Room) -> None:
        least_m = 2 * (self.margin_m + 2 * self.arrival_m)
        if room.cell_m < least_m:
            raise ValueError(
                f"cell_m is {room.cell_m:g}, but this base needs at least {least_m + 0.0005:.3f}: "
                f"twice the sum of radius_m {self.radius_m:g}, pose_error_m {self.pose_error_m:g}, "
                f"{self.stopping_m:.3f} to stop from speed_m_s {self.speed_m_s:g}, and "
                f"{2 * self.arrival_m:g} to steer in. Use larger cells or a lower speed."
            )

    def quickened(self, room: Room) -> "Base":
        """A nimble base of the same size, as fast as the room's cells allow."""
        nimble = {"acceleration_m_s2": 8.0, "turn_rad_s": 10.0, "turn_acceleration_rad_s2": 100.0}
        quick = self.model_copy(update=nimble | {"delay_s": 0.03})
        stopping_m = room.cell_m / 2 - self.radius_m - self.pose_error_m - 3 * self.arrival_m
        speed_m_s = approach_speed(max(stopping_m, 0), quick.reaction_s, quick.acceleration_m_s2)
        return (
            quick.model_copy(update={"speed_m_s": speed_m_s})
            if speed_m_s > self.speed_m_s
            else self
        )

    def simulated(self) -> "Base":
        """Wired to a simulator, on a driver's usual topics in the robot's own namespace."""
        fields = type(self).model_fields
        topics = {name: field.default for name, field in fields.items() if name.endswith("_topic")}
        return self.model_copy(update=topics | {"scan_pose": self.scan_pose or (0.0, 0.0, 0.0)})

    def mocked(self) -> "Base":
        """Wired to a mock base, on topics that no real one uses. Its odometry does not drift."""
        topics = {f"{name}_topic": f"mock/{name}" for name in ("odom", "scan", "cmd_vel")}
        exact = dict.fromkeys(("placement_m", "placement_deg", "distance_drift", "turn_drift"), 0.0)
        odometry = {"pose": "odometry", "odometry_range_m": 1e12}
        return self.simulated().model_copy(update=topics | exact | odometry)


class MotionSettings(Settings):
    """What every node that can publish to the base takes."""

    base: Base
    """The robot's size, limits and topics."""
    rehearsal: bool = False
    """Arm automatically and use a mock base's topics. One flag, so that no real base is armed."""
    physics: bool = False
    """With `rehearsal`: the base is simulated behind a driver's usual topics. The node then runs
    only below a namespace that starts with `sim`."""

    @property
    def wired(self) -> Base:
        if not self.rehearsal:
            return self.base
        return self.base.simulated() if self.physics else self.base.mocked()


class DriveSettings(MotionSettings):
    room: Room
    """Where the grid lies."""

    @model_validator(mode="after")
    def _check_cell(self) -> "DriveSettings":
        self.base.check_fits(self.room)
        return self


class WatchdogSettings(MotionSettings):
    room: Room | None = None
    """Where the grid lies. Without one the robot needs no floor, and keeps to no cells."""
    start: Start | None = None
    """Where the robot is placed in the room, if its pose comes from odometry alone."""
    source: Literal["command", "cmd_vel_in"] = "command"
    """Who commands velocities: our agent or drive, or any node that publishes `cmd_vel_in`."""
    fleet: bool = False
    """Whether other robots are nearby, of which the lidar may see only the turret."""
    state_folder: StateFolder = STATE_FOLDER
    """Where an emergency stop is kept, in a file named for the node's namespace."""

    @model_validator(mode="after")
    def _check_room(self) -> "WatchdogSettings":
        if self.room is None:
            return self
        self.base.check_fits(self.room)
        if self.source != "command":
            raise ValueError("only the drive can move a robot on a grid. Remove source, or room.")
        if self.start is None and self.wired.pose == "odometry":
            raise ValueError("start is missing, and odometry needs it. Add start: {cell: [0, 0]}.")
        return self


class RobotFloorSettings(FloorSettings):
    room: Room
    """Where the grid lies."""
    rehearsal: bool = False
    """Serve mock bases. A real robot refuses such a floor."""
