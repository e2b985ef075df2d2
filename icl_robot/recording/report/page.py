"""The report as one HTML page that loads nothing and runs nothing."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from icl_robot import __version__
from icl_robot.recording.report import charts
from icl_robot.recording.report.summary import Summary
from icl_robot.recording.report.table import Row, utc


def page(summary: Summary, rows: Sequence[Row]) -> str:
    templates = Environment(
        loader=PackageLoader("icl_robot.recording.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["count"] = "{:,}".format
    templates.filters["figure"] = _figure
    bag, robots = summary.bag, dict(sorted(summary.robots.items()))
    with charts.style():
        return templates.get_template("report.html.jinja").render(
            summary=summary,
            bag=bag,
            score=bag.score(),
            started=utc(bag.first_ns)[:19].replace("T", " "),
            floors=[floor for _, floor in bag.floors.values()],
            robots=robots,
            charted=dict(list(robots.items())[: charts.MAX_ROBOTS]),
            timed={name: robot for name, robot in robots.items() if robot.latency},
            rows=rows,
            charts=charts,
            version=__version__,
        )


def _figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
