"""A training config. Game, network, reward and learning rule are independent choices."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from icl_robot.errors import UserError
from icl_robot.settings.base import Seed, Settings, UserPath, anchored, parse
from icl_robot.settings.choice import Choice
from icl_robot.settings.yaml_file import parse_yaml, read_yaml


class TrainingConfig(Settings):
    format_version: int = Field(2, ge=1, le=2)
    """1 for a run that began with that format's defaults and meanings, and keeps them."""
    game: Choice
    network: Choice = Choice(name="dense")
    reward: Choice = Choice(name="team")
    rule: Choice = Choice(name="ppo")
    steps: int = Field(1_000_000, ge=1)
    """How long to train. A step is one move by every agent."""
    seed: Seed = 0
    workers: int = Field(1, ge=1, le=64)
    """Processes, each on one core."""
    boards: int | None = Field(None, ge=1, le=65_536)
    """Parallel environments in each worker: by default 256, or 32 of an imported environment."""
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
    choose: Literal["best", "sample", "argmax"] = "best"
    """How the exported policy picks its action. `best` plays both ways, and keeps the better."""
    score_episodes: int | None = Field(None, ge=1)
    """Episodes played at export, for the policy's score and its estimator table: by default 2000,
    or 300 of an imported environment."""
    evaluate_every: int | None = Field(None, ge=1)
    """Steps between evaluations during training. With it, the best policy is the one exported."""
    evaluation_episodes: int = Field(100, ge=1)
    """Episodes in one evaluation, the same each time."""
    start_from: UserPath | None = None
    """The folder of another run, whose weights this one starts from."""

    @property
    def board_count(self) -> int:
        assert self.boards, "make_learner fills it in"
        return self.boards


def load_config(path: Path, assignments: Sequence[str] = (), **changes: Any) -> TrainingConfig:
    """A config file, with `KEY=VALUE` assignments and then the changes that are not None."""
    values, folder = read_yaml(path), path.absolute().parent
    given = {key: value for key, value in changes.items() if value is not None}
    if not (isinstance(values, dict) and (assignments or given)):
        return parse(TrainingConfig, values, path, folder)
    for assignment in assignments:
        _assign(values, assignment)
    if "start_from" in given:
        given["start_from"] = anchored(given["start_from"])
    return parse(TrainingConfig, values | given, f"{path} with the command line", folder)


def _assign(values: dict[str, Any], assignment: str) -> None:
    """A key with dots reaches into a choice, whose other options stay as they are."""
    key, equals, text = assignment.partition("=")
    *outer, last = parts = key.strip().split(".")
    if not (equals and all(parts)):
        raise UserError(f"--set is {assignment!r}, but should be like rule.learning_rate=1e-3.")
    for depth, part in enumerate(outer):
        inner = values.get(part)
        field = None if depth else TrainingConfig.model_fields.get(part)
        if field and field.annotation is Choice and not isinstance(inner, dict):
            inner = {"name": inner or getattr(field.default, "name", None)}
        if not isinstance(inner, dict | None):
            raise UserError(
                f"--set {key}: {part} is {inner!r}, which has no keys. Set {part} itself."
            )
        values[part] = values = dict(inner or {})
    values[last] = parse_yaml(text, f"--set {key}")
