import sys
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

import click

from icl_robot.cli.options import json_option, namespace_option
from icl_robot.cli.output import print_json

if TYPE_CHECKING:
    from icl_robot.settings.robots import WatchdogSettings
    from icl_robot.settings.scenario import Robot
    from icl_robot.settings.sensor_agent import SensorAgentSettings


@click.command()
@click.argument("target", default="coin_icl")
@click.option("--robot", metavar="NAME", help="Check only this robot of the scenario.")
@click.option("--offline", is_flag=True, help="Skip the checks of the live ROS graph.")
@namespace_option
@json_option
def command(
    target: str, robot: str | None, offline: bool, namespace: str | None, as_json: bool
) -> None:
    """Check a policy on this computer, and then the live ROS graph. It moves nothing.

    TARGET is a scenario or a policy, by default the shipped coin_icl. With a scenario for real
    robots, their bases are checked too, and a policy that reads sensors is tried on their live
    messages. The exit status is 1 if a problem was found.
    """
    from icl_robot.evaluation.decision_time import time_policy
    from icl_robot.ros.launching.node_plan import absolute

    namespace = absolute(namespace)
    robots, watchdogs, agents = _read(target, robot, namespace)
    findings: list[str] = []
    distinct = {(each.policy, each.providers, each.rate_hz): each for each in robots}
    policies = [figures for each in distinct.values() if (figures := time_policy(each, findings))]
    live: dict[str, Any] = {"nodes": None, "inputs": [], "mounts": []}
    if not offline:
        from icl_robot.errors import missing_module

        try:
            live = _check_live(namespace, watchdogs, agents, findings)
        except ModuleNotFoundError as error:
            findings.append(f"The live graph was not checked. {missing_module(error)}")
    if as_json:
        print_json({"policies": policies, **live, "findings": findings})
    else:
        for each in policies:
            click.echo(
                "{policy} passes its {test_vectors} test vectors on {provider}. A decision takes "
                "{median_ms:.3f} ms (99%: {p99_ms:.3f} ms).".format(**each)
            )
        for each in live["inputs"]:
            click.echo(
                "{topic} arrives at {rate_hz:.1f} Hz, and was up to {oldest_s:.2f} s old (the "
                "limit is {max_age_s:g} s).".format(**each)
            )
        for each in live["mounts"]:
            way_up = ", upside down" * each["upside_down"]
            click.echo(
                "{topic} is from a lidar at {scan_pose}{0}, by {source}.".format(way_up, **each)
            )
        if (nodes := live["nodes"]) is not None:
            click.echo(f"Running: {', '.join(nodes) or 'none of our nodes'}.")
        click.echo("\n".join(f"- {text}" for text in findings) or "Nothing is wrong.")
    sys.exit(bool(findings))


def _check_live(
    namespace: str,
    watchdogs: dict[str, "WatchdogSettings"],
    agents: dict[str, "SensorAgentSettings"],
    findings: list[str],
) -> dict[str, Any]:
    """Our running nodes, and the figures of each policy's inputs and each lidar's mount."""
    from icl_robot.errors import UserError
    from icl_robot.ros.console.client_node import connect
    from icl_robot.ros.console.graph_checks import GraphCheck
    from icl_robot.ros.console.input_checks import InputCheck, MountCheck, robot_node

    with connect("doctor", namespace, until_exit=True) as client, ExitStack() as listening:
        checks: dict[str, list[Any]] = {"mounts": [], "inputs": []}
        for robot_ns, watchdog in watchdogs.items():
            node = listening.enter_context(robot_node(client, robot_ns))
            if watchdog.base.lidar:
                checks["mounts"].append(
                    listening.enter_context(closing(MountCheck(node, watchdog.base)))
                )
            try:
                if robot_ns in agents:
                    checks["inputs"].append(
                        listening.enter_context(closing(InputCheck(node, agents[robot_ns])))
                    )
            except UserError as error:
                findings += [str(error)] * (str(error) not in findings)
        checkup = GraphCheck(client, watchdogs)
        findings += checkup.findings()
        findings += [text for kind in checks.values() for each in kind for text in each.findings()]
        figures = {
            key: [row for each in kind for row in each.figures()] for key, kind in checks.items()
        }
        return {"nodes": checkup.nodes(), **figures}


def _read(
    target: str, name: str | None, namespace: str
) -> tuple[list["Robot"], dict[str, "WatchdogSettings"], dict[str, "SensorAgentSettings"]]:
    """The robots, and by namespace their watchdogs and the agents that read sensors."""
    from icl_robot.errors import UserError
    from icl_robot.ros.launching.motion_nodes import watchdog_settings
    from icl_robot.ros.launching.resolved_scenario import resolve
    from icl_robot.settings.base import parse
    from icl_robot.settings.scenario import LaunchRequest, Robot
    from icl_robot.settings.sensor_agent import SensorAgentSettings
    from icl_robot.settings.shipped import share

    shipped = (share() / "models" / f"{target}.onnx").is_file()
    if shipped or target.endswith(".onnx"):
        if name:
            raise UserError(f"--robot needs a scenario, and {target} is a policy. Leave it out.")
        return [parse(Robot, {"policy": target}, "the command line")], {}, {}
    request = LaunchRequest(scenario=target, part="robot", namespace=namespace)
    resolved = resolve(request)
    agents = [resolved.index(name)] if name else range(len(resolved.robots))
    every = watchdog_settings(resolved, request) if resolved.scenario.has_bases else []
    by_namespace = {
        resolved.namespace_of(agent, namespace): every[agent] for agent in agents if every
    }
    robots, readers = [resolved.robots[agent] for agent in agents], {}
    for agent, robot in zip(agents, robots, strict=True):
        if robot.policy and not resolved.game:
            readers[resolved.namespace_of(agent, namespace)] = SensorAgentSettings(
                **robot.model_dump(include={"policy", "providers", "goal_topic"}),
                base=resolved.base(agent),
            )
    return robots, by_namespace, readers
