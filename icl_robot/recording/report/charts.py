"""The report's charts, as SVG images in data URLs. An image runs nothing, whatever it names."""

import warnings
from base64 import b64encode
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from icl_robot.recording.bag.topics import printable
from icl_robot.recording.grid.summary import Output, RobotFigures, Summary

BLUE, ORANGE, GREY, RED = "#1f6feb", "#d9770d", "#59636e", "#cf222e"
MAX_LINES = 10
MAX_ROBOTS = 32
"""The number of robots that get their own charts."""
_LABEL_BOX = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5}
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "icl_robot",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "grid.color": "#e6e9ed",
    "axes.axisbelow": True,
    "legend.frameon": False,
}


@contextmanager
def style() -> Iterator[None]:
    """Draw the charts inside this."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser sets the text, in its own fonts
        yield


def rewards(summary: Summary) -> str:
    figure, (axes,) = _panels(1, 9.6, 2.9)
    x, mean, low, high = summary.rewards.columns()
    axes.fill_between(x, low, high, color=BLUE, alpha=0.13, linewidth=0)
    axes.plot(x, mean, color=BLUE, marker="o" if len(x) <= 60 else "", markersize=3.5)
    axes.axhline(summary.bag.score().mean_reward, color=GREY, linestyle="--", linewidth=1)
    for start in summary.restarts:
        axes.axvline(start - 0.5, color=ORANGE, linewidth=1)
    for place, text in summary.closures:
        _mark_closure(axes, place)
        spot = {"xy": (place - 0.5, 0.03), "xycoords": axes.get_xaxis_transform()}
        shift = {"xytext": (-13, 0), "textcoords": "offset points"}
        axes.annotate(
            text[:34], **spot, **shift, color=RED, rotation=90, fontsize=8.5, bbox=_LABEL_BOX
        )
    axes.set(xlabel="episode", ylabel="reward")
    return data_url(figure)


def estimator(robot: RobotFigures, fleet: Collection[RobotFigures], summary: Summary) -> str:
    """On scales that the whole fleet shares."""
    # Fitting the margins to the labels would double the time that each robot's chart takes.
    margins = {"left": 0.065, "right": 0.96, "bottom": 0.2, "top": 0.88, "wspace": 0.24}
    figure, panels = _panels(3 if robot.goals else 2, 9.6, 2.2, gridspec_kw=margins)
    for axes, name, colour in zip(panels, ("mu", "sigma"), (BLUE, ORANGE), strict=False):
        x, mean, low, high = getattr(robot, name).columns()
        axes.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0)
        axes.plot(x, mean, color=colour, marker="o" if len(x) <= 30 else "", markersize=3)
        axes.set(title=name, xlabel="episode")
        extremes = np.concatenate([getattr(each, name).columns()[2:].ravel() for each in fleet])
        axes.update_datalim([(x[0], min(extremes.min(), 0)), (x[0], extremes.max())])
    if robot.goals:
        axes, scale = panels[2], matplotlib.colors.Normalize(*panels[0].dataLim.intervaly)
        for goal, series in robot.goals.items():
            if series:
                (x, mean, _, _), half = series.columns(), series.width / 2
                edges = np.array([x[0] - half, *(x[1:] + x[:-1]) / 2, x[-1] + half])
                band = [goal - 0.42, goal + 0.42]
                axes.pcolormesh(edges, band, mean[None], norm=scale, rasterized=True)
        figure.colorbar(ScalarMappable(scale), ax=axes)
        last = max(goal for each in fleet for goal in each.goals)
        axes.set(title="mu of each goal tried", xlabel="episode", ylabel="goal")
        axes.set(xlim=panels[0].get_xlim(), ylim=(-0.5, last + 0.5))
        axes.yaxis.set_major_locator(_whole_numbers(8))
    for axes in panels:
        for place, _ in summary.closures:
            _mark_closure(axes, place)
    return data_url(figure)


def output(shown: Output, labels: tuple[str, ...]) -> str:
    figure, (*panels, last) = _panels(len(shown.examples) + 1, 9.6, 2.4, sharey=True)
    for axes, (episode, values) in zip(panels, shown.examples, strict=True):
        lines = axes.plot(values[:, :MAX_LINES], marker="o", markersize=2.5)
        axes.set(title=episode, xlabel="moves made")
    names = [*labels, *map(str, range(len(labels), len(lines)))]
    figure.legend(
        lines, [printable(name[:30]) for name in names], loc="outside lower center", ncols=5
    )
    x, mean, low, high = shown.highest.columns()
    last.fill_between(x, low, high, color=GREY, alpha=0.15, linewidth=0)
    last.plot(x, mean, color=GREY)
    last.set(title="highest, all episodes", xlabel="moves made")
    return data_url(figure)


def latency(robots: Mapping[str, RobotFigures]) -> str:
    figure, (axes,) = _panels(1, 9.6, 2.6)
    lines = [axes.step(*each.latency.cumulative(), where="post")[0] for each in robots.values()]
    axes.set(xscale="log", xlabel="milliseconds", ylabel="answered within", ylim=(0, 1.02))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    low, high = axes.get_xlim()
    axes.xaxis.set_minor_formatter(StrMethodFormatter("{x:g}" if high < 10 * low else ""))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if len(lines) <= MAX_LINES:
        figure.legend(lines, [name[-40:] for name in robots], loc="outside right center")
    return data_url(figure)


def _mark_closure(axes: Any, episode: int) -> None:
    axes.axvline(episode - 0.5, color=RED, linestyle=":", linewidth=1.3)


def _panels(count: int, width: float, height: float, **options: Any) -> tuple[Figure, list[Any]]:
    figure = Figure((width, height), layout=None if "gridspec_kw" in options else "constrained")
    panels = list(figure.subplots(1, count, squeeze=False, **options)[0])
    for axes in panels:
        axes.xaxis.set_major_locator(_whole_numbers(12 // count + 1))
    return figure, panels


def _whole_numbers(most: int) -> MaxNLocator:
    return MaxNLocator(most, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)


def data_url(figure: Figure) -> str:
    svg = BytesIO()
    figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
