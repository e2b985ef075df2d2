import click

from icl_robot.cli.options import namespace_option


@click.command()
@click.argument("name")
@click.option("--shadow", is_flag=True, help="End the shadow, and leave the current policy.")
@namespace_option
def command(name: str, shadow: bool, namespace: str | None) -> None:
    """Return a robot to the policy from before its last swap, with what that had learned."""
    from icl_robot.ros.console.swapping import swap

    swap(name, None, shadow, namespace, click.echo)
