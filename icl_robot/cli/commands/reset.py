import click

from icl_robot.cli.options import namespace_option


@click.command()
@click.argument("names", nargs=-1)
@namespace_option
def command(names: tuple[str, ...], namespace: str | None) -> None:
    """Release the emergency stop of the named robots, or of all. They stay disarmed."""
    from icl_robot.ros.console.operating import operator

    with operator(namespace) as robots:
        robots.reset(names, click.echo)
