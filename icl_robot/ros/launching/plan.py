"""Turns a scenario into the list of nodes that it needs. Nothing here imports rclpy.

`icl-robot` starts the list as processes. The launch files run this module for the list as JSON,
because `ros2` may be in another Python than the one that has onnxruntime.
"""

import json
import sys
from dataclasses import asdict
from importlib.util import find_spec

from icl_robot.errors import UserError, missing_module
from icl_robot.ros.launching.bodies import bodies, body_nodes
from icl_robot.ros.launching.cast import cast
from icl_robot.ros.launching.claims import claim_floor
from icl_robot.ros.launching.node_plan import NodePlan, absolute
from icl_robot.ros.launching.nodes import agent_node, floor_node, monitor_node, recorder_nodes
from icl_robot.settings.base import parse
from icl_robot.settings.scenario import Request

MAX_PROCESSES = 30
"""Localhost discovery fails silently past 32 processes; two are left for `ros2` commands."""


def simulation(request: Request) -> list[NodePlan]:
    """The floor comes first. A scenario with a room is rehearsed on mock bases."""
    namespace = absolute("sim" if request.namespace is None else request.namespace)
    if namespace == "/":
        raise UserError("The namespace is empty. A simulation needs one of its own, such as 'sim'.")
    players = cast(request)
    people = players.names[:1] if request.keyboard else []
    nodes = [
        agent_node(players, agent, namespace, remember=False)
        for agent, name in enumerate(players.names)
        if name not in people
    ]
    if players.scenario.room:
        for agent, body in enumerate(bodies(players, request)):
            nodes += body_nodes(body, players.home(agent, namespace), agent)
    followers = [monitor_node(players, request, namespace)]
    followers += recorder_nodes(players, request, namespace, players.names, follow=True)
    nodes = [floor_node(players, request, namespace, people, followers), *nodes, *followers]
    if len(nodes) > MAX_PROCESSES:
        raise UserError(
            f"{len(players.names)} robots take {len(nodes)} processes, but ROS discovery on one "
            f"machine silently loses those past 32, so the limit is {MAX_PROCESSES}. Use fewer."
        )
    for node in nodes:
        node.remappings["/diagnostics"] = f"{namespace}/diagnostics"
    return _runnable(nodes)


def floor(request: Request) -> list[NodePlan]:
    """What runs on the workstation when the robots are real. The floor comes first."""
    namespace, players = absolute(request.namespace), cast(request)
    bodies(players, request)
    monitor = monitor_node(players, request, namespace)
    recorders = recorder_nodes(players, request, namespace, players.names, follow=False)
    return _runnable([floor_node(players, request, namespace, [], [monitor]), monitor, *recorders])


def robot(request: Request) -> list[NodePlan]:
    """What runs on one real robot."""
    namespace, players = absolute(request.namespace), cast(request)
    every_body, agent = bodies(players, request), players.index(request.robot)
    return _runnable(
        [
            *body_nodes(every_body[agent], players.home(agent, namespace), agent),
            agent_node(players, agent, namespace, remember=True),
            *recorder_nodes(players, request, namespace, [players.names[agent]], follow=False),
        ]
    )


def plan(request: Request) -> list[NodePlan]:
    return {"simulation": simulation, "floor": floor, "robot": robot}[request.part](request)


def check_floor_is_free(nodes: list[NodePlan], domain: int | None = None) -> None:
    """Before anything starts, so that no second set of agents joins a running floor."""
    for node in nodes:
        if node.name == "floor":
            claim_floor(node.namespace, domain).close()


def _runnable(nodes: list[NodePlan]) -> list[NodePlan]:
    if find_spec("rclpy") is None:
        raise UserError(missing_module(ModuleNotFoundError(name="rclpy")))
    return nodes


def main() -> None:
    """Launch arguments as JSON in, nodes as JSON out."""
    try:
        nodes = plan(parse(Request, json.loads(sys.argv[1]), "the launch arguments"))
        check_floor_is_free(nodes)
    except UserError as error:
        sys.exit(str(error))
    print(json.dumps([asdict(node) for node in nodes]))


if __name__ == "__main__":
    main()
