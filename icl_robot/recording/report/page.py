"""Writes a bag's report: one self-contained HTML page with no script, and a table of episodes."""

from collections.abc import Sequence
from io import TextIOWrapper
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from icl_robot import __version__
from icl_robot.errors import UserError
from icl_robot.recording.grid.bag import Bag
from icl_robot.recording.grid.summary import Summary
from icl_robot.recording.report import charts
from icl_robot.recording.report.table import EpisodeTable, Row, row_of, utc
from icl_robot.settings.files import replacing, write_atomically

ROWS_ON_PAGE = 200
GENERATOR = '<meta name="generator" content="icl_robot '


def write_report(bag: Bag, page_path: Path, table_path: Path | None = None) -> Summary:
    """The table is CSV, or JSON if its name ends so."""
    summary = Summary(bag)
    rows: list[Row] = []
    try:
        with TemporaryFile("w+", encoding="utf-8") as spool:
            table = EpisodeTable(spool)
            for episode in summary.read():
                if len(rows) < ROWS_ON_PAGE:
                    rows.append(row_of(episode))
                if table_path:
                    table.add(row_of(episode))
            write_atomically(page_path, _page(summary, rows))
            if table_path:
                as_json = table_path.suffix.lower() == ".json"
                with replacing(table_path) as file:
                    text = TextIOWrapper(file, "utf-8", newline="", write_through=True)
                    (table.write_json if as_json else table.write_csv)(text)
                    text.detach()
    except OSError as error:
        raise UserError(
            f"Cannot keep the table's rows in {gettempdir()}: {error.strerror}. Make room there, "
            "or set TMPDIR."
        ) from None
    return summary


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


def _page(summary: Summary, rows: Sequence[Row]) -> bytes:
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
