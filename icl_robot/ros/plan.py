"""Turns a scenario into the list of nodes that it needs. Nothing here imports rclpy.

`icl-robot sim` starts the list as processes. The launch files run this module for the list as JSON,
because `ros2` may be in another Python than the one that has onnxruntime.
"""

import json
import sys
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib.util import find_spec
from itertools import cycle, islice
from typing import Any

from icl_robot.errors import UserError, missing_module
from icl_robot.games.base import Game
from icl_robot.games.catalogue import make_game
from icl_robot.policy.file import Policy
from icl_robot.ros.claims import claim_floor
from icl_robot.settings.base import Settings, as_parameters, changed, parse
from icl_robot.settings.nodes import AgentSettings, FloorRules, FloorSettings, MonitorSettings
from icl_robot.settings.scenario import Request, Robot, Scenario
from icl_robot.settings.shipped import find_config, find_policy
from icl_robot.settings.yaml_file import load

MAX_PROCESSES = 30
"""Localhost discovery fails silently past 32 processes; two are left for `ros2` commands."""


@dataclass
class NodePlan:
    executable: str
    name: str
    namespace: str
    parameters: dict[str, Any]
    """Booleans, numbers and strings. Anything nested is JSON in a string."""
    respawn: bool = False
    """Start it again if it is killed."""
    ends_run: bool = False
    """When it exits, all the others are stopped."""
    remappings: dict[str, str] = field(default_factory=dict)


def parameters(settings: Settings) -> dict[str, Any]:
    """The settings that were given, as ROS parameters."""
    values = as_parameters(settings)
    return {name: values[name] for name in values if name in settings.model_fields_set}


@dataclass
class Cast:
    """A scenario with a request's changes made, and checked against its game and policies."""

    scenario: Scenario
    game: Game
    names: list[str]
    robots: list[Robot]
    policies: list[Policy]


def cast(request: Request) -> Cast:
    scenario = load(Scenario, find_config(request.scenario))
    scenario = changed(scenario, episodes=request.episodes, seed=request.seed)
    choice = scenario.game
    if request.robots is not None:
        choice = choice.model_copy(update={"robots": request.robots})
    game = make_game(choice)
    game.close()
    if request.robots is None and len(scenario.robots) > game.agents:
        raise UserError(
            f"{request.scenario} lists {len(scenario.robots)} robots, but its game has "
            f"{game.agents} agents. Remove the others."
        )
    for what, given in (("policies", request.policy), ("rates", request.rates)):
        if len(given) > game.agents:
            raise UserError(f"{len(given)} {what} were given for {game.agents} robots.")

    robots = list(islice(cycle(scenario.robots), game.agents))
    rates = [0.0] if request.fast else request.rates or [robot.rate_hz for robot in robots]
    open_policy = cache(Policy.load)
    policies = [open_policy(robot.policy) for robot in robots]
    if len(request.policy) == 1:
        new = open_policy(request.policy[0])
        fitting = [i for i, role in enumerate(game.roles) if role.layout == new.role.layout] or [0]
        policies = [new if agent in fitting else old for agent, old in enumerate(policies)]
    elif request.policy:
        policies = [open_policy(name) for name in islice(cycle(request.policy), game.agents)]
    for agent, (policy, rate_hz) in enumerate(zip(policies, cycle(rates), strict=False)):
        policy.check_fits(game, agent)
        changes = {"policy": str(find_policy(policy.path)), "rate_hz": rate_hz}
        robots[agent] = robots[agent].model_copy(update=changes)

    slowest_s = max((1 / robot.rate_hz for robot in robots if robot.rate_hz), default=0)
    timing = {"move_timeout_s": max(scenario.move_timeout_s, 3 * slowest_s), "game": game.choice}
    if request.fast:
        timing |= {"pause_s": 0.0, "tick_hz": 0.0}
    names = [robot.name or f"robot_{agent}" for agent, robot in enumerate(robots)]
    return Cast(scenario.model_copy(update=timing), game, names, robots, policies)


