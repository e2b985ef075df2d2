"""Who plays in a scenario."""

from dataclasses import dataclass
from functools import cache
from itertools import cycle, islice

from icl_robot.errors import UserError, suggest
from icl_robot.games.base import Game
from icl_robot.games.catalogue import make_game
from icl_robot.policy.file import Policy
from icl_robot.settings.base import changed
from icl_robot.settings.nodes import check_robots, default_name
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
    try:
        check_robots(tuple(names))
    except ValueError as error:
        raise UserError(f"{request.scenario}: {error}") from None
    return Cast(scenario.model_copy(update=timing), game, names, robots, policies)
