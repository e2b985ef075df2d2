"""A scenario: one YAML file that says which robots run which policies, in a game or in none."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from icl_robot.settings.base import Seed, Settings, UserPath, folder_of
from icl_robot.settings.choice import Choice
from icl_robot.settings.fleet import Orders, WorkSettings
from icl_robot.settings.nodes import CPU, FloorRules, Name, Providers, Rate
from icl_robot.settings.robots import Base, Room, Start, Topic
from icl_robot.settings.sensor_agent import GoalSettings
from icl_robot.settings.shipped import find_policy
from icl_robot.settings.world import LidarName, MapSource, World

_OF_A_GAME = ("room", "pause_s", "move_timeout_s", "tick_hz", "closures")


class Robot(GoalSettings):
    name: Name | None = None
    """Its namespace. By default robot_0, robot_1 and so on."""
    policy: str | None = None
    """A policy file, or the name of a shipped one. With none, it follows `cmd_vel_in`."""
    rate_hz: Rate = 2.0
    """Decisions per second. 0 answers each observation as it arrives. With no game, the default is
    the rate in the policy file.
    """
    providers: Providers = CPU
    """onnxruntime's execution providers, in order of preference."""
    start: Start | None = None
    """Where the robot is placed on the grid, if its pose comes from odometry alone."""
    base: Base | None = None
    """What differs from the scenario's `base` for this robot."""

    @field_validator("policy")
    @classmethod
    def _find(cls, name: str | None, info: ValidationInfo) -> str | None:
        return None if name is None else str(find_policy(name, folder_of(info)))


class Scenario(FloorRules):
    game: Choice | None = None  # type: ignore[assignment]
    """The game and its options. With none, each robot follows its own sensors."""
    episodes: int = Field(10, ge=0)
    """Exit after this many. 0 runs until stopped."""
    robots: tuple[Robot, ...] = Field(min_length=1)
    """One for each agent. A shorter list is repeated."""
    room: Room | None = None
    """Where the grid lies, for robots with bases. A simulation of it is a rehearsal."""
    base: Base | None = None
    """The size, limits and topics that the robots share."""
    map: MapSource | None = None
    """With no game: the map on which each robot plans its routes."""
    work: WorkSettings | None = None
    """Stations and drop-offs on that map, between which the robots carry loads."""
    orders: Orders | None = None
    """The stand-in for an order system. A simulation always has one."""
    world: World | None = None
    """The walls and obstacles in a simulation."""
    record_topics: tuple[Topic, ...] = ()
    """Further topics for `--record`. One with no leading slash is in each robot's namespace."""
    record_max_mb: float | None = Field(None, ge=0.1)
    """The size of a bag, at which the recording stops."""
    record_drop_oldest: bool = False
    """Keep to `record_max_mb` by deleting the bag's oldest files, and go on."""

    @property
    def has_bases(self) -> bool:
        """Whether its robots have bases, and so can be real."""
        return self.game is None or self.room is not None

    @model_validator(mode="before")
    @classmethod
    def _share_base(cls, values: Any) -> Any:
        def merged(robot: Any) -> Any:
            match values, robot:
                case {"base": dict(shared)}, {"base": dict(own)}:
                    return robot | {"base": shared | own}
            return robot

        if isinstance(values, dict) and isinstance(values.get("robots"), list):
            return values | {"robots": list(map(merged, values["robots"]))}
        return values

    @model_validator(mode="after")
    def _check_bases(self) -> "Scenario":
        if self.game is None:
            return self._check_without_game()
        if self.map or self.work or self.orders:
            raise ValueError(
                "map, work and orders are for robots with no game. Remove those, or the game."
            )
        if self.world and self.room is None:
            raise ValueError("room is missing, and a game's world needs it. Add it.")
        if self.world and (self.world.starts or self.world.goals_m):
            raise ValueError("a game has its own starts and goals. Remove those under world.")
        for index, robot in enumerate(self.robots):
            if robot.policy is None:
                raise ValueError(f"robots.{index}.policy is missing, and a game needs it. Add it.")
            if keys := sorted(robot.model_fields_set & set(GoalSettings.model_fields)):
                raise ValueError(f"{keys[0]} is for a robot with no game. Remove it, or the game.")
            base = robot.base or self.base
            if self.room is None:
                if base or robot.start:
                    raise ValueError("room is missing, and a base or a start needs it. Add it.")
            elif base is None:
                raise ValueError("base is missing, and a room needs it. Add base: {radius_m: ...}.")
            else:
                base.check_fits(self.room)
        return self

    def _check_without_game(self) -> "Scenario":
        if keys := [key for key in _OF_A_GAME if key in self.model_fields_set]:
            raise ValueError(f"game is missing, and {keys[0]} needs one. Add it, or remove that.")
        if self.orders and not self.work:
            raise ValueError("work is missing, and orders needs it. Add its stations and dropoffs.")
        if self.work and not self.map:
            raise ValueError("map is missing, and work needs it. Add map: with your map's file.")
        if self.work and self.world and self.world.goals_m:
            raise ValueError("robots with work choose their own goals. Remove world.goals_m.")
        for robot in self.robots:
            if robot.start:
                raise ValueError(
                    "game is missing, and a start cell needs one. Add it, or place simulated "
                    "robots with world: {starts: [[x, y, yaw in degrees]]}."
                )
            if not (robot.base or self.base):
                raise ValueError(
                    "game is missing. Add it, or for robots that follow their own sensors add "
                    "base: {radius_m: ...}."
                )
        return self


def _split(value: Any) -> Any:
    return (
        [part.strip() for part in value.strip("[]").split(",")] if isinstance(value, str) else value
    )


class LaunchRequest(Settings):
    """A scenario, and what a command line or a launch file changes in it."""

    scenario: str
    episodes: int | None = Field(None, ge=0)
    seed: Seed | None = None
    policy: Annotated[tuple[str, ...], BeforeValidator(_split)] = ()
    """One for each robot, or one for all those whose role it fits."""
    rates: Annotated[tuple[Rate, ...], BeforeValidator(_split)] = ()
    """In Hz. A shorter list than the robots is repeated."""
    robots: int | None = Field(None, ge=1)
    """The size of the fleet, in a game that has such an option or with no game."""
    fast: bool = False
    """Run as fast as possible."""
    keyboard: bool = False
    """A person plays agent 0."""
    physics: bool = False
    """Simulate the robots in MuJoCo, in place of mock bases."""
    lidar: LidarName | None = None
    """The simulated lidar's dialect."""
    drivers_only: bool = False
    """Start only MuJoCo, in place of real robots' drivers and on their topics."""
    record: UserPath | None = None
    part: Literal["simulation", "floor", "robot"] = "simulation"
    """What to start here: everything, or with real robots the floor or one robot."""
    robot: str | None = None
    """That robot's name."""
    namespace: str | None = None
    """The namespace above the robots' own. By default `sim` for a simulation, otherwise none."""
    json_summary: bool = False
