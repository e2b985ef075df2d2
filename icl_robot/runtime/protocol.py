"""The messages between the floor and the agents. docs/protocol.md defines it.

Observations and actions are arrays of float64: a header, and past it the values.
"""

import math
import reprlib
import secrets
from enum import IntEnum
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from icl_robot.errors import UserError
from icl_robot.estimator import MAX_REWARD, Table
from icl_robot.games.actions import ActionValue
from icl_robot.policy.metadata import Score
from icl_robot.runtime.codec import Codec, Numbers
from icl_robot.settings.base import Settings
from icl_robot.settings.choice import Choice

ACKNOWLEDGE = -1
"""The action that answers a final observation."""
NEVER = -np.inf
"""On a steady clock, the time of an event that has never happened."""


def new_run() -> int:
    """A random id that a float64 holds exactly."""
    return secrets.randbits(48)


class Status(IntEnum):
    WAIT = 0
    MOVE = 1
    ENDED = 2
    """Terminated by the game's rules. Only these episodes update the estimator."""
    TIMED_OUT = 3
    ABORTED = 4

    @property
    def final(self) -> bool:
        return self >= Status.ENDED


class Observation(NamedTuple):
    layout: int
    """Role.layout_id: what the values mean."""
    run: int
    episode: int
    number: int
    """Increases with each new observation of a run. A repeat keeps its number."""
    step: int
    """Moves that this agent has made in the episode."""
    status: Status
    reward: float
    """The episode's total reward, in a final observation."""
    values: NDArray[Any]

    def pack(self) -> tuple[Numbers, int]:
        return _OBSERVATION.pack(self)

    @staticmethod
    def unpack(data: Numbers, offset: int) -> "Observation":
        read = _OBSERVATION.unpack(data, offset)
        if min(read.episode, read.step) < 0:
            raise UserError(
                f"An observation has the header {list(data[:8])}. See docs/protocol.md."
            )
        if not abs(read.reward) < MAX_REWARD:
            raise UserError(f"An observation has the reward {read.reward}. Fix its source.")
        return read


class Action(NamedTuple):
    run: int
    episode: int
    number: int
    """The number of the observation that this action answers."""
    step: int
    goal: int
    action: ActionValue
    """An index or ACKNOWLEDGE; for several choices or a vector, a number for each element."""

    def pack(self) -> tuple[Numbers, int]:
        """An index is the last element. A vector's length is, and its values follow."""
        if isinstance(self.action, tuple):
            head = self._replace(action=len(self.action))
            return (*_ACTION.pack(head)[0], *self.action), 7
        return _ACTION.pack(self)[0], 6

    @staticmethod
    def unpack(data: Numbers, offset: int) -> "Action":
        if (len(data), offset) == (7, 6):
            return _ACTION.unpack(data, 7)
        if offset != 7 or len(data) <= 7 or data[6] != len(data) - 7:
            raise UserError(
                f"An action has {len(data)} elements and data_offset {offset}, not 7 and 6 for an "
                "index, or 7 + n and 7 for n values. See docs/protocol.md."
            )
        values = tuple(map(float, data[7:]))
        if not all(map(math.isfinite, values)):
            raise UserError(f"An action has the values {reprlib.repr(values)}. Fix its source.")
        return _ACTION.unpack(data[:7], 7)._replace(action=values)


class Extra(NamedTuple):
    """An extra output of the policy, such as a belief, when it answered an observation."""

    run: int
    episode: int
    number: int
    values: NDArray[Any]

    def pack(self) -> tuple[Numbers, int]:
        return _EXTRA.pack(self)

    @staticmethod
    def unpack(data: Numbers, offset: int) -> "Extra":
        return _EXTRA.unpack(data, offset)


class Estimate(NamedTuple):
    """A row of a robot's estimator."""

    key: int
    count: float  # type: ignore[assignment]
    mu: float
    sigma: float
    internal_reward: float


