from pathlib import Path
from typing import Any

import click

from icl_robot.cli.options import json_option, output_option
from icl_robot.cli.output import console, print_json
from icl_robot.errors import UserError

Outcome = tuple[dict[str, Any], list[str]]
"""The main figures, for JSON and in words."""


@click.command()
@click.argument("bag", type=Path)
@output_option("--out", ".html", help="The page. By default BAG/report.html.")
@output_option("--table", ".csv", ".json", help="Also write every episode: .csv or .json.")
@json_option
def command(bag: Path, out: Path | None, table: Path | None, as_json: bool) -> None:
    """Write an HTML report on a bag. It needs no ROS.

    BAG is a rosbag2 directory.
    """
    from icl_robot.recording.bag.storage import Storage
    from icl_robot.recording.bag.topics import printable
    from icl_robot.recording.report.page import is_ours
    from icl_robot.recording.sensor.bag import has_floor

    if out is None:
        found = Storage(bag).path
        out = found / "report.html" if found.is_dir() else Path(f"{found}.html")
        if out.exists() and not is_ours(out):
            raise UserError(f"{out} exists, and is not a report. Name another file with --out.")
    figures, lines = (_of_game if has_floor(bag) else _of_trips)(bag, out, table)
    if as_json:
        print_json(figures | {"page": str(out), "table": table and str(table)})
    else:
        for each in figures["shadows"]:
            shadow = f"The shadow {Path(each['policy']).name} of {each['robot'] or 'the robot'}"
            lines.append(printable(f"{shadow}: {each['text']}"))
        lines.append(f"Wrote {out}" + f" and {table}" * bool(table) + ".")
        console().print("\n".join(lines), soft_wrap=True)


def _of_game(path: Path, out: Path, table: Path | None) -> Outcome:
    from icl_robot.recording.grid.bag import Bag
    from icl_robot.recording.report.page import write_report

    summary = write_report(bag := Bag(path), out, table)
    latency_ms = {
        name: {"median": robot.latency.quantile_ms(0.5), "p99": robot.latency.quantile_ms(0.99)}
        for name, robot in summary.robots.items()
        if robot.latency
    }
    figures = {
        "ends": summary.ends,
        "missing": summary.lost,
        "repeated": bag.repeats,
        "rejected_actions": summary.rejected,
        "latency_ms": latency_ms,
        "shadows": [
            {"robot": name, "policy": each.policy, "sha256": each.sha256, **tally.figures()}
            for name, robot in summary.robots.items()
            for each, tally in robot.shadows.values()
        ],
        "losses": bag.losses(),
    }
    lines = [f"{bag.score()}.", *bag.losses()]
    if missing := ", ".join(f"{kind} {count:,}" for kind, count in summary.lost.items() if count):
        lines.append(f"Missing from the bag: {missing}.")
    return bag.score().model_dump() | figures, lines


def _of_trips(path: Path, out: Path, table: Path | None) -> Outcome:
    from icl_robot.recording.sensor import report
    from icl_robot.recording.sensor.bag import TripBag
    from icl_robot.recording.sensor.replay import goals_in_words

    summary = report.write_report(bag := TripBag(path), out, table)
    headline = f"{bag.path}: {bag.duration_s:,.1f} s{goals_in_words(summary.outcomes)}."
    return report.as_json(summary), [headline, *bag.losses()]
