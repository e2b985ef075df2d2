"""Who plays in a scenario, and the nodes that every kind of run has."""

from dataclasses import dataclass
from functools import cache
from itertools import cycle, islice

from icl_robot.errors import UserError, suggest
from icl_robot.games.base import Game
from icl_robot.games.catalogue import make_game
from icl_robot.policy.file import Policy
from icl_robot.ros.launching.node_plan import NodePlan, parameters
from icl_robot.settings.base import changed, parse
from icl_robot.settings.nodes import (
    AgentSettings,
    FloorRules,
    FloorSettings,
    MonitorSettings,
    default_name,
)
from icl_robot.settings.robots import RobotFloorSettings
from icl_robot.settings.scenario import Request, Robot, Scenario
from icl_robot.settings.shipped import find_config
from icl_robot.settings.yaml_file import load


@dataclass
class Cast:
    """A scenario with a request's changes made, and checked against its game and policies."""

    scenario: Scenario
    game: Game
    names: list[str]
    robots: list[Robot]
    policies: list[Policy]

    def index(self, name: str | None) -> int:
        if name not in self.names:
            wrong = f"The scenario has no robot {name!r}" if name else "Say which robot this is"
            raise UserError(f"{wrong}. {suggest(name or '', self.names)}")
        return self.names.index(name)

    def home(self, agent: int, namespace: str) -> str:
        """The namespace of a robot's nodes, below the floor's."""
        return f"{namespace.rstrip('/')}/{self.names[agent]}"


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
        changes = {"policy": str(policy.path), "rate_hz": rate_hz}
        robots[agent] = robots[agent].model_copy(update=changes)

    slowest_s = max((1 / robot.rate_hz for robot in robots if robot.rate_hz), default=0)
    timing = {"move_timeout_s": max(scenario.move_timeout_s, 3 * slowest_s), "game": game.choice}
    if request.fast:
        timing |= {"pause_s": 0.0, "tick_hz": 0.0}
    names = [robot.name or default_name(agent) for agent, robot in enumerate(robots)]
    parse(FloorSettings, {"game": game.choice, "robots": names}, request.scenario)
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
    home = players.home(agent, namespace)
    return NodePlan("agent_node", "agent", home, parameters(settings), respawn=True)


def floor_node(
    players: Cast, request: Request, namespace: str, people: list[str], followers: list[NodePlan]
) -> NodePlan:
    rules = {name: getattr(players.scenario, name) for name in FloorRules.model_fields}
    given = rules | {"robots": players.names, "scenario": request.scenario, "people": people}
    given["followers"] = [follower.name for follower in followers]
    executable = "floor_node"
    kind: type[FloorSettings] = FloorSettings
    if room := players.scenario.room:
        executable, kind = "robot_floor_node", RobotFloorSettings
        given |= {"room": room, "rehearsal": request.part == "simulation"}
    settings = parse(kind, given, request.scenario)
    return NodePlan(executable, "floor", namespace, parameters(settings), ends_run=True)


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
    from icl_robot.ros.launching.recorder_plan import recorder_node

    outputs = {
        name: list(policy.card.extras)
        for name, policy in zip(players.names, players.policies, strict=True)
        if name in names
    }
    scenario = str(find_config(request.scenario))
    return [recorder_node(request.record, namespace, names, outputs, scenario, follow)]
