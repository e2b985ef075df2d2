"""Checks a scenario's map and work, and lists the nodes that stand beside a working fleet."""

from collections.abc import Sequence
from importlib.util import find_spec

from icl_robot.errors import UserError, missing_module
from icl_robot.ros.launching.node_plan import NodePlan, parameters
from icl_robot.ros.launching.resolved_scenario import ResolvedScenario
from icl_robot.runtime.sensor.navigator import load_planner, nearest_dropoffs
from icl_robot.settings.fleet import FleetMonitorSettings, Orders, OrderSystemSettings
from icl_robot.settings.robots import Base
from icl_robot.settings.scenario import LaunchRequest, Scenario
from icl_robot.settings.world import SimulatedRobot


def check_map(
    scenario: Scenario, source: str, bases: Sequence[Base], placed: Sequence[SimulatedRobot] = ()
) -> None:
    """Before anything starts: each size of robot can get to every place, and from its start."""
    if not scenario.map:
        return
    work = scenario.work
    try:
        for reach_m, base in {each.radius_m + each.clearance_m: each for each in bases}.items():
            grid, planner = load_planner(scenario.map, base)
            if not work:
                continue
            nearest_dropoffs(grid, planner, work, scenario.map.file)
            route = planner.route(list(work.places.values()), work.within_m)
            for robot in placed:
                x_m, y_m, _ = robot.start
                alike = robot.base.radius_m + robot.base.clearance_m == reach_m
                if alike and not route.waypoint(complex(x_m, y_m)):
                    raise UserError(
                        f"{robot.name}'s start at [{x_m:g}, {y_m:g}] is walled off from the "
                        "stations. Move it, under world: {starts: [[x, y, yaw in degrees]]}."
                    )
    except ModuleNotFoundError as error:
        raise UserError(missing_module(error)) from None
    except UserError as error:
        raise UserError(f"{source}: {error}") from None


def check_localised(scenario: Scenario, robot: str, base: Base, simulated: bool) -> None:
    """A real robot may also have a localiser that speaks only TF, such as slam_toolbox."""
    if scenario.map and base.pose == "odometry" and (simulated or find_spec("tf2_ros") is None):
        other = "" if simulated else " For another localiser, install tf2_ros."
        raise UserError(
            f"{robot} has only its odometry, which cannot place it on the map. Add `pose: amcl` or "
            f"`pose: mocap` under base.{other}"
        )


def fleet_nodes(
    resolved: ResolvedScenario, request: LaunchRequest, namespace: str
) -> list[NodePlan]:
    """The monitor, and any stand-in for the order system. No robot waits for either."""
    scenario, simulated = resolved.scenario, request.part == "simulation"
    if not (scenario.work and scenario.map):
        return []
    # A real site's day does not end with the scenario's count, which would stop only its pay.
    episodes = scenario.episodes if simulated else request.episodes or 0
    monitor = FleetMonitorSettings(
        robots=resolved.names,
        map=scenario.map,
        work=scenario.work,
        episodes=episodes,
        json_summary=request.json_summary,
    )
    values = parameters(monitor)
    nodes = [NodePlan("fleet_monitor_node", "monitor", namespace, values, ends_run=True)]
    if scenario.orders or simulated:
        given = dict(scenario.orders or Orders()) | {"stations": tuple(scenario.work.stations)}
        values = parameters(OrderSystemSettings(robots=resolved.names, seed=scenario.seed, **given))
        nodes.append(NodePlan("order_system_node", "order_system", namespace, values, respawn=True))
    return nodes
