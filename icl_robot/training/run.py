"""A training run: any learning rule, with metrics, checkpoints and a clean stop."""

import errno
import math
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import torch

from icl_robot.errors import UserError
from icl_robot.games.catalogue import make_game
from icl_robot.settings.training import TrainingConfig
from icl_robot.signals import stop_requests
from icl_robot.training.catalogue import look_up
from icl_robot.training.learner import BaseLearner, TrainingError
from icl_robot.training.metrics import MetricsLog, merged
from icl_robot.training.metrics import Row as Row
from icl_robot.training.migration import upgraded
from icl_robot.training.run_folder import RunFolder
from icl_robot.training.validation import validate
from icl_robot.training.worker_pool import tune_process

CHECKPOINT_EVERY_S = 15.0
MAX_METRICS_ROWS = 2000
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)


def make_learner(config: TrainingConfig, device: str = "cpu") -> BaseLearner:
    if device == "cuda" and not torch.cuda.is_available():
        raise UserError("--device cuda: this torch finds no GPU. Use --device cpu.")
    tune_process()
    config = upgraded(config) if config.format_version == 1 else config
    rule = look_up("rule", config.rule)
    with closing(make_game(config.game)) as game:
        game.calibrate()
        # Spelled out in full, the settings need no other file and outlive changes of defaults.
        spelled = {
            "game": game.choice,
            "rule": rule.spelled,
            "network": look_up("network", config.network).spelled,
            "boards": config.boards or (256 if game.batched else 32),
            "score_episodes": config.score_episodes
            or (game.evaluation_episodes if game.batched else 300),
        }
        if game.sensors:  # a robot should not shake with exploration
            spelled["choose"] = "argmax"
    learner: BaseLearner = rule.make(
        config.model_copy(update=spelled), rule.options, torch.device(device)
    )
    if learner.torch_only and config.evaluate_every:
        raise UserError(f"evaluate_every needs a policy to play, but {learner.torch_only}.")
    return learner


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
    with closing(learner):
        if learner.config.start_from and not folder.checkpoint.exists():
            RunFolder(learner.config.start_from).lend_weights(learner)
        with folder.claimed(learner.config):
            return _resume(learner, folder, report, enough)


def _resume(
    learner: BaseLearner,
    folder: RunFolder,
    report: Callable[[Row], None],
    enough: Callable[[Row], bool],
) -> Row:
    seconds = folder.restore(learner) if folder.checkpoint.exists() else 0.0
    rows = [row for row in folder.rows() if row["steps"] <= learner.steps]
    row = _latest(rows) | {"steps": learner.steps, "seconds": round(seconds, 3)}
    if learner.steps >= learner.config.steps or (rows and enough(row)):
        return row
    learner.start()
    folder.save(learner, seconds)
    try:
        with stop_requests() as stops, closing(MetricsLog(folder.metrics, learner.steps)) as log:
            row = _loop(learner, folder, log, row, report, lambda row: bool(stops) or enough(row))
    except (TrainingError, OSError, UserError) as error:
        cause = error if isinstance(error, OSError) else error.__context__
        if isinstance(error, TrainingError):
            reason = str(error)
        elif isinstance(cause, OSError) and cause.errno in _DISK_ERRORS:
            reason = f"cannot write in {folder.path}: {cause.strerror}"
        else:
            raise
        raise TrainingError(
            f"Training stopped at step {learner.steps:,}: {reason}. The last good checkpoint is "
            f"{folder.checkpoint}; the same command resumes from it."
        ) from None
    if stops:
        raise KeyboardInterrupt
    return row


def _latest(rows: list[Row]) -> Row:
    """The last value of each figure. A row has a reward only if an episode ended in its time."""
    return {name: value for row in rows for name, value in row.items()}


def _loop(
    learner: BaseLearner,
    folder: RunFolder,
    log: MetricsLog,
    latest: Row,
    report: Callable[[Row], None],
    enough: Callable[[Row], bool],
) -> Row:
    config, saved_s, logged_steps, recent = learner.config, latest["seconds"], learner.steps, []
    started, best_reward = time.monotonic() - saved_s, folder.best_reward()
    while True:
        before = learner.steps
        recent.append(figures := learner.advance())
        if not all(map(math.isfinite, figures.values())):
            raise TrainingError("the loss is NaN or infinite (a lower learning_rate may help)")
        done, every = learner.steps >= config.steps, config.evaluate_every
        evaluates = every and (done or learner.steps // every > before // every)
        if evaluates:
            figures["evaluation_reward"] = reward = validate(learner, config.evaluation_episodes)[0]
            if reward >= best_reward:
                folder.save(learner, time.monotonic() - started, best_reward := reward)
        seconds = time.monotonic() - started
        row = {"steps": learner.steps, "seconds": round(seconds, 3)} | merged(recent)
        report(latest := latest | row)
        last = done or enough(latest)
        save = last or seconds - saved_s > CHECKPOINT_EVERY_S
        if save or evaluates or learner.steps - logged_steps >= config.steps / MAX_METRICS_ROWS:
            log.add(row)
            logged_steps, recent = learner.steps, []
        if save:
            folder.save(learner, seconds)
            saved_s = seconds
        if last:
            return latest