class EstimatorUpdate(NamedTuple):
    """An episode's reward, with mu and sigma for its outcome after the update."""

    run: int
    episode: int
    reward: float
    estimate: Estimate
    goals: tuple[Estimate, ...] = ()
    """The whole table, where its keys are goals."""

    def pack(self) -> list[tuple[str, dict[str, float]]]:
        """The name and the values of each status in a DiagnosticArray."""
        first = {"run": self.run, "episode": self.episode, "reward": self.reward}
        rows = [(f"goal {row.key}", row._asdict()) for row in self.goals]
        return [("estimate", first | self.estimate._asdict()), *rows]

    @classmethod
    def unpack(cls, message: Any) -> "EstimatorUpdate":
        """From a DiagnosticArray, as rclpy or a bag reader gives it."""
        try:
            rows = [{each.key: each.value for each in status.values} for status in message.status]
            estimate, *goals = (
                Estimate(int(row["key"]), *(float(row[name]) for name in Estimate._fields[1:]))
                for row in rows
            )
            run, episode, reward = (rows[0][name] for name in cls._fields[:3])
            return cls(int(run), int(episode), float(reward), estimate, tuple(goals))
        except (KeyError, ValueError) as error:
            raise UserError(f"An estimator message has a missing or malformed {error}.") from None


class FloorBeat(NamedTuple):
    run: int
    age_ms: int

    def pack(self) -> tuple[Numbers, int]:
        return _FLOOR_BEAT.pack(self)

    @staticmethod
    def unpack(data: Numbers, offset: int) -> "FloorBeat":
        return _FLOOR_BEAT.unpack(data[:3], min(offset, 3))


_OBSERVATION = Codec(Observation, "An observation")
_ACTION = Codec(Action, "An action", action=int)
_EXTRA = Codec(Extra, "A policy's output")
_FLOOR_BEAT = Codec(FloorBeat, "A floor's heartbeat")

# The rest travels as JSON.


class Identity(Settings):
    """All that replay needs, beside the policy file, to reproduce an agent's next decisions."""

    version: Literal[1] = 1
    policy: str
    sha256: str
    seed: int
    robot: int
    table: Table
    outputs: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The labels of each extra output of the policy."""
    goal_rule: Literal[1, 2] = 1
    """The version of the goal rule. Bags of 0.1.0 lack the key, and replay keeps their rule."""


class FloorInfo(Settings):
    version: Literal[1] = 1
    run: int
    game: Choice
    robots: tuple[str, ...]
    seed: int
    episodes: int
    scenario: str = ""
    site: str = ""
    """A hash of the map. A robot forgets its estimates when it changes."""


class Result(Settings):
    """A whole episode: `Game.seeded_reset(seed, episode)` and these moves give these rewards."""

    version: Literal[1] = 1
    run: int
    episode: int
    end: Literal["ended", "timed_out", "aborted"]
    reason: str = ""
    """Why it timed out or was aborted, in a sentence."""
    rewards: tuple[float, ...]
    moves: tuple[tuple[int, ActionValue], ...]
    """(agent, action) in the order applied. In a joint game, every agent's for each step."""
    goals: tuple[int, ...]
    closed_goals: tuple[int, ...] = ()
    start: tuple[int, ...] | None = None
    """The cells that real robots started on."""
    absent: tuple[int, ...] = ()
    """Real robots that an operator had taken out, and that made no move."""
    reserved: tuple[tuple[int, ...], ...] = ()
    """With real robots, for each move: the cells that the other robots had reserved."""
    rejected: dict[str, int]
    """Actions of the run so far that were not applied, by reason."""
    score: Score
    """The mean reward of the run's terminated episodes so far."""
    cut_short: int
    aborted: int = 0
    """How many of `cut_short` a robot's stop ended. They do not count towards `episodes`."""

    @property
    def mean_reward(self) -> float:
        """The mean over the robots that played."""
        played = [each for robot, each in enumerate(self.rewards) if robot not in self.absent]
        return sum(played) / max(len(played), 1)
