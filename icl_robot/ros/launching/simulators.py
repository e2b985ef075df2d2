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
from icl_robot.settings.scenario import Request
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
    players: ResolvedScenario, request: Request, bodies: list[WatchdogSettings]
) -> PhysicsSettings:
    """The world with its walls built and its robots placed, checked."""
    scenario, source, room = players.scenario, request.scenario, players.scenario.room
    world = scenario.world or World()
    world = world.model_copy(update={"lidar": request.lidar or world.lidar})
    if scenario.map and not (world.map or world.size_m):
        world = world.model_copy(update={"map": scenario.map})
    in_physics = request.physics or request.drivers_only
    walled = scenario.world or request.lidar or in_physics
    if room and isinstance(players.game, GridGame) and walled:
        world = with_grid_walls(world, room, players.game.walls.reshape(-1, players.game.columns))
    try:
        obstacles = Obstacles(world)
    except ModuleNotFoundError as error:
        raise UserError(missing_module(error)) from None
    starts = list(world.starts[: len(bodies)])
    for name, body in zip(players.names, bodies, strict=True):
        if in_physics:
            check_localised(scenario, f"{source}: {name}", body.base, simulated=True)
        if room and body.start is None:
            raise UserError(f"{source}: {name} has no start. Add start: {{cell: [0, 0]}}.")
        if room and body.start:
            point, heading_rad = GridFrame(room, body.rehearsal).pose(body.start)
            starts.append((point.real, point.imag, math.degrees(heading_rad)))
    radius_m = max(body.base.radius_m for body in bodies)
    near = complex(*next(iter(scenario.work.dropoffs.values()))) if scenario.work else 0j
    starts = choose_starts(world, obstacles, starts, len(bodies), radius_m, source, near)
    robots = [
        SimulatedRobot(name=name, base=body.base, start=start)
        for name, body, start in zip(players.names, bodies, starts, strict=True)
    ]
    check_places(world, obstacles, robots, source)
    check_map(scenario, source, [body.base for body in bodies], robots)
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
        home = f"{namespace}/{robot.name}"
        nodes.append(NodePlan("mock_base_node", "mock_base", home, parameters(mock), ends_run=True))
    return nodes


def physics_node(settings: PhysicsSettings, namespace: str) -> NodePlan:
    if find_spec("mujoco") is None:
        raise UserError(missing_module(ModuleNotFoundError(name="mujoco")))
    for robot in settings.robots:
        check_can_be_built(robot.name, robot.base)
    return NodePlan("physics_node", "physics", namespace, parameters(settings), ends_run=True)


def supervisor_node(
    players: ResolvedScenario, request: Request, settings: PhysicsSettings, namespace: str
) -> NodePlan:
    """With no game and no work it takes the monitor's place, and its name."""
    scenario, grid = players.scenario, players.game is not None
    if request.episodes and not any(players.policies):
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
        "episodes": scenario.episodes if counts and any(players.policies) else 0,
        "awaited": [] if monitored else _awaited(players, settings.world),
        "recorded": request.record is not None,
        "json_summary": request.json_summary and not monitored,
    }
    values = parameters(parse(SupervisorSettings, given, request.scenario))
    name = "supervisor" if monitored else "monitor"
    return NodePlan("supervisor_node", name, namespace, values, ends_run=True)


def _awaited(players: ResolvedScenario, world: World) -> list[str]:
    """The topics without which a robot would only stand there."""
    topics = []
    for name, robot, policy in zip(players.names, players.robots, players.policies, strict=True):
        if not policy or (policy.description.needs_goal and not world.goals_m):
            topic = robot.goal_topic if policy else "cmd_vel_in"
            topics.append(topic if topic.startswith("/") else f"{name}/{topic}")
    return topics