def agent_node(players: Cast, agent: int, namespace: str, remember: bool) -> NodePlan:
    robot = players.robots[agent]
    settings = AgentSettings(
        policy=robot.policy,
        rate_hz=robot.rate_hz,
        providers=robot.providers,
        robot=agent,
        seed=players.scenario.seed,
        remember=remember,
    )
    home = f"{namespace.rstrip('/')}/{players.names[agent]}"
    return NodePlan("agent_node", "agent", home, parameters(settings), respawn=True)


def floor_settings(players: Cast, request: Request, **more: Any) -> FloorSettings:
    rules = {name: getattr(players.scenario, name) for name in FloorRules.model_fields}
    given = rules | {"robots": players.names, "scenario": request.scenario} | more
    return parse(FloorSettings, given, request.scenario)


def monitor_node(players: Cast, request: Request, namespace: str) -> NodePlan:
    outputs = zip(players.names, (policy.card.extras for policy in players.policies), strict=True)
    settings = MonitorSettings(
        game=players.scenario.game,
        robots=players.names,
        outputs={name: extras for name, extras in outputs if extras},
        keyboard=players.names[0] if request.keyboard else None,
        live=request.keyboard or not request.fast,
        json_summary=request.json_summary,
    )
    return NodePlan("monitor_node", "monitor", namespace, parameters(settings), ends_run=True)


def recorder_nodes(
    players: Cast, request: Request, namespace: str, names: list[str], follow: bool
) -> list[NodePlan]:
    """A recorder of the named robots, if the request asks for one."""
    if request.record is None:
        return []
    from icl_robot.ros.recorder_plan import recorder_node

    outputs = {
        name: list(policy.card.extras)
        for name, policy in zip(players.names, players.policies, strict=True)
        if name in names
    }
    scenario = str(find_config(request.scenario))
    return [recorder_node(request.record, namespace, names, outputs, scenario, follow)]


def simulation(request: Request) -> list[NodePlan]:
    """The floor comes first."""
    namespace = "/" + request.namespace.strip("/")
    if not all(part.isascii() and part.isidentifier() for part in namespace[1:].split("/")):
        raise UserError(
            f"The namespace is {request.namespace!r}. A simulation needs one of its own, such as "
            "'sim', made of letters, digits and underscores."
        )
    players = cast(request)
    people = players.names[:1] if request.keyboard else []
    nodes = [
        agent_node(players, agent, namespace, remember=False)
        for agent, name in enumerate(players.names)
        if name not in people
    ]
    followers = [monitor_node(players, request, namespace)]
    followers += recorder_nodes(players, request, namespace, players.names, follow=True)
    floor = floor_settings(players, request, people=people, followers=[f.name for f in followers])
    nodes = [
        NodePlan("floor_node", "floor", namespace, parameters(floor), ends_run=True),
        *nodes,
        *followers,
    ]
    if len(nodes) > MAX_PROCESSES:
        raise UserError(
            f"{len(players.names)} robots take {len(nodes)} processes, but ROS discovery on one "
            f"machine silently loses those past 32, so the limit is {MAX_PROCESSES}. Use fewer."
        )
    for node in nodes:
        node.remappings["/diagnostics"] = f"{namespace}/diagnostics"
    if find_spec("rclpy") is None:
        raise UserError(missing_module(ModuleNotFoundError(name="rclpy")))
    return nodes


def main() -> None:
    """Launch arguments as JSON in, nodes as JSON out."""
    try:
        request = parse(Request, json.loads(sys.argv[1]), "the launch arguments")
        nodes = simulation(request)
        for node in nodes:
            if node.name == "floor":
                claim_floor(node.namespace).close()
    except UserError as error:
        sys.exit(str(error))
    print(json.dumps([asdict(node) for node in nodes]))


if __name__ == "__main__":
    main()
