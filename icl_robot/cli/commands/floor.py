from typing import Any

import click

from icl_robot.cli.options import json_option, namespace_option, record_option, use_sim_time_option
from icl_robot.cli.running import start


@click.command()
@click.argument("scenario")
@click.option("--episodes", type=int, help="Instead of the scenario's. 0 plays on for ever.")
@click.option("--seed", type=int, help="Instead of the scenario's.")
@record_option
@namespace_option
@use_sim_time_option
@json_option
def command(as_json: bool, **given: Any) -> None:
    """Run the floor alone, for real robots. Play starts when they are all armed.

    SCENARIO is the YAML file that the robots have. For a fleet with `work` this is only the live
    view and any stand-in for the order system, and the robots do not wait for it.
    """
    start(given | {"part": "floor", "json_summary": as_json})
