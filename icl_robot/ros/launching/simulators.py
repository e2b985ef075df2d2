"""The nodes that stand in for a room and its robots' hardware: mock bases or MuJoCo."""

import math
from importlib.util import find_spec

from icl_robot.errors import UserError, missing_module
from icl_robot.games.grid import GridGame
from icl_robot.ros.launching.fleet import check_localised, check_map
from icl_robot.ros.launching.node_plan import NodePlan, parameters
from icl_robot.ros.launching.resolved_scenario import ResolvedScenario
from icl_robot.runtime.geometry import GridFrame
from icl_robot.settings.base import parse
from icl_robot.settings.robots import WatchdogSettings
from icl_robot.settings.scenario import LaunchRequest
from icl_robot.settings.world import (
    MockBaseSettings,
    PhysicsSettings,
    SimulatedRobot,
    SupervisorSettings,
    World,
)
from icl_robot.simulation.arranging import check_places, choose_starts, with_grid_walls
from icl_robot.simulation.model import check_can_be_built
from icl_robot.simulation.obstacles import Obstacles


def scene(
    resolved: ResolvedScenario, request: LaunchRequest, watchdogs: list[WatchdogSettings]
) -> PhysicsSettings:
    """The world with its walls built and its robots placed, checked."""
    scenario, source, room = resolved.scenario, request.scenario, resolved.scenario.room
    world = scenario.world or World()
    world = world.model_copy(update={"lidar": request.lidar or world.lidar})
    if scenario.map and not (world.map or world.size_m):
        world = world.model_copy(update={"map": scenario.map})
    in_physics = request.physics or request.drivers_only
    walled = scenario.world or request.lidar or in_physics
    if room and isinstance(resolved.game, GridGame) and walled:
        world = with_grid_walls(world, room, resolved.game.walls.reshape(-1, resolved.game.columns))
    try:
        obstacles = Obstacles(world)
    except ModuleNotFoundError as error:
        raise UserError(missing_module(error)) from None
    starts = list(world.starts[: len(watchdogs)])
    for name, watchdog in zip(resolved.names, watchdogs, strict=True):
        if in_physics:
            check_localised(scenario, f"{source}: {name}", watchdog.base, simulated=True)
        if room and watchdog.start is None:
            raise UserError(f"{source}: {name} has no start. Add start: {{cell: [0, 0]}}.")
        if room and watchdog.start:
            point, heading_rad = GridFrame(room, watchdog.rehearsal).pose(watchdog.start)
            starts.append((point.real, point.imag, math.degrees(heading_rad)))
    radius_m = max(watchdog.base.radius_m for watchdog in watchdogs)
    near = complex(*next(iter(scenario.work.dropoffs.values()))) if scenario.work else 0j
    starts = choose_starts(world, obstacles, starts, len(watchdogs), radius_m, source, near)
    robots = [
        SimulatedRobot(name=name, base=watchdog.base, start=start)
        for name, watchdog, start in zip(resolved.names, watchdogs, starts, strict=True)
    ]
    check_places(world, obstacles, robots, source)
    check_map(scenario, source, [watchdog.base for watchdog in watchdogs], robots)
    frame = room.frame if room else scenario.map.frame if scenario.map else "map"
    return PhysicsSettings(robots=robots, world=world, frame=frame, seed=scenario.seed)


def mock_base_nodes(settings: PhysicsSettings, namespace: str, on_grid: bool) -> list[NodePlan]:
    """With no cells to keep them apart, robots must see each other, so they share a process."""
    if len(settings.robots) > 1 and not on_grid:
        shared = parameters(MockBaseSettings(robots=settings.robots, world=settings.world))
        return [NodePlan("mock_base_node", "mock_base", namespace, shared, ends_run=True)]
    nodes = []
    for seed, robot in enumerate(settings.robots):
        mock = MockBaseSettings(base=robot.base, seed=seed, world=settings.world, start=robot.start)
        robot_ns = f"{namespace}/{robot.name}"
        nodes.append(
            NodePlan("mock_base_node", "mock_base", robot_ns, parameters(mock), ends_run=True)
        )
    return nodes


def physics_node(settings: PhysicsSettings, namespace: str) -> NodePlan:
    if find_spec("mujoco") is None:
        raise UserError(missing_module(ModuleNotFoundError(name="mujoco")))
    for robot in settings.robots:
        check_can_be_built(robot.name, robot.base)
    return NodePlan("physics_node", "physics", namespace, parameters(settings), ends_run=True)


def supervisor_node(
    resolved: ResolvedScenario, request: LaunchRequest, settings: PhysicsSettings, namespace: str
) -> NodePlan:
    """With no game and no work, the supervisor replaces the monitor and takes its name."""
    scenario, grid = resolved.scenario, resolved.game is not None
    if request.episodes and not any(resolved.policies):
        raise UserError(
            f"No robot of {request.scenario} has a policy, so no episode would end. Give one "
            "with --policy FILE, or leave out --episodes and drive by cmd_vel_in."
        )
    monitored = grid or scenario.work is not None
    counts = monitored or settings.world.goals_m or "episodes" in scenario.model_fields_set
    given = dict(settings) | {
        "physics": request.physics,
        "grid": grid,
        "work": scenario.work is not None,
        "episodes": scenario.episodes if counts and any(resolved.policies) else 0,
        "awaited": [] if monitored else _awaited(resolved, settings.world),
        "recorded": request.record is not None,
        "json_summary": request.json_summary and not monitored,
    }
    values = parameters(parse(SupervisorSettings, given, request.scenario))
    name = "supervisor" if monitored else "monitor"
    return NodePlan("supervisor_node", name, namespace, values, ends_run=True)


def _awaited(resolved: ResolvedScenario, world: World) -> list[str]:
    """The topics that the user must publish, or else a robot would never move."""
    topics = []
    for name, robot, policy in zip(resolved.names, resolved.robots, resolved.policies, strict=True):
        if not policy or (policy.description.needs_goal and not world.goals_m):
            topic = robot.goal_topic if policy else "cmd_vel_in"
            topics.append(topic if topic.startswith("/") else f"{name}/{topic}")
    return topics
