from pathlib import Path

import click

from icl_robot.cli.options import namespace_option


@click.command()
@click.argument("name")
@click.argument("policy")
@click.option("--shadow", is_flag=True, help="Run it beside the current policy, moving nothing.")
@namespace_option
def command(name: str, policy: str, shadow: bool, namespace: str | None) -> None:
    """Change a running robot's policy. The robot tests it first, and may refuse it.

    POLICY is a path on the robot, or the name of a shipped policy. The robot keeps a copy, and
    still runs it after a restart. `icl-robot rollback` undoes the swap.
    """
    from icl_robot.ros.console.swapping import swap

    # On the robot itself, the agent's working directory need not be ours.
    path = str(Path(policy).absolute()) if Path(policy).is_file() else policy
    swap(name, path, shadow, namespace, click.echo)
