"""A training config. Game, network, reward and learning rule are independent choices."""

from typing import Literal

from pydantic import Field

from icl_robot.settings.base import Seed, Settings
from icl_robot.settings.choice import Choice


class TrainingConfig(Settings):
    game: Choice
    network: Choice = Choice(name="dense")
    reward: Choice = Choice(name="team")
    rule: Choice = Choice(name="ppo")
    steps: int = Field(1_000_000, ge=1)
    """How long to train. A step is one move by every agent."""
    seed: Seed = 0
    workers: int = Field(1, ge=1, le=64)
    """Processes, each on one core."""
    boards: int = Field(256, ge=1, le=65_536)
    """Episodes that each worker plays at once."""
    speed_ratio: float = Field(1.0, ge=1, le=100)
    """Each episode draws the agents' speeds at random, up to this many times apart."""
    together: bool = False
    """Agents who are due at the same time act at once, not in turn."""
    stale: float = Field(0.0, ge=0, le=1)
    """The share of episodes in which an agent sees the board as its own last move left it, and so
    misses what the others did since. A robot that decides quickly over ROS sees it so."""
    shared: bool = True
    """Agents with the same role share one network."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of matrix products in training. `auto` is bfloat16 where the processor has it."""
    choose: Literal["sample", "argmax"] = "sample"
    """How the exported policy picks its action."""
    score_episodes: int = Field(2000, ge=1)
    """Episodes played at export, for the policy's score and its estimator table."""
