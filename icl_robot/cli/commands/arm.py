import click

from icl_robot.cli.options import namespace_option


@click.command()
@click.argument("names", nargs=-1)
@click.option(
    "--at-start",
    is_flag=True,
    help="The robots were just placed on their start cells. Name any that you carried back.",
)
@namespace_option
def command(names: tuple[str, ...], at_start: bool, namespace: str | None) -> None:
    """Arm the named robots, or all that are found. They may start to move at once."""
    from icl_robot.ros.console.operating import operator

    with operator(namespace) as robots:
        robots.arm(names, at_start, click.echo)
