"""The report as one HTML page that loads nothing and runs nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from icl_robot import __version__
from icl_robot.recording.grid.summary import Summary
from icl_robot.recording.report import charts
from icl_robot.recording.report.table import Row, utc

GENERATOR = '<meta name="generator" content="icl_robot '


def render(template: str, bag: Any, **values: Any) -> bytes:
    templates = Environment(
        loader=PackageLoader("icl_robot.recording.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["count"] = "{:,}".format
    templates.filters["figure"] = _figure
    started = utc(bag.first_ns)[:19].replace("T", " ")
    with charts.style():
        text = templates.get_template(f"{template}.html.jinja").render(
            bag=bag, started=started, version=__version__, **values
        )
    return text.encode(errors="replace")


def is_ours(path: Path) -> bool:
    """Whether a file is a report, and so can be made again."""
    with path.open("rb") as file:
        return GENERATOR.encode() in file.read(1000)


def page(summary: Summary, rows: Sequence[Row]) -> bytes:
    bag, robots = summary.bag, dict(sorted(summary.robots.items()))
    return render(
        "report",
        bag,
        summary=summary,
        score=bag.score(),
        floors=[floor for _, floor in bag.floors.values()],
        robots=robots,
        charted=dict(list(robots.items())[: charts.MAX_ROBOTS]),
        timed={name: robot for name, robot in robots.items() if robot.latency},
        rows=rows,
        charts=charts,
    )


def _figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
