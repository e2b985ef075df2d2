"""The folder of a training run: settings.yaml, metrics.jsonl, checkpoint.pt and the policies."""

import fcntl
import io
import json
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import yaml
from torch.utils._pytree import tree_leaves

from icl_robot.errors import UserError
from icl_robot.settings.files import write_atomically
from icl_robot.settings.training import TrainingConfig
from icl_robot.settings.yaml_file import load
from icl_robot.training.learner import BaseLearner, TrainingError

CHECKPOINT_VERSION = 1


class RunFolder:
    def __init__(self, path: Path):
        self.path = path
        self.settings = path / "settings.yaml"
        self.metrics = path / "metrics.jsonl"
        self.checkpoint = path / "checkpoint.pt"

    def config(self) -> TrainingConfig:
        if not self.checkpoint.is_file():
            raise UserError(
                f"{self.path} has no {self.checkpoint.name}. Name the folder of a training run."
            )
        return load(TrainingConfig, self.settings)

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

    def log(self, row: dict[str, float]) -> None:
        with self.metrics.open("a") as file:
            file.write(json.dumps(row) + "\n")

    def rows(self) -> list[dict[str, float]]:
        """The metrics so far, less a last line that a crash cut off."""
        lines = self.metrics.read_text().split("\n")[:-1] if self.metrics.exists() else []
        return [json.loads(line) for line in lines]

    def forget_after(self, steps: int) -> None:
        kept = "".join(json.dumps(row) + "\n" for row in self.rows() if row["steps"] <= steps)
        write_atomically(self.metrics, kept.encode())

    def save(self, learner: BaseLearner, seconds: float) -> None:
        content, state = io.BytesIO(), learner.state_dict()
        if not all(each.isfinite().all() for each in tree_leaves(state) if torch.is_tensor(each)):
            raise TrainingError("the weights are NaN or infinite (a lower learning_rate may help)")
        header = {"format_version": CHECKPOINT_VERSION, "steps": learner.steps, "seconds": seconds}
        torch.save(header | {"learner": state}, content)
        write_atomically(self.checkpoint, content.getvalue())

    def restore(self, learner: BaseLearner) -> float:
        """Load the checkpoint into `learner`, and return the seconds trained so far."""
        try:
            saved: dict[str, Any] = torch.load(self.checkpoint, "cpu", weights_only=True)
            if saved["format_version"] != CHECKPOINT_VERSION:
                raise UserError(
                    f"{self.checkpoint} has format {saved['format_version']}, and this icl_robot "
                    f"reads format {CHECKPOINT_VERSION}. Upgrade icl_robot."
                )
            learner.steps = saved["steps"]
            learner.load_state_dict(saved["learner"])
        except (RuntimeError, OSError, EOFError, KeyError, pickle.UnpicklingError):
            raise UserError(
                f"{self.checkpoint} is damaged, or does not belong with {self.settings.name}. "
                "Restore it from a copy, or train again in another folder."
            ) from None
        return float(saved["seconds"])

    def _check_same_run(self, config: TrainingConfig) -> None:
        if not self.settings.exists():
            if any(self.path.iterdir()):
                raise UserError(f"{self.path} holds other files. Give --out a new or empty folder.")
            return
        before = load(TrainingConfig, self.settings).model_dump(mode="json")
        for name, value in config.model_dump(mode="json").items():
            if name != "steps" and value != before[name]:
                raise UserError(
                    f"{self.path} holds a run with {name}: {before[name]}, not {value}. "
                    "Give --out a new folder, or resume with the same settings."
                )
