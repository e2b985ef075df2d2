from typing import Any

import click

from icl_robot.cli.options import (
    json_option,
    namespace_option,
    record_option,
    use_sim_time_option,
    verbose_option,
)
from icl_robot.cli.running import start


@click.command()
@click.argument("scenario", default="coin_sim")
@click.option("--episodes", type=int, help="Override the scenario's. 0 runs until stopped.")
@click.option("--seed", type=int, help="Override the scenario's seed.")
@click.option(
    "--policy",
    multiple=True,
    metavar="FILE",
    help="Use it on every robot that it fits, or repeat the option for each robot.",
)
@click.option("--rates", metavar="HZ,HZ", help="Each robot's decisions per second.")
@click.option("--robots", type=int, help="The size of the fleet, in the warehouse or with no game.")
@click.option("--fast", is_flag=True, help="Run as fast as possible, with no live view.")
@click.option("--keyboard", is_flag=True, help="Play agent 0 yourself.")
@click.option("--physics", is_flag=True, help="Put the robots in MuJoCo, in place of mock bases.")
@click.option(
    "--lidar", metavar="DIALECT", help="The simulated lidar: lds01, lds02, rplidar, ld06 or gazebo."
)
@click.option(
    "--drivers-only",
    is_flag=True,
    help="Run only MuJoCo, on real drivers' topics, so that you can try `robot` and `arm`.",
)
@record_option
@click.option(
    "--domain",
    type=click.IntRange(0, 232),
    help="Use this ROS domain instead of an unused one. Discovery stays on this machine.",
)
@namespace_option
@use_sim_time_option
@verbose_option
@json_option
def command(domain: int | None, as_json: bool, **given: Any) -> None:
    """Simulate a scenario with ROS 2 nodes, one process each.

    SCENARIO is a YAML file, or the name of a shipped one: coin_sim (the default), juice_sim,
    fleet_sim, warehouse_sim, coin_rehearsal, turtlebot3, and posts_sim for a --policy that reads
    sensors.
    """
    start(given | {"json_summary": as_json}, domain)
