"""The experiment of Uwano (2023, section 4): its runs, its Figure 6, and the cost of a decision."""

import time
from collections.abc import Iterator
from itertools import cycle, takewhile
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import torch

from icl_robot.games.base import NO_ACTION
from icl_robot.games.catalogue import make_game
from icl_robot.settings.base import changed
from icl_robot.settings.files import replacing
from icl_robot.settings.shipped import find_config
from icl_robot.settings.training import TrainingConfig
from icl_robot.settings.yaml_file import load
from icl_robot.training.network import OpponentModel
from icl_robot.training.on_policy import Model
from icl_robot.training.run_folder import RunFolder

METHODS = ("icl", "a3c", "tog", "som")
WINDOW = 0.05
"""The reward at a number of steps is the mean over this last share of them."""


class Run(NamedTuple):
    method: str
    config: TrainingConfig
    folder: Path


def paper_config(method: str) -> TrainingConfig:
    return load(TrainingConfig, find_config(f"coin_paper_{method}"))


def runs(out: Path, seeds: int, steps: int, long_steps: int, workers: int | None) -> Iterator[Run]:
    """Seed by seed, so that a comparison cut short is still one. Last, ICL's first seed goes on."""
    plan = [(method, seed, steps) for seed in range(seeds) for method in METHODS[:3]]
    plan += [("som", 0, steps)] + [("icl", 0, long_steps)] * (long_steps > steps)
    for method, seed, length in plan:
        config = changed(paper_config(method), seed=seed, steps=length, workers=workers)
        yield Run(method, config, out / f"{method}-{seed}")


Curves = dict[str, list[list[dict[str, float]]]]
"""For each method, each seed's metrics."""


def read_curves(out: Path) -> Curves:
    found = {
        method: [
            rows for folder in sorted(out.glob(f"{method}-*")) if (rows := RunFolder(folder).rows())
        ]
        for method in METHODS
    }
    return {method: seeds for method, seeds in found.items() if seeds}


def at_steps(
    seeds: list[list[dict[str, float]]], steps: float, name: str = "reward"
) -> list[float]:
    """A figure of each seed that has come this far."""
    grid = np.linspace((1 - WINDOW) * steps, steps, 50)
    return [
        float(np.interp(grid, [row["steps"] for row in rows], [row[name] for row in rows]).mean())
        for rows in seeds
        if rows[-1]["steps"] >= steps
    ]


def draw_figure_6(curves: Curves, steps: int, path: Path) -> None:
    """Means with the range over seeds, up to `steps`; and beside it every run at full length."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.8), layout="constrained")
    equal, whole = figure.subplots(1, 2, sharey=True)
    for method, seeds in curves.items():
        colour = f"C{METHODS.index(method)}"
        grid = np.linspace(0, min(steps, *(rows[-1]["steps"] for rows in seeds)), 101)[1:]
        values = np.array([at_steps(seeds, each) for each in grid])
        label = f"{method.upper()}, {len(seeds)} seed{'s' * (len(seeds) > 1)}"
        equal.plot(grid / 1e6, values.mean(axis=1), color=colour, label=label)
        equal.fill_between(
            grid / 1e6, values.min(axis=1), values.max(axis=1), color=colour, alpha=0.2
        )
        for rows in seeds:
            grid = np.linspace(0, rows[-1]["steps"], 101)[1:]
            whole.plot(grid / 1e6, [at_steps([rows], each) for each in grid], color=colour, lw=1)
    for axes, title in ((equal, "Mean and range over seeds"), (whole, "Every run, at full length")):
        axes.axhline(13, color="grey", linestyle=":", label="The paper's 13")
        axes.set(title=title, xlabel="Million steps")
    equal.set_ylabel("Reward in training")
    equal.legend()
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110)


@torch.no_grad()
def decision_seconds(method: str, episodes: int = 30) -> float:
    """One robot's median time for a move in torch: choosing it, and taking in its partner's."""
    torch.set_num_threads(1)
    config = paper_config(method)
    game, times = make_game(config.game), []
    (network,) = Model(config, game, torch.device("cpu")).networks
    for episode in range(episodes):
        game.seeded_reset(config.seed, episode)
        if isinstance(network, OpponentModel):
            network.on_reset(game)
        states = [torch.zeros(1, network.state_size)] * 2
        for agent in takewhile(lambda agent: game.can_act()[0, agent], cycle(range(2))):
            started = time.perf_counter()
            seen = torch.from_numpy(network.read(game, np.array([0]), np.array([agent])))
            logits, _, states[agent] = network(network.features(seen, seen)[None], states[agent])
            actions = np.where(np.arange(2) == agent, int(logits.argmax()), NO_ACTION)[None]
            if isinstance(network, OpponentModel):
                network.on_actions(game, actions)
            times.append(time.perf_counter() - started)
            game.step(actions)
    return median(times)
