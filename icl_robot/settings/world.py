"""A scenario's `world`: what stands around simulated robots. Real robots ignore it."""

from typing import Annotated, Literal

from pydantic import Field

from icl_robot.settings.base import Seed, Settings
from icl_robot.settings.robots import Base

LidarName = Literal["lds01", "lds02", "rplidar", "ld06", "gazebo"]
Coordinate = Annotated[float, Field(ge=-10_000, le=10_000)]
Length = Annotated[float, Field(ge=0.001, le=10_000)]
Point = tuple[Coordinate, Coordinate]
"""[x, y] in metres, in the map's frame."""
Placement = tuple[Coordinate, Coordinate, float]
"""[x, y] in metres, and a yaw in degrees."""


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


class World(Settings):
    size_m: tuple[Length, Length] | None = None
    """Walls around a rectangle of this size, centred on the origin."""
    boxes: tuple[Box, ...] = ()
    posts: tuple[Post, ...] = ()
    lidar: LidarName = "gazebo"
    """The driver whose scans the lidar imitates."""


class MockBaseSettings(Settings):
    base: Base
    """What it mimics. It is as late, slow to brake and noisy as these figures allow."""
    seed: Seed = 0
    """Of the noise."""
    world: World = World()
    """What its lidar sees. By default an empty room."""
    start: Placement = (0.0, 0.0, 0.0)
    """Where it starts in that world: x and y in metres, and the yaw in degrees."""
