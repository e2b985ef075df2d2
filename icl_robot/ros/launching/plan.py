"""Turns a scenario into the list of nodes that it needs. Nothing here imports rclpy.

`icl-robot` starts the list as processes, and the launch files get it through `for_launch`.
"""

from importlib.util import find_spec

from icl_robot.errors import UserError, missing_module
from icl_robot.ros.launching.fleet import check_localised, check_map, fleet_nodes
from icl_robot.ros.launching.motion_nodes import (
    check_mount_can_be_found,
    watchdog_nodes,
    watchdog_settings,
)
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
from icl_robot.settings.scenario import LaunchRequest
from icl_robot.settings.world import Placement

MAX_PROCESSES = 30
"""Localhost discovery fails silently past 32 processes; two are left for `ros2` commands."""


def simulation(request: LaunchRequest) -> list[NodePlan]:
    """Any floor comes first. Robots with bases get mock ones, or MuJoCo."""
    if request.drivers_only:
        return drivers(request)
    namespace = absolute("sim" if request.namespace is None else request.namespace)
    if namespace == "/":
        raise UserError("The namespace is empty. A simulation needs one of its own, such as 'sim'.")
    resolved = resolve(request)
    _check_options(resolved, request, namespace)
    people, nodes = resolved.names[:1] if request.keyboard else [], []
    has_bases = resolved.scenario.has_bases or request.physics or request.lidar
    watchdogs = watchdog_settings(resolved, request) if has_bases else []
    for agent, name in enumerate(resolved.names):
        if resolved.game and name not in people:
            nodes.append(agent_node(resolved, agent, namespace, remember=False))
    if watchdogs:
        world = scene(resolved, request, watchdogs)
        for agent, (watchdog, placed) in enumerate(zip(watchdogs, world.robots, strict=True)):
            start = None if request.physics else placed.start
            nodes += _robot_nodes(resolved, request, agent, namespace, watchdog, start)
        if request.physics:
            nodes.append(physics_node(world, namespace))
        else:
            nodes += mock_base_nodes(world, namespace, on_grid=bool(resolved.game))
        if request.physics or request.lidar or resolved.scenario.world or not resolved.game:
            nodes.append(supervisor_node(resolved, request, world, namespace))
    nodes += fleet_nodes(resolved, request, namespace)
    followers = recorder_nodes(resolved, request, namespace, resolved.names, bool(resolved.game))
    if resolved.game:
        followers.insert(0, monitor_node(resolved, request, namespace))
        nodes.insert(0, floor_node(resolved, request, namespace, people, followers))
    nodes += followers
    if len(nodes) > MAX_PROCESSES:
        raise UserError(
            f"{len(resolved.names)} robots take {len(nodes)} processes, but ROS discovery on one "
            f"machine silently loses those past 32, so the limit is {MAX_PROCESSES}. Use fewer."
        )
    for node in nodes:
        node.remappings["/diagnostics"] = f"{namespace}/diagnostics"
    return _runnable(nodes)


def drivers(request: LaunchRequest) -> list[NodePlan]:
    """MuJoCo alone, where real robots' drivers would be."""
    unused = ("episodes", "policy", "rates", "record", "json_summary")
    if given := [key for key in unused if getattr(request, key)]:
        option = given[0].removesuffix("_summary")
        raise UserError(f"With drivers only, nothing here would use `{option}`. Leave it out.")
    namespace, resolved = absolute(request.namespace), resolve(request)
    node = physics_node(scene(resolved, request, watchdog_settings(resolved, request)), namespace)
    if len(resolved.names) == 1:
        robot_ns = resolved.namespace_of(0, namespace)
        node.remappings = {f"{robot_ns}/{topic}": f"/{topic}" for topic in ("tf", "tf_static")}
    return _runnable([node])


def floor(request: LaunchRequest) -> list[NodePlan]:
    """What runs on the workstation when the robots are real. The floor comes first."""
    namespace, resolved = absolute(request.namespace), resolve(request)
    if not (resolved.game or resolved.scenario.work):
        raise UserError(
            f"{request.scenario} has no game, so it needs no floor. Run `icl-robot robot` on each "
            "robot, and then `icl-robot arm`."
        )
    check_map(
        resolved.scenario, request.scenario, [x.base for x in watchdog_settings(resolved, request)]
    )
    recorders = recorder_nodes(resolved, request, namespace, resolved.names, follow=False)
    if not resolved.game:
        return _runnable(fleet_nodes(resolved, request, namespace) + recorders)
    monitor = monitor_node(resolved, request, namespace)
    return _runnable([floor_node(resolved, request, namespace, [], [monitor]), monitor, *recorders])


def robot(request: LaunchRequest) -> list[NodePlan]:
    """What runs on one real robot."""
    namespace, resolved = absolute(request.namespace), resolve(request)
    watchdogs, agent = watchdog_settings(resolved, request), resolved.index(request.robot)
    name = resolved.names[agent]
    nodes = _runnable(_robot_nodes(resolved, request, agent, namespace, watchdogs[agent]))
    check_map(resolved.scenario, request.scenario, [base := watchdogs[agent].base])
    if resolved.policies[agent]:
        check_localised(resolved.scenario, f"{request.scenario}: {name}", base, simulated=False)
    check_mount_can_be_found(watchdogs[agent], f"{request.scenario}: {name}")
    if resolved.game:
        nodes.append(agent_node(resolved, agent, namespace, remember=True))
    return nodes + recorder_nodes(resolved, request, namespace, [name], follow=False)


def plan(request: LaunchRequest) -> list[NodePlan]:
    return {"simulation": simulation, "floor": floor, "robot": robot}[request.part](request)


def _robot_nodes(
    resolved: ResolvedScenario,
    request: LaunchRequest,
    agent: int,
    namespace: str,
    watchdog: WatchdogSettings,
    mock_start: Placement | None = None,
) -> list[NodePlan]:
    """One robot's nodes, except a game's agent."""
    nodes = watchdog_nodes(watchdog, resolved.namespace_of(agent, namespace))
    if resolved.policies[agent] and not resolved.game:
        nodes.append(sensor_agent_node(resolved, request, agent, namespace, watchdog, mock_start))
    return nodes


def _check_options(resolved: ResolvedScenario, request: LaunchRequest, namespace: str) -> None:
    if request.keyboard and not resolved.game:
        raise UserError("`keyboard` plays a game, and there is none. Publish to cmd_vel_teleop.")
    if request.fast and (request.physics or not resolved.game):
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
