import click

from icl_robot.cli.options import namespace_option


@click.command()
@namespace_option
def command(namespace: str | None) -> None:
    """Send every robot an emergency stop, which holds until `reset`.

    It must first find them on the network, so it does not replace a switch on the robot.
    """
    from icl_robot.ros.console.operating import operator

    with operator(namespace) as robots:
        robots.stop(click.echo)
