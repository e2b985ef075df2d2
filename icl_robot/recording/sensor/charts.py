"""The charts of a robot that follows its sensors."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from icl_robot.recording.bag.topics import printable
from icl_robot.recording.report.charts import BLUE, GREY, MAX_LINES, ORANGE, RED, data_url
from icl_robot.recording.report.series import Series
from icl_robot.recording.sensor.summary import DISARMED, TELEOP, RobotTrips

GREEN, PURPLE = "#1a7f37", "#8250df"
NUMBERED_GOALS = 40
GAP_MS = 600
"""A line is broken where it has no value for this long."""
_SHADES = {"held": ORANGE, DISARMED: GREY, TELEOP: PURPLE}
_AXES = ("linear.x, m/s", "angular.z, rad/s", "linear.y, m/s")
_MARGINS = {"left": 0.075, "right": 0.99, "bottom": 0.1, "top": 0.92, "hspace": 0.14}


def path(robot: RobotTrips) -> str:
    figure = Figure((9.6, 5.6), layout="constrained")
    axes = figure.subplots()
    if returns := robot.returns.points:
        style: Any = {"markersize": 1.2, "alpha": 0.5, "rasterized": True, "label": "lidar returns"}
        axes.plot(*_xy(returns), ".", color=GREY, **style)
    points, held = (np.array(each) for each in zip(*robot.path, strict=True))
    axes.plot(*_xy(points), color=BLUE, linewidth=1.3, label="path")
    if held.any():
        axes.plot(*_xy(points[held]), "o", color=ORANGE, markersize=3.5, label="held")
    axes.plot(*_xy(points[:1]), "s", color=BLUE, markersize=7, label="start")
    trips = [trip for trip in robot.trips.values() if trip.goal is not None]
    for reached, marker, colour in ((True, "*", GREEN), (False, "X", RED)):
        goals = [
            x.goal for x in trips if bool(x.result and x.result.outcome == "reached") == reached
        ]
        if goals:
            label = "goal reached" if reached else "goal not reached"
            axes.plot(*_xy(goals), marker, color=colour, markersize=9, label=label)
    numbers: dict[complex, list[str]] = {}
    for trip in trips if len(trips) <= NUMBERED_GOALS else ():
        numbers.setdefault(complex(np.round(trip.goal or 0, 1)), []).append(str(trip.episode))
    for goal, names in numbers.items():
        text = ", ".join(names[:4]) + ", ..." * (len(names) > 4)
        axes.annotate(text, (goal.real, goal.imag), (6, 6), textcoords="offset points")
    axes.set(xlabel=f"x in {printable(robot.frame[-40:]) or 'its frame'}, m", ylabel="y, m")
    axes.set_aspect("equal", "datalim")
    figure.legend(loc="outside right upper")
    return data_url(figure)


def commands(robot: RobotTrips, duration_s: float) -> str:
    """What the agent asked for, over what the watchdog sent to the base."""
    sideways = any(
        each[2].columns()[2:].any() for each in (robot.asked, robot.sent, robot.shadowed)
    )
    figure = Figure((9.6, 1.9 * (2 + sideways) + 0.5))
    panels = figure.subplots(2 + sideways, sharex=True, gridspec_kw=_MARGINS)
    for at, axes in enumerate(panels):
        _line(axes, robot.sent[at], BLUE, "let through", linewidth=2.2, alpha=0.75)
        _line(axes, robot.asked[at], "black", "commanded", linewidth=0.7)
        _line(axes, robot.shadowed[at], GREEN, "shadow", linewidth=1)
        if robot.swaps:
            style = {"color": RED, "linestyle": ":", "linewidth": 1, "label": "swap"}
            times_s = [time_s for time_s, _ in robot.swaps]
            axes.vlines(times_s, 0, 1, transform=axes.get_xaxis_transform(), **style)
        axes.set(ylabel=_AXES[at], xlim=_times(robot, duration_s))
        shades = _shade(axes, robot)
    panels[-1].set_xlabel("seconds into the recording")
    handles = [*panels[0].get_legend_handles_labels()[0], *shades]
    figure.legend(handles=handles, loc="upper center", ncols=7)
    return data_url(figure)


def ages(robot: RobotTrips, duration_s: float) -> str:
    figure = Figure((9.6, 2.6))
    axes = figure.subplots(gridspec_kw=_MARGINS | {"bottom": 0.18, "top": 0.86})
    shown = list(robot.ages.items())[:MAX_LINES]
    dots: Any = {"linestyle": "", "marker": ".", "markersize": 3, "rasterized": True}
    lines = [_line(axes, series, f"C{at}", **dots) for at, (_, series) in enumerate(shown)]
    axes.set(xlabel="seconds into the recording", ylabel="age, ms", xlim=_times(robot, duration_s))
    axes.set_ylim(bottom=0)
    names = [printable(name[-30:]) for name, _ in shown]
    figure.legend(lines, names, loc="upper center", ncols=5, markerscale=3)
    return data_url(figure)


def rewards(robot: RobotTrips) -> str:
    estimator_updates = [
        trip.estimator_update for trip in robot.trips.values() if trip.estimator_update
    ]
    reward, mu, sigma = np.array(
        [(x.reward, x.estimate.mu, x.estimate.sigma) for x in estimator_updates]
    ).T
    figure = Figure((9.6, 2.4))
    axes = figure.subplots(gridspec_kw=_MARGINS | {"bottom": 0.19, "top": 0.86})
    x, many = np.arange(1, len(estimator_updates) + 1), len(estimator_updates) > 1000
    axes.fill_between(x, mu - sigma, mu + sigma, color=BLUE, alpha=0.13, lw=0, rasterized=many)
    axes.plot(x, mu, color=BLUE, label="mu ± sigma")
    axes.plot(x, reward, ".", color="black", label="reward", rasterized=many)
    axes.set(xlabel="goals learned from")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="upper center", ncols=2)
    return data_url(figure)


def _times(robot: RobotTrips, duration_s: float) -> tuple[float, float]:
    """A bag that has dropped its oldest files keeps only latched messages from its start."""
    firsts_ms = (each[0].columns()[0, 0] for each in (robot.sent, robot.asked) if each[0])
    start_s = min(firsts_ms, default=0) / 1000
    return start_s if start_s > duration_s / 20 else 0, max(duration_s, start_s + 0.1)


def _line(axes: Any, series: Series, colour: str, label: str = "", **style: Any) -> Any:
    """Each bin's mean, in a band from its least to its greatest value."""
    columns = series.columns()
    gaps = np.flatnonzero(np.diff(columns[0]) > max(GAP_MS, 3 * series.width)) + 1
    time_ms, mean, low, high = np.insert(columns, gaps, np.nan, axis=1)
    if (high > low).any():
        axes.fill_between(
            time_ms / 1000, low, high, color=colour, alpha=0.15, lw=0, rasterized=True
        )
    return axes.plot(time_ms / 1000, mean, color=colour, label=label if series else "", **style)[0]


def _shade(axes: Any, robot: RobotTrips) -> list[Patch]:
    patches = []
    for kind, colour in _SHADES.items():
        spans = [(x.start_s, x.end_s - x.start_s) for x in robot.spans if x.reason.startswith(kind)]
        if spans:
            style: Any = {"color": colour, "alpha": 0.2, "linewidth": 0}
            axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), **style)
            patches.append(Patch(label=kind, **style))
    return patches


def _xy(points: Any) -> tuple[Any, Any]:
    return np.real(points), np.imag(points)
