from typing import Any

import click

from icl_robot.cli.options import json_option, record_option
from icl_robot.cli.running import start


@click.command()
@click.argument("scenario", default="coin_sim")
@click.option("--episodes", type=int, help="Instead of the scenario's. 0 plays on for ever.")
@click.option("--seed", type=int, help="Instead of the scenario's.")
@click.option(
    "--policy", multiple=True, metavar="FILE", help="For every robot that it fits, or once a robot."
)
@click.option("--rates", metavar="HZ,HZ", help="Each robot's decisions a second.")
@click.option("--robots", type=int, help="The size of the fleet, in the warehouse.")
@click.option("--fast", is_flag=True, help="Drop the pacing that makes a run watchable.")
@click.option("--keyboard", is_flag=True, help="Play agent 0 yourself.")
@record_option
@click.option(
    "--domain",
    type=click.IntRange(0, 232),
    help="Share this ROS domain, still on this machine only, instead of taking a free one.",
)
@json_option
def command(domain: int | None, as_json: bool, **given: Any) -> None:
    """Run a scenario as ROS 2 nodes, one process each.

    SCENARIO is a YAML file, or the name of a shipped one: coin_sim (the default), juice_sim,
    warehouse_sim, coin_rehearsal.
    """
    start(given | {"json_summary": as_json}, domain)
