"""A robustness sweep: reward against unequal speeds, delayed observations and lost actions."""

from collections.abc import Callable, Collection
from pathlib import Path

from icl_robot.evaluation.play import Conditions
from icl_robot.policy.metadata import Score
from icl_robot.settings.files import replacing

AXES = {
    "speed_ratio": ("Agent 0's speed over the others'", (0.25, 0.5, 1, 2, 4)),
    "delay": ("Age of an observation, in moves", (0, 1, 2, 3, 4)),
    "loss": ("Share of actions lost", (0, 0.05, 0.1, 0.2, 0.4)),
}

Sweep = dict[str, list[tuple[float, Score]]]


def sweep(
    score: Callable[[Conditions], Score], base: Conditions, left_out: Collection[str] = ()
) -> Sweep:
    """Each condition in turn, with the others as in `base`."""
    return {
        name: [(value, score(base.model_copy(update={name: value}))) for value in values]
        for name, (_, values) in AXES.items()
        if name not in left_out
    }


def plot(results: Sweep, title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.2), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for axes, (name, points) in zip(
        figure.subplots(1, len(results), sharey=True, squeeze=False)[0],
        results.items(),
        strict=True,
    ):
        values, scores = zip(*points, strict=True)
        means, intervals = [s.mean_reward for s in scores], [s.ci95 for s in scores]
        axes.errorbar(values, means, intervals, marker="o", capsize=3)
        if name == "speed_ratio":
            axes.set_xscale("log", base=2)
        axes.set_xticks(values, [f"{value:g}" for value in values])
        axes.set_xlabel(AXES[name][0])
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Mean reward, 95% interval")
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower() or "png", dpi=110)
