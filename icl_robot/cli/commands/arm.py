import click

from icl_robot.cli.options import namespace_option


@click.command()
@click.argument("names", nargs=-1)
@click.option(
    "--at-start",
    is_flag=True,
    help="You have just stood them on their start cells. Name any that has driven elsewhere.",
)
@namespace_option
def command(names: tuple[str, ...], at_start: bool, namespace: str | None) -> None:
    """Let real robots move: those named, or all that answer. They may move at once."""
    from icl_robot.ros.console.operating import operator

    with operator(namespace) as robots:
        robots.arm(names, at_start, click.echo)
