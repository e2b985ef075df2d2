"""Writes the page and the table of goals for a bag that has no floor."""

import csv
import json
from io import StringIO
from pathlib import Path
from typing import Any

from icl_robot.recording.report.charts import MAX_ROBOTS
from icl_robot.recording.report.page import ROWS_ON_PAGE, render
from icl_robot.recording.report.table import FORMAT_VERSION, Row, utc
from icl_robot.recording.sensor import charts
from icl_robot.recording.sensor.bag import TripBag
from icl_robot.recording.sensor.summary import TripSummary
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.settings.files import write_atomically

COLUMNS = (
    "robot", "run", "episode", "start", "outcome", "goal_x", "goal_y", "frame", "decisions",
    "duration_s", "path_m", "remaining_m", "reward", "mu", "sigma", "policy", "reason",
)  # fmt: skip


def write_report(bag: TripBag, page_path: Path, table_path: Path | None = None) -> TripSummary:
    """The table is CSV, or JSON if its name ends so."""
    summary = TripSummary(bag)
    rows = _rows(summary)
    page = render(
        "trips",
        bag,
        summary=summary,
        charted=dict(list(summary.robots.items())[:MAX_ROBOTS]),
        rows=rows[:ROWS_ON_PAGE],
        charts=charts,
        reasons={each.name: each.text for each in Reason},
    )
    write_atomically(page_path, page)
    if table_path:
        text = StringIO()
        if table_path.suffix.lower() == ".json":
            json.dump({"format_version": FORMAT_VERSION, "episodes": rows}, text, indent=1)
        else:
            cells = ([_inert(row[name]) for name in COLUMNS] for row in rows)
            csv.writer(text).writerows([COLUMNS, *cells])
        write_atomically(table_path, text.getvalue().encode(errors="replace"))
    return summary


def as_json(summary: TripSummary) -> dict[str, Any]:
    robots = {
        name: {
            "decisions": robot.decisions,
            "distance_m": robot.distance_m,
            "swaps": len(robot.swaps),
            "watchdog_s": robot.span_s,
            "age_ms": {
                name: {"median": ages.quantile_ms(0.5), "p99": ages.quantile_ms(0.99)}
                for name, ages in robot.age_spread.items()
            },
        }
        for name, robot in summary.robots.items()
    }
    shadows = [
        {"robot": name, "policy": robot.name_of(policy), **tally.figures()}
        for name, robot in summary.robots.items()
        for policy, tally in robot.shadows.items()
    ]
    losses = summary.bag.losses()
    figures = {"goals": summary.outcomes, "robots": robots, "shadows": shadows, "losses": losses}
    return figures | ({"work": summary.fleet.as_json()} if summary.fleet else {})


def _rows(summary: TripSummary) -> list[Row]:
    rows = []
    for name, robot in summary.robots.items():
        for trip in robot.trips.values():
            start = utc(summary.bag.first_ns + round(trip.start_s * 1e9))
            row = {"robot": name, "episode": trip.episode, "outcome": "unknown", "start": start}
            row["policy"] = " and ".join(map(robot.name_of, trip.policies))
            if result := trip.result:
                row |= dict(result) | dict(
                    zip(("goal_x", "goal_y"), result.goal or (), strict=False)
                )
            if estimator_update := trip.estimator_update:
                row |= {"reward": estimator_update.reward, **estimator_update.estimate._asdict()}
            rows.append({column: row.get(column) for column in COLUMNS} | {"run": trip.run})
    return sorted(rows, key=lambda row: row["start"])


def _inert(value: Any) -> Any:
    """A spreadsheet would take some text for a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in tuple("=+-@") else value
