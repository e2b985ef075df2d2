"""The nodes that move a robot: its watchdog, its drive, and in a rehearsal a mock base."""

from collections import Counter

from icl_robot.errors import UserError
from icl_robot.ros.launching.cast import Cast
from icl_robot.ros.launching.node_plan import NodePlan, parameters
from icl_robot.runtime.robots.floor import free_cells
from icl_robot.settings.base import parse
from icl_robot.settings.robots import DriveSettings, Start, WatchdogSettings
from icl_robot.settings.scenario import Request
from icl_robot.settings.world import MockBaseSettings


def bodies(players: Cast, request: Request) -> list[WatchdogSettings]:
    """One for each robot, checked against the game and against each other."""
    scenario, source, rehearsal = players.scenario, request.scenario, request.part == "simulation"
    if scenario.room is None:
        raise UserError(
            f"{source} has no `room`, so it is only a simulation. Add `room` and `base` as in "
            "config/turtlebot3.yaml."
        )
    if not rehearsal and (request.fast or request.keyboard):
        raise UserError("`fast` and `keyboard` are for simulations. Leave them out.")
    free = free_cells(players.game)
    taken = [robot.start.cell for robot in players.robots if robot.start]
    for cell in taken:
        if cell not in free or taken.count(cell) > 1:
            raise UserError(
                f"{source}: the start cell {list(cell)} is off the grid, a wall, or given twice. "
                "Give each robot a free cell of its own, as [row, column] from [0, 0]."
            )
    spare, found = sorted(free - set(taken)), []
    for name, robot in zip(players.names, players.robots, strict=True):
        base, start = robot.base or scenario.base, robot.start
        assert base
        if rehearsal:
            base = (base.quickened(scenario.room) if request.fast else base).mocked()
            start = start or Start(cell=spare.pop(len(spare) // 2))
        given = {"room": scenario.room, "base": base, "start": start, "rehearsal": rehearsal}
        found.append(parse(WatchdogSettings, given, f"{source}: {name}"))
    uses = Counter(topic for body in found for topic in body.base.topics if topic.startswith("/"))
    if shared := [topic for topic, count in uses.items() if count > 1]:
        raise UserError(
            f"{source}: several robots use the topic {shared[0]}. Drop the leading slash, which "
            "puts it in each robot's namespace, or give each robot its own under its `base`."
        )
    return found


def body_nodes(body: WatchdogSettings, home: str, agent: int) -> list[NodePlan]:
    drive = DriveSettings(room=body.room, base=body.base, rehearsal=body.rehearsal)
    nodes = [
        NodePlan("watchdog_node", "watchdog", home, parameters(body), respawn=True),
        NodePlan("drive_node", "drive", home, parameters(drive), respawn=True),
    ]
    if body.rehearsal:
        mock = parameters(MockBaseSettings(base=body.base, seed=agent))
        nodes.append(NodePlan("mock_base_node", "mock_base", home, mock, ends_run=True))
    return nodes
