"""The schema of a policy file's ONNX metadata."""

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from icl_robot.errors import UserError
from icl_robot.estimator import EstimatorSettings, Table
from icl_robot.games.actions import Choose
from icl_robot.games.base import Game, Ints
from icl_robot.games.role import Role
from icl_robot.sensing.description import Description
from icl_robot.settings.base import Settings
from icl_robot.settings.choice import Choice

FORMAT_VERSION = 2
"""Version 1 is version 2 without the keys that have been added since."""
METADATA_KEY = "icl_robot"
GOAL_KEY = "goal"
"""The estimator key that stands for the goal that the agent chose."""
KEY_BITS = 24
"""A key of several numbers has at most 2 ** this many values."""
NO_GAME = "sensors"
"""The `game` of a policy that reads sensors and was trained elsewhere."""
MODEL_OUTPUT = "model_output"
"""The extra output that holds the wrapped model's raw, unscaled output."""


class TestVector(Settings):
    """One call of the graph, with the scores that it gave when the file was written."""

    __test__ = False

    observation: tuple[float, ...]
    state: tuple[float, ...] = ()
    goal: int = 0
    scores: tuple[float, ...]


class Score(Settings):
    episodes: int
    mean_reward: float
    ci95: float
    """Half the width of the 95% interval of the mean."""

    def __str__(self) -> str:
        if not self.episodes:
            return "No episode was played to its end"
        if self.episodes == 1:
            return f"Mean reward {self.mean_reward:.2f} over 1 episode"
        interval = f"{self.mean_reward:.2f} ± {self.ci95:.2f} (95%)"
        return f"Mean reward {interval} over {self.episodes:,} episodes"


class Metadata(Settings):
    format_version: int = FORMAT_VERSION
    game: Choice
    role: Role
    sensors: Description | None = None
    """For a policy that reads a robot's sensors: the terms in the role's fields, and what the
    actions drive. The graph does their arithmetic."""
    choose: Choose
    """Sample from the distribution that the scores describe, or take its most likely action."""
    agent_count: int = Field(0, ge=0)
    """If the graph takes the agent's index, how many agents it tells apart. Otherwise 0."""
    state_size: int = Field(0, ge=0, le=1_000_000)
    """The width of the recurrent state; 0 for none."""
    extras: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Extra outputs, such as a belief, each with a label for every element."""
    key: str | None = None
    """The estimator's key: fields of the final observation joined by +, `goal`, or none (key 0)."""
    estimator: EstimatorSettings = Field(default_factory=EstimatorSettings)
    table: Table = Field(default_factory=Table)
    """The rewards that the finished policy received, for each key."""
    method: str = ""
    """How it was trained, in a sentence."""
    training: dict[str, Any] = Field(default_factory=dict)
    """The training settings."""
    score: Score | None = None
    test_vectors: tuple[TestVector, ...] = ()

    @model_validator(mode="after")
    def _check_parts(self) -> "Metadata":
        for name in self.extras:
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name):
                raise ValueError(
                    f"the output {name!r} needs a name that can end a topic, such as belief"
                )
        if any(len(each.scores) != self.score_size for each in self.test_vectors):
            raise ValueError("a test vector lacks a score for each action. Export it again.")
        if self.sensors and not (
            self.sensors.size == self.role.size
            and {MODEL_OUTPUT, *self.sensors.published} == set(self.extras)
        ):
            raise ValueError("its sensors do not fit its role and outputs. Wrap the model again.")
        outcome_keys(self.role, self.key, np.zeros((1, self.role.size)))
        return self

    @property
    def score_size(self) -> int:
        """The width of the graph's `scores`."""
        return self.role.action_space.score_size(self.choose)


def default_key(game: Game, agent: int) -> str | None:
    """An agent that chooses its goal needs an estimator that is keyed by goal."""
    return GOAL_KEY if game.roles[agent].goals else game.outcome_field


def default_estimator(game: Game, sigma_floor: float | None = None) -> EstimatorSettings:
    """The estimator settings for a robot, as the game declares them."""
    return EstimatorSettings(
        baseline=game.reward_baseline,
        sigma_floor=sigma_floor or game.reward_scale,
        forgetting=game.forgetting,
    )


def outcome_keys(
    role: Role, key: str | None, final_observations: NDArray[Any], goals: ArrayLike = 0
) -> Ints:
    """(batch,): the estimator's key for each finished episode."""
    if key is None:
        return np.zeros(len(final_observations), np.int64)
    if key == GOAL_KEY and role.goals:
        return np.full(len(final_observations), goals, np.int64)
    spans = [role.span(name.strip()) for name in key.split("+")]
    columns = np.r_[tuple(spans)]
    values = final_observations[:, columns].astype(np.int64)
    if len(columns) == 1:
        return values[:, 0]
    # Several numbers are the digits of one, each in the base that its bounds allow.
    low, high = np.trunc(role.bounds[:, columns])
    if np.log2(high - low + 1).sum() > KEY_BITS:
        raise UserError(
            f"The key {key!r} holds {len(columns)} numbers, with too many combinations. Name a "
            "field of one number, or a few small ones that have bounds."
        )
    digits = (values - low).astype(np.int64)
    bases = (high - low + 1).astype(np.int64)
    return np.asarray(np.ravel_multi_index(tuple(digits.T), bases, mode="clip"), np.int64)
