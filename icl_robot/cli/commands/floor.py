from typing import Any

import click

from icl_robot.cli.options import json_option, namespace_option, record_option, use_sim_time_option
from icl_robot.cli.running import start


@click.command()
@click.argument("scenario")
@click.option("--episodes", type=int, help="Override the scenario's. 0 runs until stopped.")
@click.option("--seed", type=int, help="Override the scenario's seed.")
@record_option
@namespace_option
@use_sim_time_option
@json_option
def command(as_json: bool, **given: Any) -> None:
    """Run a game's environment (the floor) for real robots.

    Play starts when all robots are armed. SCENARIO is the same YAML file as on the robots. For a
    fleet with `work`, this runs only the live view and any simulated order system, and the robots
    do not wait for it.
    """
    start(given | {"part": "floor", "json_summary": as_json})
