"""The experiment of Lim et al. (2020, section 4): its runs, and its Figure 3."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from icl_robot.evaluation.lineup import Lineup
from icl_robot.evaluation.score import count_episodes, score
from icl_robot.settings.base import changed
from icl_robot.settings.files import replacing
from icl_robot.settings.shipped import find_config
from icl_robot.settings.training import TrainingConfig
from icl_robot.settings.yaml_file import load
from icl_robot.training.export import export
from icl_robot.training.qpico.episodes import PEOPLE, PLAIN
from icl_robot.training.rules.qpico import Learner
from icl_robot.training.run import Row, make_learner, train
from icl_robot.training.run_folder import RunFolder

BELIEF_EPISODES = 5000
"""As many as the paper trains its PIN for."""
BELIEF_BOARDS = 32
METHODS = {"Q-PICo": "", "Without the PIN": "_ablation"}
"""How the name of each one's config ends."""


class Run(NamedTuple):
    config: TrainingConfig
    folder: Path

    @classmethod
    def plan(cls, name: str, seed: int, out: Path, steps: int | None = None) -> "Run":
        config = changed(load(TrainingConfig, find_config(name)), seed=seed, steps=steps)
        folder = out / f"{name}-{seed}"
        return cls(RunFolder(folder).continuing(config), folder)

    @property
    def robot(self) -> Path:
        return self.folder / "policy.onnx"

    @property
    def human(self) -> Path:
        return self.folder / "human.onnx"

    def finish(self, report: Callable[[Row], None] = lambda row: None) -> Row:
        """Train and export, or as much of that as is left to do. Returns the last metrics."""
        learner = make_learner(self.config)
        row = train(learner, self.folder, report)
        trained_ns = RunFolder(self.folder).checkpoint.stat().st_mtime_ns
        if not self.human.exists() or self.human.stat().st_mtime_ns < trained_ns:
            export(learner, {"policy": self.robot, "human": self.human})
        return row

    def reward(self, person: str | None = None) -> float:
        """With a scripted person, or else with the run's own surrogate."""
        lineup = Lineup([person or str(self.human), str(self.robot)])
        return score(lineup, count_episodes(lineup, None, None)).mean_reward


def belief_phase(run: Run) -> list[Row]:
    """Train a new PIN against the finished DQNs, which stay fixed. Nothing is stored."""
    learner = make_learner(changed(run.config, boards=BELIEF_BOARDS))
    assert isinstance(learner, Learner)
    RunFolder(run.folder).restore(learner)
    trainer, rng = learner.forget_belief(), np.random.default_rng(run.config.seed)
    rows = []
    for played in range(0, BELIEF_EPISODES, BELIEF_BOARDS):
        episodes = learner.play(rng, (PLAIN, PEOPLE), exploration=0)
        trainer.remember(episodes.watched())
        loss = trainer.train(rng, 1, learner.options.learning_rate)
        reward = episodes.mean_reward(PLAIN)
        rows.append({"episodes": played, "reward": reward, "belief_loss": loss})
    return rows


def draw(runs: dict[str, list[Run]], phases: list[list[Row]], ablation: float, path: Path) -> None:
    """The PIN's phase as in the paper, the same as loss against reward, and the whole runs."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 3.8), layout="constrained")
    phase, against, whole = figure.subplots(1, 3, sharey=True)
    played, rewards, losses = (
        np.array([[row[name] for row in rows] for rows in phases])
        for name in ("episodes", "reward", "belief_loss")
    )
    twin = phase.twinx()
    for axes, values, colour in ((phase, rewards, "C0"), (twin, losses, "C3")):
        axes.plot(played[0], values.mean(axis=0), color=colour)
        axes.fill_between(
            played[0], values.min(axis=0), values.max(axis=0), color=colour, alpha=0.2
        )
    phase.axhline(ablation, color="C1", linestyle="--", label="Without the PIN")
    phase.set(title="A new PIN, with the DQNs fixed", xlabel="Episodes")
    phase.set_ylabel("Reward with the surrogate", color="C0")
    phase.legend(loc="center right")
    twin.set_ylabel("PIN loss", color="C3")
    against.scatter(losses, rewards, s=8, alpha=0.4)
    against.set(title="The same, one point a batch", xlabel="PIN loss")
    for index, (method, seeds) in enumerate(runs.items()):
        for run in seeds:
            rows = RunFolder(run.folder).rows()
            curve = [row["steps"] / 1e6 for row in rows], [row["reward"] for row in rows]
            (line,) = whole.plot(*curve, color=f"C{index}", linewidth=1, alpha=0.6)
        line.set_label(method)
    whole.set(title="Whole runs, one line a seed", xlabel="Million steps")
    whole.legend(loc="lower right")
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110)
