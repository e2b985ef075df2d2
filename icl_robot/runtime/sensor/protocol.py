"""What an agent that follows its sensors publishes. docs/sensor-robots.md defines it.

A bag with these messages and the sensors' own is enough to repeat every decision.
"""

import zlib
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from icl_robot.estimator import MAX_REWARD, Table
from icl_robot.runtime.codec import Codec, Numbers
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.watchdog.protocol import Velocity
from icl_robot.sensing.occupancy_map import MapSketch
from icl_robot.sensing.scan import Mount, Points
from icl_robot.settings.base import Settings
from icl_robot.settings.fleet import MAX_PLACES, WorkSettings
from icl_robot.settings.robots import Base
from icl_robot.settings.world import Coordinate

INFO, DECISION, RESULT, GOAL_ECHO = "agent/info", "decision", "goal_result", "agent/goal_pose"
SHADOW_DECISION, PLAN, WORK = "shadow_decision", "plan", "work"

Outcome = Literal[
    "reached", "no_progress", "failed", "replaced", "cancelled", "interrupted", "refused"
]
Stage = Literal["fetching", "loading", "delivering", "unloading"]
JobOutcome = Literal["delivered", "empty", "unreached"]


def policy_id(sha256: str) -> int:
    """The start of a policy file's hash, as a number that a float64 holds."""
    return int(sha256[:12], 16)


def fingerprint(values: ArrayLike) -> float:
    """Stands in for the stamp of a message that has none: the CRC-32 of the numbers read."""
    return float(zlib.crc32(np.asarray(values, "<f8").tobytes()))


class InputInfo(Settings):
    """A topic that the agent decides from."""

    name: str
    """`pose`, `scan`, `velocity`, a further topic as the policy file names it, and last
    `velocity_since`: the earlier of the two odometry messages that give the velocity."""
    topic: str
    """With its namespace."""
    message_type: str


class AgentInfo(Settings):
    """Latched, and published again whenever any of it changes."""

    version: Literal[1] = 1
    run: int
    rate_hz: float
    base: Base
    inputs: tuple[InputInfo, ...]
    """In the order of a decision's `stamps_s` and `ages_s`."""
    policy: str = ""
    """The SHA-256 of the policy that reads them."""
    shadow_policy: str = ""
    shadow_inputs: tuple[InputInfo, ...] = ()
    map: MapSketch | None = None
    """The map that it plans on, so that a bag can be drawn without the scenario."""
    work: WorkSettings | None = None


class Decision(NamedTuple):
    run: int
    episode: int
    """Counts the goals of a run from 0, refused ones included."""
    step: int
    """Counts this policy's decisions in the episode. Its state and history start afresh at 0."""
    policy: int
    """Its `policy_id`."""
    time_s: float
    """ROS time."""
    pose: Pose
    """Of the base, as the `pose` input gave it."""
    goal: Pose
    """In the same frame. It moves when a localiser corrects that frame."""
    mount: Mount
    velocity: Velocity
    """What the watchdog was asked for, within the base's limits."""
    stamps_s: tuple[float, ...]
    """Of the message used from each input: sec + nanosec * 1e-9, or else its `fingerprint`."""
    ages_s: tuple[float, ...]
    observation: NDArray[Any]
    output: NDArray[Any]
    held: bool = False
    """For a shadow: whether the watchdog's lidar check would have cut its velocity down."""

    def pack(self) -> tuple[Numbers, int]:
        return _DECISION.pack(self)

    @staticmethod
    def unpack(data: Numbers, offset: int) -> "Decision":
        return _DECISION.unpack(data, offset)


_DECISION = Codec(Decision, "A decision")


class GoalResult(Settings):
    """How a goal ended. Every goal that arrives gets one."""

    version: Literal[1] = 1
    run: int
    episode: int
    outcome: Outcome
    reason: str = ""
    """In words, for any outcome but `reached`."""
    goal: tuple[float, float] | None = None
    """[x, y] as it was sent. A policy that reads no goal has none."""
    frame: str = ""
    decisions: int = 0
    duration_s: float = 0.0
    path_m: float = 0.0
    remaining_m: float | None = None
    """From the robot to the goal at the end, if both were known."""

    def __str__(self) -> str:
        name = "The goal" if self.frame or self.outcome == "refused" else "The episode"
        if self.goal:
            name = "The goal ({:.6g}, {:.6g})".format(*(round(each, 2) for each in self.goal))
        if self.outcome == "reached":
            return f"{name} was reached in {self.duration_s:.1f} s."
        ended = {"no_progress": "was given up", "failed": "failed"}.get(self.outcome)
        return f"{name} {ended or f'was {self.outcome}'}. {self.reason}"


class Plan(NamedTuple):
    """The route to the current goal."""

    frame: str
    points: Points


class StationUpdate(Settings):
    number: int
    """Counts a run's updates from 1."""
    station: int = Field(ge=0, lt=MAX_PLACES)
    """Its index in the scenario."""
    reward: float = Field(gt=-MAX_REWARD, lt=MAX_REWARD)
    """The job's pay a minute."""


class WorkState(Settings):
    """Sent four times a second and at each change. Any one tells all, so none needs to arrive."""

    version: Literal[1] = 1
    run: int
    job: int
    """Counts a run's jobs from 1. Job 0 is the first drive to a drop-off."""
    stage: Stage
    place: str
    """The station or drop-off that it drives to or stands at."""
    idle: str = ""
    """Why it is not working just now, if it is not."""
    pose: tuple[Coordinate, Coordinate, float] | None = None
    """x, y and yaw in radians, where it believes itself on the map."""
    outcomes: dict[JobOutcome, int] = Field(default_factory=dict)
    """How many of this run's jobs have ended each way."""
    missed_goals: int = 0
    """How often it has given up a station or a drop-off."""
    pay: float = 0.0
    """The sum of this run's rewards."""
    table: Table = Table()
    """Its estimator, with a station's index as the key."""
    update: StationUpdate | None = None
    """The last that went into it."""

    @property
    def loaded(self) -> bool:
        return self.stage == "delivering" and self.job > 0
