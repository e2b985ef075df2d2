"""A scenario: one YAML file that says which game, which robots, and how fast."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from icl_robot.settings.base import Seed, Settings, UserPath, folder_of
from icl_robot.settings.nodes import CPU, FloorRules, Name, Providers, Rate
from icl_robot.settings.robots import Base, Room, Start
from icl_robot.settings.shipped import find_policy


class Robot(Settings):
    name: Name | None = None
    """Its namespace. By default robot_0, robot_1 and so on."""
    policy: str
    """A policy file, or the name of a shipped one."""
    rate_hz: Rate = 2.0
    """Decisions a second. 0 answers each observation as it arrives."""
    providers: Providers = CPU
    """onnxruntime's execution providers, in order of preference."""
    start: Start | None = None
    """Where it is stood, if its pose comes from odometry alone."""
    base: Base | None = None
    """What differs from the scenario's `base` for this robot."""

    @field_validator("policy")
    @classmethod
    def _find(cls, name: str, info: ValidationInfo) -> str:
        return str(find_policy(name, folder_of(info)))


class Scenario(FloorRules):
    episodes: int = Field(10, ge=0)
    """Exit after this many. 0 plays on for ever."""
    robots: tuple[Robot, ...] = Field(min_length=1)
    """One for each agent. A shorter list is repeated."""
    room: Room | None = None
    """Where the grid lies, for robots with bodies. A simulation of it is a rehearsal."""
    base: Base | None = None
    """The size, limits and topics that the robots share."""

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
    def _check_bodies(self) -> "Scenario":
        for robot in self.robots:
            base = robot.base or self.base
            if self.room is None:
                if base or robot.start:
                    raise ValueError("room is missing, and a base or a start needs it. Add it.")
            elif base is None:
                raise ValueError("base is missing, and a room needs it. Add base: {radius_m: ...}.")
            else:
                base.check_fits(self.room)
        return self


def _split(value: Any) -> Any:
    return (
        [part.strip() for part in value.strip("[]").split(",")] if isinstance(value, str) else value
    )


class Request(Settings):
    """A scenario, and what a command line or a launch file changes in it."""

    scenario: str
    episodes: int | None = Field(None, ge=0)
    seed: Seed | None = None
    policy: Annotated[tuple[str, ...], BeforeValidator(_split)] = ()
    """One for each robot, or one for all those whose role it fits."""
    rates: Annotated[tuple[Rate, ...], BeforeValidator(_split)] = ()
    """In Hz. A shorter list than the robots is repeated."""
    robots: int | None = Field(None, ge=1)
    """The size of the fleet, in a game that has such an option."""
    fast: bool = False
    """Drop the pacing that makes a run watchable."""
    keyboard: bool = False
    """A person plays agent 0."""
    record: UserPath | None = None
    part: Literal["simulation", "floor", "robot"] = "simulation"
    """What to start here: everything, or with real robots the floor or one robot."""
    robot: str | None = None
    """That robot's name."""
    namespace: str | None = None
    """The floor's. By default `sim` for a simulation, and none for real robots."""
    json_summary: bool = False
