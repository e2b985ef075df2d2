"""The nodes that move a robot: its watchdog, and beside it a drive or a backstop."""

from importlib.util import find_spec

from icl_robot.errors import UserError
from icl_robot.ros.launching.node_plan import NodePlan, absolute, parameters
from icl_robot.ros.launching.resolved_scenario import ResolvedScenario
from icl_robot.runtime.grid.robot_floor import free_cells
from icl_robot.settings.base import parse
from icl_robot.settings.robots import DriveSettings, MotionSettings, Start, WatchdogSettings
from icl_robot.settings.scenario import LaunchRequest

INPUTS = ("cmd_vel_in", "cmd_vel_teleop")
"""The watchdog's Twist inputs."""


def watchdog_settings(resolved: ResolvedScenario, request: LaunchRequest) -> list[WatchdogSettings]:
    """The settings of each robot's watchdog, checked against the game and against each other."""
    scenario, source, room = resolved.scenario, request.scenario, resolved.scenario.room
    rehearsal = request.part == "simulation" and not request.drivers_only
    if not scenario.has_bases:
        raise UserError(
            f"{source} has no `room`, so its robots have no bases. Add `room` and `base` as in "
            "config/turtlebot3.yaml."
        )
    if not rehearsal and (request.fast or request.keyboard):
        raise UserError("`fast` and `keyboard` are for whole simulations. Leave them out.")
    found = []
    for agent, start in enumerate(_starts(resolved, source, rehearsal)):
        base = resolved.base(agent)
        if rehearsal and request.physics:
            base = base.simulated()
        elif rehearsal:
            base = (base.quickened(room) if request.fast and room else base).mocked()
        given: dict[str, object] = {
            "room": room,
            "base": base,
            "start": start,
            "rehearsal": rehearsal,
        }
        given |= {"physics": rehearsal and request.physics, "fleet": len(resolved.robots) > 1}
        given |= {} if resolved.policies[agent] else {"source": "cmd_vel_in"}
        given = {key: value for key, value in given.items() if value is not None}
        found.append(parse(WatchdogSettings, given, f"{source}: {resolved.names[agent]}"))
    if not rehearsal:
        _check_topics(resolved, request)
    return found


def watchdog_nodes(watchdog: WatchdogSettings, robot_ns: str) -> list[NodePlan]:
    """Something always stops the base if the watchdog dies. A sensor agent does that itself."""
    nodes = [NodePlan("watchdog_node", "watchdog", robot_ns, parameters(watchdog), respawn=True)]
    shared = {name: getattr(watchdog, name) for name in MotionSettings.model_fields}
    if watchdog.room:
        drive = parameters(DriveSettings(room=watchdog.room, **shared))
        nodes.append(NodePlan("drive_node", "drive", robot_ns, drive, respawn=True))
    elif watchdog.source == "cmd_vel_in":
        backstop = parameters(MotionSettings(**shared))
        nodes.append(NodePlan("backstop_node", "backstop", robot_ns, backstop, respawn=True))
    return nodes


def check_mount_can_be_found(watchdog: WatchdogSettings, robot: str) -> None:
    """Call it on the robot's own computer, where tf2_ros must be installed."""
    if watchdog.base.lidar and watchdog.base.scan_pose is None and find_spec("tf2_ros") is None:
        raise UserError(
            f"{robot}: where its lidar sits is unknown, since base has no scan_pose and tf2_ros is "
            "not installed. Add scan_pose: [x, y, yaw in degrees] under base, which is "
            "[-0.032, 0, 0] on a TurtleBot3 Burger. If it has no lidar, add `lidar: false`."
        )


def _starts(resolved: ResolvedScenario, source: str, rehearsal: bool) -> list[Start | None]:
    starts = [robot.start for robot in resolved.robots]
    if resolved.game is None:
        return starts
    free, taken = free_cells(resolved.game), [start.cell for start in starts if start]
    for cell in taken:
        if cell not in free or taken.count(cell) > 1:
            raise UserError(
                f"{source}: the start cell {list(cell)} is off the grid, a wall, or given twice. "
                "Give each robot a free cell of its own, as [row, column] from [0, 0]."
            )
    spare = sorted(free - set(taken))
    return [
        start or Start(cell=spare.pop(len(spare) // 2)) if rehearsal else start for start in starts
    ]


def _check_topics(resolved: ResolvedScenario, request: LaunchRequest) -> None:
    """No robot may read or drive another, nor feed its own watchdog."""
    namespace, source = absolute(request.namespace), request.scenario
    namespaces = [resolved.namespace_of(agent, namespace) for agent in range(len(resolved.names))]
    users: dict[str, tuple[str, str]] = {}
    for agent, (name, robot_ns) in enumerate(zip(resolved.names, namespaces, strict=True)):
        base = resolved.base(agent)
        topics = {"cmd_vel_topic": base.cmd_vel_topic, **{each: each for each in INPUTS}}
        keys = ["mocap_topic" if base.pose == "mocap" else "odom_topic"]
        keys += ["amcl_topic"] * (base.pose == "amcl") + ["scan_topic"] * base.lidar
        topics |= {key: getattr(base, key) for key in keys}
        if resolved.policies[agent] and not resolved.game:
            topics["goal_topic"] = resolved.robots[agent].goal_topic
        for key, given in topics.items():
            topic = given if given.startswith("/") else f"{robot_ns}/{given}"
            other, its_key = users.setdefault(topic, (name, key))
            if other != name:
                raise UserError(
                    f"{source}: several robots use the topic {topic}: it is {other}'s {its_key} "
                    f"and {name}'s {key}. Give each its own. A topic with no leading slash is in "
                    "the robot's own namespace."
                )
            if its_key != key:
                raise UserError(
                    f"{source}: {topic} is both the {its_key} and the {key} of {name}. Give its "
                    f"{its_key} another topic."
                )
            for other, other_ns in zip(resolved.names, namespaces, strict=True):
                if other != name and topic.startswith(f"{other_ns}/"):
                    raise UserError(
                        f"{source}: {name}'s {key} is {topic}, which belongs to {other}. Give it "
                        "one of its own. A topic with no leading slash is in its own namespace."
                    )
