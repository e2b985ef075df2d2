import sys
from typing import TYPE_CHECKING

import click

from icl_robot.cli.options import json_option, namespace_option
from icl_robot.cli.output import print_json

if TYPE_CHECKING:
    from icl_robot.settings.robots import WatchdogSettings
    from icl_robot.settings.scenario import Robot


@click.command()
@click.argument("target", default="coin_icl")
@click.option("--robot", metavar="NAME", help="Check only this robot of the scenario.")
@click.option("--offline", is_flag=True, help="Leave out the live graph.")
@namespace_option
@json_option
def command(
    target: str, robot: str | None, offline: bool, namespace: str | None, as_json: bool
) -> None:
    """Check a policy on this computer, and then the live ROS graph. It moves nothing.

    TARGET is a scenario or a policy, by default the shipped coin_icl. With a scenario for real
    robots, their bases are checked too. The exit status is 1 if anything was found.
    """
    from icl_robot.evaluation.decision_time import time_policy
    from icl_robot.ros.launching.node_plan import absolute

    namespace = absolute(namespace)
    robots, bodies = _read(target, robot, namespace)
    findings: list[str] = []
    distinct = {(each.policy, each.providers, each.rate_hz): each for each in robots}
    policies = [figures for each in distinct.values() if (figures := time_policy(each, findings))]
    nodes = None
    if not offline:
        from icl_robot.errors import missing_module

        try:
            from icl_robot.ros.console.checkup import Checkup
            from icl_robot.ros.console.visitor import visit
        except ModuleNotFoundError as error:
            findings.append(f"The live graph was not checked. {missing_module(error)}")
        else:
            with visit("doctor", namespace) as visitor:
                checkup = Checkup(visitor, bodies)
                nodes, findings = checkup.nodes(), findings + checkup.findings()
    if as_json:
        print_json({"policies": policies, "nodes": nodes, "findings": findings})
    else:
        for each in policies:
            click.echo(
                "{policy} passes its {test_vectors} test vectors on {provider}. A decision takes "
                "{median_ms:.3f} ms (99%: {p99_ms:.3f} ms).".format(**each)
            )
        if nodes is not None:
            click.echo(f"Running: {', '.join(nodes) or 'none of our nodes'}.")
        click.echo("\n".join(f"- {text}" for text in findings) or "Nothing is wrong.")
    sys.exit(bool(findings))


def _read(
    target: str, name: str | None, namespace: str
) -> tuple[list["Robot"], dict[str, "WatchdogSettings"]]:
    from icl_robot.errors import UserError
    from icl_robot.ros.launching.bodies import bodies
    from icl_robot.ros.launching.cast import cast
    from icl_robot.settings.base import parse
    from icl_robot.settings.scenario import Request, Robot
    from icl_robot.settings.shipped import share

    shipped = (share() / "models" / f"{target}.onnx").is_file()
    if shipped or target.endswith(".onnx"):
        if name:
            raise UserError(f"--robot needs a scenario, and {target} is a policy. Leave it out.")
        return [parse(Robot, {"policy": target}, "the command line")], {}
    request = Request(scenario=target, part="robot", namespace=namespace)
    players = cast(request)
    agents = [players.index(name)] if name else range(len(players.robots))
    every = bodies(players, request) if players.scenario.has_bodies else []
    homes = {players.home(agent, namespace): every[agent] for agent in agents if every}
    return [players.robots[agent] for agent in agents], homes
