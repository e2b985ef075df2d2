"""The folder of a training run: settings.yaml, metrics.jsonl, checkpoints and the policies."""

import fcntl
import io
import math
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import yaml

from icl_robot.errors import UserError
from icl_robot.settings.base import parse
from icl_robot.settings.files import write_atomically
from icl_robot.settings.training import TrainingConfig
from icl_robot.settings.yaml_file import read_yaml
from icl_robot.training.catalogue import look_up
from icl_robot.training.learner import BaseLearner, TrainingError
from icl_robot.training.metrics import Row, read_rows
from icl_robot.training.migration import upgraded

_MEASURED = ("reward_baseline", "reward_scale")
CHECKPOINT_VERSION = 2
"""Version 1 is version 2 without the normalisers' moments."""


class RunFolder:
    def __init__(self, path: Path):
        self.path = path
        self.settings = path / "settings.yaml"
        self.metrics = path / "metrics.jsonl"
        self.checkpoint = path / "checkpoint.pt"
        self.best = path / "best.pt"
        """The checkpoint of the best evaluation, in a run that evaluates."""

    def config(self) -> TrainingConfig:
        if not self.checkpoint.is_file():
            seeds = sorted(self.path.glob("seed_*"))
            example = f", such as {seeds[0]}" if seeds else ", which `train --out` made"
            raise UserError(
                f"{self.path} has no {self.checkpoint.name}. Name the folder of one run{example}."
            )
        return self._stored()

    def continuing(self, config: TrainingConfig) -> TrainingConfig:
        """The config as this folder's run read it, so that the same command resumes that run."""
        if not self.settings.is_file():
            return config
        stored, game = self._stored(), config.game
        # What random play measured then stays, since it need not come out the same again.
        measured = {key: value for key, value in stored.game.options.items() if key in _MEASURED}
        if stored.game.name.endswith((game.name, f"{game.name}:parallel_env")):
            game = game.model_copy(update=measured | game.options)
        return config.model_copy(update={"format_version": stored.format_version, "game": game})

    @contextmanager
    def claimed(self, config: TrainingConfig) -> Iterator[None]:
        """Hold the folder for this run. It must be new, empty, or this same run's."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.path, os.O_RDONLY)
        except OSError as error:
            raise UserError(f"Cannot use {self.path}: {error.strerror}. Change --out.") from None
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"Another run is training in {self.path}. Change --out.") from None
            self._check_same_run(config)
            text = yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False)
            write_atomically(self.settings, text.encode())
            yield
        finally:
            os.close(descriptor)

    def rows(self) -> list[Row]:
        return read_rows(self.metrics)

    def save(self, learner: BaseLearner, seconds: float, best_reward: float | None = None) -> None:
        """To `checkpoint`; or with the reward of an evaluation, to `best`."""
        content, state = io.BytesIO(), learner.state_dict()
        if not _is_finite(state):
            raise TrainingError("the weights are NaN or infinite (a lower learning_rate may help)")
        header = {"format_version": CHECKPOINT_VERSION, "steps": learner.steps, "seconds": seconds}
        torch.save(header | {"learner": state, "reward": best_reward}, content)
        write_atomically(self.checkpoint if best_reward is None else self.best, content.getvalue())

    def restore(self, learner: BaseLearner, path: Path | None = None) -> float:
        """Load a checkpoint, by default the last, and return the seconds that it had trained."""
        with self._opened(path or self.checkpoint) as saved:
            learner.steps = saved["steps"]
            learner.load_state_dict(saved["learner"])
            return float(saved["seconds"])

    def best_reward(self) -> float:
        if not self.best.exists():
            return -math.inf
        with self._opened(self.best) as saved:
            return float(saved["reward"])

    def lend_weights(self, learner: BaseLearner) -> None:
        """Have a new run start from this one's best checkpoint, or else from its last."""
        theirs, ours = self.config().network, learner.config.network
        with self._opened(self.best if self.best.exists() else self.checkpoint) as saved:
            state = saved["learner"]
        try:
            if theirs.name != ours.name:
                raise ValueError
            learner.start_from(state)
        except UserError:
            raise
        except (RuntimeError, ValueError, KeyError):
            raise UserError(
                f"The weights in {self.path} do not fit this run. Use the same network, "
                f"{theirs.model_dump()}, and a game with the same observations and actions."
            ) from None

    @contextmanager
    def _opened(self, path: Path) -> Iterator[dict[str, Any]]:
        try:
            saved: dict[str, Any] = torch.load(path, "cpu", weights_only=True)
            if saved["format_version"] not in range(1, CHECKPOINT_VERSION + 1):
                raise UserError(
                    f"{path} has format {saved['format_version']}, and this icl_robot reads "
                    f"formats 1 to {CHECKPOINT_VERSION}. Upgrade icl_robot."
                )
            yield saved
        except UserError:
            raise
        except (RuntimeError, OSError, EOFError, LookupError, ValueError, pickle.UnpicklingError):
            raise UserError(
                f"{path} is damaged, or does not belong with {self.settings.name}. "
                "Restore it from a copy, or train again in another folder."
            ) from None

    def _stored(self) -> TrainingConfig:
        values = read_yaml(self.settings)
        values = {"format_version": 1} | values if isinstance(values, dict) else values
        return parse(TrainingConfig, values, self.settings, self.path.absolute())

    def _check_same_run(self, config: TrainingConfig) -> None:
        # A kill can leave a file half written, under a name that the next write takes again.
        files = [each for each in self.path.iterdir() if not each.match(".*.partial")]
        if self.settings not in files:
            if files:
                raise UserError(f"{self.path} holds other files. Give --out a new or empty folder.")
            return
        results = self.rows() or any(each.suffix in (".onnx", ".pt") for each in files)
        if results and self.checkpoint not in files:
            raise UserError(
                f"{self.path} holds a run's results but no {self.checkpoint.name} to go on from, "
                "so training would replace them. Restore it, or give --out a new folder."
            )
        stored = self._stored()
        stored = upgraded(stored) if stored.format_version == 1 else stored
        # An option that has been added since counts as its default.
        spelled = {
            kind: look_up(kind, getattr(stored, kind)).spelled for kind in ("network", "rule")
        }
        before = stored.model_copy(update=spelled).model_dump(mode="json")
        for name, value in config.model_dump(mode="json").items():
            if name != "steps" and value != before[name]:
                key, old, new = _first_difference(name, before[name], value)
                raise UserError(
                    f"{self.path} holds a run with {key}: {old}, not {new}. Give --out a new "
                    f"folder, or resume with the same settings, which are in {self.settings}."
                )


def _is_finite(state: Any) -> bool:
    if isinstance(state, dict | list | tuple):
        return all(map(_is_finite, state.values() if isinstance(state, dict) else state))
    return not torch.is_tensor(state) or bool(state.isfinite().all())


def _first_difference(key: str, old: Any, new: Any) -> tuple[str, Any, Any]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            if old.get(name) != new.get(name):
                return _first_difference(f"{key}.{name}", old.get(name), new.get(name))
    return key, old, new
