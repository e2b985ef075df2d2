import click

from icl_robot.cli.options import namespace_option


@click.command()
@click.argument("name")
@click.option("--shadow", is_flag=True, help="Only stop the shadow, and keep the current policy.")
@namespace_option
def command(name: str, shadow: bool, namespace: str | None) -> None:
    """Undo a robot's last swap, restoring the earlier policy and its estimator."""
    from icl_robot.ros.console.swapping import swap

    swap(name, None, shadow, namespace, click.echo)
