from typing import Any

import click

from icl_robot.cli.options import namespace_option, record_option, use_sim_time_option
from icl_robot.cli.running import start


@click.command()
@click.argument("scenario")
@click.argument("robot", metavar="NAME")
@record_option
@namespace_option
@use_sim_time_option
def command(**given: Any) -> None:
    """Run one real robot's nodes, behind its watchdog. It starts disarmed.

    SCENARIO is a YAML file with a base, such as a copy of the shipped turtlebot3. One with a game
    also needs `icl-robot floor`. NAME is this robot's name in it.
    """
    start(given | {"part": "robot"})
