from typing import Any

import click

from icl_robot.cli.options import namespace_option, record_option
from icl_robot.cli.running import start


@click.command()
@click.argument("scenario")
@click.argument("robot", metavar="NAME")
@record_option
@namespace_option
def command(**given: Any) -> None:
    """Run one real robot's agent, drive and watchdog. It starts disarmed.

    SCENARIO is a YAML file with a room, such as a copy of the shipped turtlebot3. NAME is this
    robot's name in it.
    """
    start(given | {"part": "robot"})
