"""Turns a scenario into the list of nodes that it needs. Nothing here imports rclpy.

`icl-robot` starts the list as processes, and the launch files get it through `for_launch`.
"""

from importlib.util import find_spec

from icl_robot.errors import UserError, missing_module
from icl_robot.ros.launching.fleet import check_localised, check_map, fleet_nodes
from icl_robot.ros.launching.motion_nodes import bodies, body_nodes, check_mount_can_be_found
from icl_robot.ros.launching.node_plan import NodePlan, absolute
from icl_robot.ros.launching.nodes import (
    agent_node,
    floor_node,
    monitor_node,
    recorder_nodes,
    sensor_agent_node,
)
from icl_robot.ros.launching.resolved_scenario import ResolvedScenario, resolve
from icl_robot.ros.launching.simulators import mock_base_nodes, physics_node, scene, supervisor_node
from icl_robot.settings.robots import WatchdogSettings
from icl_robot.settings.scenario import Request
from icl_robot.settings.world import Placement

MAX_PROCESSES = 30
"""Localhost discovery fails silently past 32 processes; two are left for `ros2` commands."""


def simulation(request: Request) -> list[NodePlan]:
    """Any floor comes first. Robots with bases get mock ones, or MuJoCo."""
    if request.drivers_only:
        return drivers(request)
    namespace = absolute("sim" if request.namespace is None else request.namespace)
    if namespace == "/":
        raise UserError("The namespace is empty. A simulation needs one of its own, such as 'sim'.")
    players = resolve(request)
    _check_options(players, request, namespace)
    people, nodes = players.names[:1] if request.keyboard else [], []
    embodied = players.scenario.has_bodies or request.physics or request.lidar
    every_body = bodies(players, request) if embodied else []
    for agent, name in enumerate(players.names):
        if players.game and name not in people:
            nodes.append(agent_node(players, agent, namespace, remember=False))
    if every_body:
        world = scene(players, request, every_body)
        for agent, (body, placed) in enumerate(zip(every_body, world.robots, strict=True)):
            start = None if request.physics else placed.start
            nodes += _robot_nodes(players, request, agent, namespace, body, start)
        if request.physics:
            nodes.append(physics_node(world, namespace))
        else:
            nodes += mock_base_nodes(world, namespace, on_grid=bool(players.game))
        if request.physics or request.lidar or players.scenario.world or not players.game:
            nodes.append(supervisor_node(players, request, world, namespace))
    nodes += fleet_nodes(players, request, namespace)
    followers = recorder_nodes(players, request, namespace, players.names, bool(players.game))
    if players.game:
        followers.insert(0, monitor_node(players, request, namespace))
        nodes.insert(0, floor_node(players, request, namespace, people, followers))
    nodes += followers
    if len(nodes) > MAX_PROCESSES:
        raise UserError(
            f"{len(players.names)} robots take {len(nodes)} processes, but ROS discovery on one "
            f"machine silently loses those past 32, so the limit is {MAX_PROCESSES}. Use fewer."
        )
    for node in nodes:
        node.remappings["/diagnostics"] = f"{namespace}/diagnostics"
    return _runnable(nodes)


def drivers(request: Request) -> list[NodePlan]:
    """MuJoCo alone, where real robots' drivers would be."""
    unused = ("episodes", "policy", "rates", "record", "json_summary")
    if given := [key for key in unused if getattr(request, key)]:
        option = given[0].removesuffix("_summary")
        raise UserError(f"With drivers only, nothing here would use `{option}`. Leave it out.")
    namespace, players = absolute(request.namespace), resolve(request)
    node = physics_node(scene(players, request, bodies(players, request)), namespace)
    if len(players.names) == 1:
        home = players.home(0, namespace)
        node.remappings = {f"{home}/{topic}": f"/{topic}" for topic in ("tf", "tf_static")}
    return _runnable([node])


def floor(request: Request) -> list[NodePlan]:
    """What runs on the workstation when the robots are real. The floor comes first."""
    namespace, players = absolute(request.namespace), resolve(request)
    if not (players.game or players.scenario.work):
        raise UserError(
            f"{request.scenario} has no game, so it needs no floor. Run `icl-robot robot` on each "
            "robot, and then `icl-robot arm`."
        )
    check_map(players.scenario, request.scenario, [x.base for x in bodies(players, request)])
    recorders = recorder_nodes(players, request, namespace, players.names, follow=False)
    if not players.game:
        return _runnable(fleet_nodes(players, request, namespace) + recorders)
    monitor = monitor_node(players, request, namespace)
    return _runnable([floor_node(players, request, namespace, [], [monitor]), monitor, *recorders])


def robot(request: Request) -> list[NodePlan]:
    """What runs on one real robot."""
    namespace, players = absolute(request.namespace), resolve(request)
    every_body, agent = bodies(players, request), players.index(request.robot)
    name = players.names[agent]
    nodes = _runnable(_robot_nodes(players, request, agent, namespace, every_body[agent]))
    check_map(players.scenario, request.scenario, [base := every_body[agent].base])
    if players.policies[agent]:
        check_localised(players.scenario, f"{request.scenario}: {name}", base, simulated=False)
    check_mount_can_be_found(every_body[agent], f"{request.scenario}: {name}")
    if players.game:
        nodes.append(agent_node(players, agent, namespace, remember=True))
    return nodes + recorder_nodes(players, request, namespace, [name], follow=False)


def plan(request: Request) -> list[NodePlan]:
    return {"simulation": simulation, "floor": floor, "robot": robot}[request.part](request)


def _robot_nodes(
    players: ResolvedScenario,
    request: Request,
    agent: int,
    namespace: str,
    body: WatchdogSettings,
    mock_start: Placement | None = None,
) -> list[NodePlan]:
    """All of one robot's but a game's agent."""
    nodes = body_nodes(body, players.home(agent, namespace))
    if players.policies[agent] and not players.game:
        nodes.append(sensor_agent_node(players, request, agent, namespace, body, mock_start))
    return nodes


def _check_options(players: ResolvedScenario, request: Request, namespace: str) -> None:
    if request.keyboard and not players.game:
        raise UserError("`keyboard` plays a game, and there is none. Publish to cmd_vel_teleop.")
    if request.fast and (request.physics or not players.game):
        raise UserError("These robots move in real time, so `fast` does not apply. Leave it out.")
    if request.physics and not any(part.startswith("sim") for part in namespace.split("/")):
        raise UserError(
            f"The namespace is {namespace}. Robots in MuJoCo arm themselves and use a real "
            "driver's topics, so give a namespace that starts with 'sim'."
        )


def _runnable(nodes: list[NodePlan]) -> list[NodePlan]:
    if find_spec("rclpy") is None:
        raise UserError(missing_module(ModuleNotFoundError(name="rclpy")))
    return nodes
