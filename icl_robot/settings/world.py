"""A scenario's `world`: what stands around simulated robots. Real robots ignore it."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from icl_robot.settings.base import Seed, Settings, UserPath
from icl_robot.settings.nodes import Name
from icl_robot.settings.robots import Base

LidarName = Literal["lds01", "lds02", "rplidar", "ld06", "gazebo"]
MAX_COORDINATE_M = 10_000
Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Length = Annotated[float, Field(ge=0.001, le=10_000)]
Point = tuple[Coordinate, Coordinate]
"""[x, y] in metres, in the map's frame."""
Placement = tuple[Coordinate, Coordinate, float]
"""[x, y] in metres, and a yaw in degrees."""


class MapLocation(Settings):
    file: UserPath
    """A Nav2 map's YAML file, or a MovingAI `.map`."""
    cell_m: float = Field(1.0, ge=0.001, le=10)
    """The side of a `.map`'s cells. Its bottom left corner is [0, 0]."""
    frame: str = Field("map", pattern=r"^\w[\w/]*$")
    """The TF frame that it lies in."""

    @model_validator(mode="after")
    def _check_scale(self) -> "MapLocation":
        if self.cell_m != 1 and self.file.suffix.lower() != ".map":
            raise ValueError("a Nav2 map states its own resolution. Remove cell_m.")
        return self


MapSource = Annotated[
    MapLocation, BeforeValidator(lambda x: {"file": x} if isinstance(x, str | Path) else x)
]
"""A path alone stands for its `file`."""


class Box(Settings):
    at_m: Point
    """Its centre."""
    size_m: tuple[Length, Length]
    yaw_deg: float = 0.0
    height_m: Length = 1.0
    """The lidar looks over a box that is lower than itself."""


class Post(Settings):
    at_m: Point
    radius_m: Length


class Person(Settings):
    """Two legs, which never walk into a robot or an obstacle."""

    path_m: tuple[Point, ...] = Field(min_length=1)
    """They start at the first point, and walk round them all."""
    speed_m_s: float = Field(0.8, gt=0, le=3)
    pause_s: float = Field(3.0, ge=0)
    """How long they stand at each point."""
    blocks: bool = False
    """Between points, go and stand in the way of the nearest robot."""


class World(Settings):
    size_m: tuple[Length, Length] | None = None
    """Walls around a rectangle of this size, centred on the grid or else on the origin."""
    map: MapSource | None = None
    """A map whose occupied cells are walls. By default the scenario's own, if it has one."""
    boxes: tuple[Box, ...] = ()
    posts: tuple[Post, ...] = ()
    people: tuple[Person, ...] = Field((), max_length=100)
    lidar: LidarName = "gazebo"
    """The driver whose scans the lidar imitates."""
    starts: tuple[Placement, ...] = ()
    """With no game: where each robot starts. By default on free floor near the origin."""
    goals_m: tuple[Point, ...] = ()
    """With no game: handed to the robots in turn. With none they wait for `goal_pose`."""
    gaps: bool = False
    """Stall the pose and the scan every few seconds, as a TurtleBot3's Wi-Fi does."""
    placement_m: float | None = Field(None, ge=0, le=1)
    """How far from its start a robot may really stand. By default what its base allows."""
    placement_deg: float | None = Field(None, ge=0, le=180)
    """How far askew it may really stand. By default what its base allows."""
    wheel_error: float = Field(0.001, ge=0, le=0.2)
    """The share by which each wheel's radius may differ from what odometry takes it for."""
    track_error: float = Field(0.02, ge=0, le=0.2)
    """The same for the distance between the wheels, which miscounts turns."""
    amcl_error_m: float = Field(0.012, ge=0, le=1)
    """The deviation in x and in y of AMCL's pose, once it has converged."""

    @model_validator(mode="after")
    def _check_walls(self) -> "World":
        if self.size_m and self.map:
            raise ValueError("size_m and map both give the walls. Remove one.")
        return self


class SimulatedRobot(Settings):
    name: Name
    """Its namespace, below the simulator's."""
    base: Base
    start: Placement = (0.0, 0.0, 0.0)
    """Where it is meant to stand."""


class MockBaseSettings(Settings):
    base: Base | None = None
    """What it mimics. It is as late, slow to brake and noisy as these figures allow."""
    seed: Seed = 0
    """Of the noise."""
    world: World = World()
    """What its lidar sees. By default an empty room."""
    start: Placement = (0.0, 0.0, 0.0)
    """Where it starts in that world: x and y in metres, and the yaw in degrees."""
    robots: tuple[SimulatedRobot, ...] = ()
    """Instead of `base` and `start`: several bases, whose lidars see each other."""

    @model_validator(mode="after")
    def _check_bases(self) -> "MockBaseSettings":
        if bool(self.base) == bool(self.robots):
            raise ValueError("give either base: {radius_m: ...}, or robots with a base each.")
        return self


class PhysicsSettings(Settings):
    robots: tuple[SimulatedRobot, ...] = Field(min_length=1)
    """Each with its `name`, `base` and `start`."""
    world: World = World()
    """What stands around them, and how their sensors err."""
    frame: str = "map"
    """Of the true poses, AMCL's and motion capture's."""
    seed: Seed = 0
    """Of the noise, and of each robot's errors."""


class SupervisorSettings(PhysicsSettings):
    physics: bool = False
    """Whether the robots are in MuJoCo, rather than mock bases."""
    work: bool = False
    """Whether the robots choose their own goals. The fleet's monitor then counts their jobs."""
    grid: bool = False
    """Whether a floor runs the episodes. Otherwise each goal is one."""
    episodes: int = Field(0, ge=0)
    """How many the run should last. With 0 it goes on for ever, and waits for a person."""
    awaited: tuple[str, ...] = ()
    """The topics that the user must publish for the robots to move."""
    recorded: bool = False
    """Hand out no goal until a recorder listens."""
    json_summary: bool = False
    """With no grid: print one JSON object at the end, and nothing else."""
