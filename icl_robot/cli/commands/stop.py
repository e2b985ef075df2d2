import click

from icl_robot.cli.options import namespace_option


@click.command()
@click.argument("names", nargs=-1)
@namespace_option
def command(names: tuple[str, ...], namespace: str | None) -> None:
    """Send the named robots, or all, an emergency stop. It holds until `reset`.

    It must first find them on the network, so it does not replace a switch on the robot.
    """
    from icl_robot.ros.console.operating import operator

    with operator(namespace) as robots:
        robots.stop(names, click.echo)
