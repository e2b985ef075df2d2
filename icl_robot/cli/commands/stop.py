import click

from icl_robot.cli.options import namespace_option


@click.command()
@click.argument("names", nargs=-1)
@namespace_option
def command(names: tuple[str, ...], namespace: str | None) -> None:
    """Emergency-stop the named robots, or all. It is latched until `reset`.

    The command must first discover the robots, so it does not replace a switch on the robot.
    """
    from icl_robot.ros.console.operating import operator

    with operator(namespace) as robots:
        robots.stop(names, click.echo)
