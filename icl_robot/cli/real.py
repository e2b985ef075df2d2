"""What the commands for real robots share."""

import os
import sys
from typing import Any, NoReturn

import click

namespace_option = click.option(
    "--namespace", metavar="NS", help="The floor's, if it has one. Each robot's is below it."
)
record_option = click.option("--record", metavar="DIR", help="Write a rosbag2 directory.")


def start(given: dict[str, Any]) -> NoReturn:
    """Run part of a scenario in the user's own ROS domain, with the user's discovery settings."""
    from icl_robot.ros.launching import claims, plan, processes
    from icl_robot.settings.base import parse
    from icl_robot.settings.scenario import Request

    given = {name: value for name, value in given.items() if value is not None}
    nodes = plan.plan(parse(Request, given, "the command line"))
    if given["part"] == "floor":
        claims.claim_floor(nodes[0].namespace).close()
    sys.exit(processes.run(nodes, dict(os.environ)))
