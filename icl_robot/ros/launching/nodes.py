"""The nodes that every kind of run has, each with its parameters."""

from pathlib import Path

from icl_robot.errors import UserError, missing_module
from icl_robot.ros.launching.node_plan import NodePlan, parameters
from icl_robot.ros.launching.resolved_scenario import ResolvedScenario
from icl_robot.settings.base import parse
from icl_robot.settings.nodes import AgentSettings, FloorRules, FloorSettings, MonitorSettings
from icl_robot.settings.recorder import RecorderSettings
from icl_robot.settings.robots import Base, MotionSettings, RobotFloorSettings, WatchdogSettings
from icl_robot.settings.scenario import LaunchRequest
from icl_robot.settings.sensor_agent import SensorAgentSettings
from icl_robot.settings.shipped import find_config
from icl_robot.settings.world import Placement

_USUAL_TOPICS = {
    field.default for key, field in Base.model_fields.items() if key.endswith("_topic")
}


def agent_node(resolved: ResolvedScenario, agent: int, namespace: str, remember: bool) -> NodePlan:
    robot = resolved.robots[agent]
    settings = AgentSettings(
        policy=robot.policy,
        rate_hz=robot.rate_hz,
        providers=robot.providers,
        robot=agent,
        seed=resolved.scenario.seed,
        remember=remember,
    )
    robot_ns = resolved.namespace_of(agent, namespace)
    return NodePlan("agent_node", "agent", robot_ns, parameters(settings), respawn=True)


def sensor_agent_node(
    resolved: ResolvedScenario,
    request: LaunchRequest,
    agent: int,
    namespace: str,
    watchdog: WatchdogSettings,
    mock_start: Placement | None,
) -> NodePlan:
    robot, world = resolved.robots[agent], resolved.scenario.world
    shared = {name: getattr(watchdog, name) for name in MotionSettings.model_fields}
    if resolved.scenario.map:
        shared |= {
            "map": resolved.scenario.map,
            "lookahead_m": robot.lookahead_m,
            "work": resolved.scenario.work,
            "mock_start": mock_start,
            "await_recorder": watchdog.rehearsal and request.record is not None,
        }
    settings = SensorAgentSettings(
        policy=robot.policy,
        rate_hz=robot.rate_hz,
        providers=robot.providers,
        robot=agent,
        seed=resolved.scenario.seed,
        remember=not watchdog.rehearsal,
        # A simulation's own goals stay in its namespace, where they can reach no real robot.
        goal_topic="goal_pose"
        if watchdog.rehearsal and world and world.goals_m
        else robot.goal_topic,
        progress_timeout_s=robot.progress_timeout_s,
        **shared,
    )
    robot_ns = resolved.namespace_of(agent, namespace)
    return NodePlan("sensor_agent_node", "agent", robot_ns, parameters(settings), respawn=True)


def floor_node(
    resolved: ResolvedScenario,
    request: LaunchRequest,
    namespace: str,
    people: list[str],
    followers: list[NodePlan],
) -> NodePlan:
    rules = {name: getattr(resolved.scenario, name) for name in FloorRules.model_fields}
    given = rules | {"robots": resolved.names, "scenario": request.scenario, "people": people}
    given["followers"] = [follower.name for follower in followers]
    executable = "floor_node"
    kind: type[FloorSettings] = FloorSettings
    if room := resolved.scenario.room:
        executable, kind = "robot_floor_node", RobotFloorSettings
        given |= {"room": room, "rehearsal": request.part == "simulation"}
    settings = parse(kind, given, request.scenario)
    return NodePlan(executable, "floor", namespace, parameters(settings), ends_run=True)


def monitor_node(resolved: ResolvedScenario, request: LaunchRequest, namespace: str) -> NodePlan:
    policies = zip(resolved.names, resolved.policies, strict=True)
    outputs = {
        name: each.metadata.extras for name, each in policies if each and each.metadata.extras
    }
    settings = MonitorSettings(
        game=resolved.scenario.game,
        robots=resolved.names,
        outputs=outputs,
        keyboard=resolved.names[0] if request.keyboard else None,
        live=request.keyboard or not request.fast,
        json_summary=request.json_summary,
    )
    return NodePlan("monitor_node", "monitor", namespace, parameters(settings), ends_run=True)


def recorder_nodes(
    resolved: ResolvedScenario,
    request: LaunchRequest,
    namespace: str,
    names: list[str],
    follow: bool,
) -> list[NodePlan]:
    """A recorder of the named robots, if the request asks for one."""
    if request.record is None:
        return []
    outputs = {
        name: list(policy.metadata.extras)
        for name, policy in zip(resolved.names, resolved.policies, strict=True)
        if name in names and policy
    }
    scenario = str(find_config(request.scenario))
    topics = list(resolved.scenario.record_topics)
    if request.part != "simulation":  # the recorder knows a base's topics by their usual names
        for base in (resolved.base(resolved.index(name)) for name in names):
            given = (*base.topics[:-1], *[base.scan_topic] * base.lidar)
            topics += [topic for topic in given if topic not in _USUAL_TOPICS]
    unique = tuple(dict.fromkeys(topics))
    limit = resolved.scenario.record_max_mb, resolved.scenario.record_drop_oldest
    return [
        recorder_node(request.record, namespace, names, outputs, scenario, follow, unique, *limit)
    ]


def recorder_node(
    out: Path,
    namespace: str,
    robots: list[str],
    outputs: dict[str, list[str]],
    scenario: str,
    follow: bool,
    topics: tuple[str, ...] = (),
    max_mb: float | None = None,
    drop_oldest: bool = False,
) -> NodePlan:
    """A recorder is never respawned, since it would refuse to overwrite its own bag."""
    try:
        from icl_robot.recording.bag.writer import check_unused
    except ModuleNotFoundError as error:
        raise UserError(missing_module(error)) from None
    given = {"out": out, "robots": robots, "outputs": outputs, "scenario": scenario}
    limit = {"max_mb": max_mb, "drop_oldest": drop_oldest}
    settings = parse(
        RecorderSettings, given | limit | {"follow": follow, "topics": topics}, scenario
    )
    check_unused(settings.out)
    return NodePlan("recorder_node", "recorder", namespace, parameters(settings))
