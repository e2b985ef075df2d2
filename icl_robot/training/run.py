"""A training run: any learning rule, with metrics, checkpoints and a clean stop."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
import torch

from icl_robot.errors import UserError
from icl_robot.games.catalogue import make_game
from icl_robot.settings.choice import Choice
from icl_robot.settings.training import TrainingConfig
from icl_robot.signals import stop_requests
from icl_robot.training.catalogue import look_up
from icl_robot.training.learner import BaseLearner, TrainingError
from icl_robot.training.run_folder import RunFolder

CHECKPOINT_EVERY_S = 15.0
MAX_METRICS_ROWS = 2000

Row = dict[str, float]


def make_learner(config: TrainingConfig, device: str = "cpu") -> BaseLearner:
    if device == "cuda" and not torch.cuda.is_available():
        raise UserError("--device cuda: this torch finds no GPU. Use --device cpu.")
    torch.set_num_threads(1)  # more cores are more workers, which scale better than threads
    module, options = look_up("rule", config.rule)
    with closing(make_game(config.game)) as game:
        game.calibrate()
        # Spelled out in full, the settings need no other file and outlive changes of defaults.
        spelled = {
            "game": game.choice,
            "rule": _spelled(config.rule, options.model_dump(mode="json")),
        }
    network_options = look_up("network", config.network)[1].model_dump(mode="json")
    spelled["network"] = _spelled(config.network, network_options)
    learner: BaseLearner = module.Learner(
        config.model_copy(update=spelled), options, torch.device(device)
    )
    return learner


def _spelled(choice: Choice, options: dict[str, object]) -> Choice:
    return Choice(name=choice.name, **options)


def train(
    learner: BaseLearner,
    out: Path,
    report: Callable[[Row], None] = lambda row: None,
    enough: Callable[[Row], bool] = lambda row: False,
) -> Row:
    """Train, or resume, until the config's steps or until `enough`. Returns the last metrics.

    SIGINT and SIGTERM make a checkpoint and raise KeyboardInterrupt.
    """
    folder = RunFolder(out)
    with folder.claimed(learner.config), closing(learner):
        seconds = folder.restore(learner) if folder.checkpoint.exists() else 0.0
        folder.forget_after(learner.steps)
        rows = folder.rows()
        if rows and (learner.steps >= learner.config.steps or enough(rows[-1])):
            return rows[-1]
        learner.start()
        folder.save(learner, seconds)
        try:
            with stop_requests() as stops:
                row = _loop(
                    learner, folder, seconds, report, lambda row: bool(stops) or enough(row)
                )
        except TrainingError as error:
            raise TrainingError(
                f"Training stopped at step {learner.steps:,}: {error}. The last good checkpoint is "
                f"{folder.checkpoint}; the same command resumes from it."
            ) from None
        if stops:
            raise KeyboardInterrupt
        return row


def _loop(
    learner: BaseLearner,
    folder: RunFolder,
    seconds: float,
    report: Callable[[Row], None],
    enough: Callable[[Row], bool],
) -> Row:
    total, started = learner.config.steps, time.monotonic() - seconds
    saved_s, logged_steps, recent = seconds, learner.steps, []
    while True:
        recent.append(figures := learner.advance())
        if not all(map(math.isfinite, figures.values())):
            raise TrainingError("the loss is NaN or infinite (a lower learning_rate may help)")
        seconds = time.monotonic() - started
        row = {"steps": learner.steps, "seconds": round(seconds, 3)} | {
            name: float(np.mean([each[name] for each in recent if name in each]))
            for name in figures
        }
        report(row)
        last = learner.steps >= total or enough(row)
        save = last or seconds - saved_s > CHECKPOINT_EVERY_S
        if save or learner.steps - logged_steps >= total / MAX_METRICS_ROWS:
            folder.log(row)
            logged_steps, recent = learner.steps, []
        if save:
            folder.save(learner, seconds)
            saved_s = seconds
        if last:
            return row
