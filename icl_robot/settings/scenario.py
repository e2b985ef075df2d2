"""A scenario: one YAML file that says which game, which robots, and how fast."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from icl_robot.settings.base import Seed, Settings, UserPath, folder_of
from icl_robot.settings.nodes import FloorRules, Name, Rate
from icl_robot.settings.shipped import find_policy


class Robot(Settings):
    name: Name | None = None
    """Its namespace. By default robot_0, robot_1 and so on."""
    policy: str
    """A policy file, or the name of a shipped one."""
    rate_hz: Rate = 2.0
    """Decisions a second. 0 answers each observation as it arrives."""
    providers: tuple[str, ...] = Field(("CPUExecutionProvider",), min_length=1)
    """onnxruntime's execution providers, in order of preference."""

    @field_validator("policy")
    @classmethod
    def _find(cls, name: str, info: ValidationInfo) -> str:
        return str(find_policy(name, folder_of(info)))


class Scenario(FloorRules):
    episodes: int = Field(10, ge=0)
    """Exit after this many. 0 plays on for ever."""
    robots: tuple[Robot, ...] = Field(min_length=1)
    """One for each agent. A shorter list is repeated."""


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
    namespace: str = "sim"
    json_summary: bool = False
