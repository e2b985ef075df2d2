import sys
from typing import Any

import click

from icl_robot.cli.output import json_option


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
@click.option("--record", metavar="DIR", help="Write a rosbag2 directory.")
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
    from contextlib import ExitStack

    from icl_robot.ros.launching import claims, plan, processes
    from icl_robot.settings.base import parse
    from icl_robot.settings.scenario import Request

    given = {name: value for name, value in given.items() if value is not None}
    nodes = plan.simulation(parse(Request, given | {"json_summary": as_json}, "the command line"))
    with ExitStack() as held:
        if domain is None:
            domain, claim = claims.claim_domain()
            held.enter_context(claim)
        else:
            claims.claim_floor(nodes[0].namespace, domain).close()
        click.echo(
            f"To look in: ROS_DOMAIN_ID={domain} ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST "
            "ros2 topic list",
            err=True,
        )
        sys.exit(processes.run(nodes, claims.isolated_environment(domain)))
