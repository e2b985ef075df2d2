"""One config trained on several seeds: their folders, the interval over them, and their plot."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from icl_robot.errors import UserError
from icl_robot.settings.files import replacing
from icl_robot.training.metrics import Row

PLOT = "curves.png"
POINTS = 50
_STUDENT_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)
"""Its 97.5th percentile, from 1 degree of freedom on."""


def folders(out: Path, seeds: range) -> dict[int, Path]:
    names = {each.name for each in out.glob("[!.]*")}
    runs = {name for name in names if name.startswith("seed_")}
    if names - runs - ({PLOT} if runs else set()):
        raise UserError(f"{out} holds other files. Give --out a new or empty folder.")
    return {seed: out / f"seed_{seed}" for seed in seeds}


def interval(values: ArrayLike) -> tuple[Any, Any]:
    """The mean over the first axis, and half the width of its 95% interval by Student's t."""
    values = np.asarray(values, np.float64)
    if (freedom := len(values) - 1) == 0:
        return values[0], 0 * values[0]
    t = _STUDENT_T[freedom - 1] if freedom <= 9 else 1.96 + 2.37 / freedom + 3.1 / freedom**2
    return values.mean(axis=0), t * values.std(axis=0, ddof=1) / np.sqrt(len(values))


def plot(runs: Sequence[list[Row]], title: str, path: Path) -> None:
    """Each seed's reward, and their mean with its interval."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), constrained_layout=True)
    axes = figure.subplots()
    edges = np.linspace(0, min(rows[-1]["steps"] for rows in runs), POINTS + 1)
    for name, label, colour in (
        ("reward", "Training", "C0"),
        ("evaluation_reward", "Evaluation", "C1"),
    ):
        series = [
            np.array([(row["steps"], row[name]) for row in rows if name in row]) for rows in runs
        ]
        if not all(map(len, series)):
            continue
        grid = edges[1:][edges[1:] >= min(edges[-1], max(each[0, 0] for each in series))]
        curves = [_smoothed(each, grid, edges[1]) for each in series]
        mean, half = interval(curves)
        axes.plot(grid, np.transpose(curves), color=colour, alpha=0.4, lw=0.6)
        axes.plot(
            grid, mean, color=colour, label=f"{label}: mean of {len(runs)} seeds, 95% interval"
        )
        axes.fill_between(grid, mean - half, mean + half, color=colour, alpha=0.2, lw=0)
        axes.legend(loc="lower right")
    axes.set_title(title.replace("$", r"\$"))
    axes.set(xlabel="Steps", ylabel="Reward of an episode")
    axes.grid(alpha=0.3)
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110)


def _smoothed(series: Any, grid: Any, window: float) -> Any:
    """The mean of (steps, value) rows over the window before each point of the grid."""
    return np.interp(grid[:, None] - np.linspace(0, window, 40), *series.T).mean(axis=1)
