from pathlib import Path

import click

from icl_robot.cli.options import json_option
from icl_robot.cli.output import console, print_json
from icl_robot.errors import UserError


@click.command()
@click.argument("bag", type=Path)
@click.option("--out", type=Path, metavar="FILE", help="The page. By default BAG/report.html.")
@click.option("--table", type=Path, metavar="FILE", help="Also write every episode: .csv or .json.")
@json_option
def command(bag: Path, out: Path | None, table: Path | None, as_json: bool) -> None:
    """Show what happened in a bag, as one HTML page. It needs no ROS.

    BAG is a rosbag2 directory.
    """
    from icl_robot.recording.bag.reader import Bag
    from icl_robot.recording.report.writing import write_report

    for option, path, endings in (("--out", out, [".html"]), ("--table", table, [".csv", ".json"])):
        if path and path.suffix.lower() not in endings:
            expected = " or ".join(endings)
            raise UserError(f"{option} is {path}, but should be a file that ends in {expected}.")
    opened = Bag(bag)
    if out is None:
        out = opened.path / "report.html" if opened.path.is_dir() else Path(f"{opened.path}.html")
    summary = write_report(opened, out, table)
    if as_json:
        latency_ms = {
            name: {"median": robot.latency.quantile_ms(0.5), "p99": robot.latency.quantile_ms(0.99)}
            for name, robot in summary.robots.items()
            if robot.latency
        }
        found = {
            "ends": summary.ends,
            "missing": summary.lost,
            "repeated": opened.repeats,
            "rejected_actions": summary.rejected,
            "latency_ms": latency_ms,
            "losses": opened.losses(),
            "page": str(out),
            "table": table and str(table),
        }
        print_json(opened.score().model_dump() | found)
        return
    lines = [f"{opened.score()}.", *opened.losses()]
    if missing := ", ".join(f"{kind} {count:,}" for kind, count in summary.lost.items() if count):
        lines.append(f"Missing from the bag: {missing}.")
    lines.append(f"Wrote {out}" + f" and {table}" * bool(table) + ".")
    console().print("\n".join(lines), soft_wrap=True)
