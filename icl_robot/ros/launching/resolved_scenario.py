"""Loads a scenario with its game and policies, and applies the command line's changes."""

from dataclasses import dataclass
from functools import cache
from itertools import cycle, islice

from icl_robot.errors import UserError, suggest
from icl_robot.games.base import Game
from icl_robot.games.catalogue import make_game
from icl_robot.policy.file import Policy
from icl_robot.runtime.sensor.policies import check_fits_base
from icl_robot.settings.nodes import check_robots, default_name
from icl_robot.settings.robots import Base
from icl_robot.settings.scenario import LaunchRequest, Robot, Scenario
from icl_robot.settings.shipped import find_config
from icl_robot.settings.yaml_file import load

MAX_ROBOTS = 1000


@dataclass
class ResolvedScenario:
    """A scenario with a request's changes made, and checked against its game and policies."""

    scenario: Scenario
    game: Game | None
    names: list[str]
    robots: list[Robot]
    policies: list[Policy | None]
    """None for a robot that follows `cmd_vel_in`, which only a scenario with no game has."""

    def index(self, name: str | None) -> int:
        if name not in self.names:
            wrong = f"The scenario has no robot {name!r}" if name else "Say which robot this is"
            raise UserError(f"{wrong}. {suggest(name or '', self.names)}")
        return self.names.index(name)

    def namespace_of(self, agent: int, namespace: str) -> str:
        """The namespace of a robot's nodes, below the floor's."""
        return f"{namespace.rstrip('/')}/{self.names[agent]}"

    def base(self, agent: int) -> Base:
        base = self.robots[agent].base or self.scenario.base
        assert base
        return base


def resolve(request: LaunchRequest) -> ResolvedScenario:
    scenario = load(Scenario, find_config(request.scenario))
    changes = request.model_dump(include={"episodes", "seed"}, exclude_none=True)
    scenario = scenario.model_copy(update=changes)
    game = _make_game(scenario, request)
    count = game.agents if game else request.robots or len(scenario.robots)
    if count > MAX_ROBOTS and not game:
        raise UserError(f"{count:,} robots are over the limit of {MAX_ROBOTS:,}. Use fewer.")
    for what, given in (("policies", request.policy), ("rates", request.rates)):
        if len(given) > count:
            raise UserError(f"{len(given)} {what} were given for {count} robots.")

    robots = list(islice(cycle(scenario.robots), count))
    own = [each.rate_hz if game or "rate_hz" in each.model_fields_set else 0.0 for each in robots]
    rates = [0.0] if request.fast else request.rates or own
    policies = _open_policies(robots, game, request)
    for agent, (policy, rate_hz) in enumerate(zip(policies, cycle(rates), strict=False)):
        changes = {"policy": str(policy.path) if policy else None, "rate_hz": rate_hz}
        robots[agent] = robots[agent].model_copy(update=changes)
    named = count if game else len(scenario.robots)
    names = [(at < named and each.name) or default_name(at) for at, each in enumerate(robots)]
    try:
        check_robots(tuple(names))
    except ValueError as error:
        raise UserError(f"{request.scenario}: {error}") from None
    if game:
        slowest_s = max((1 / robot.rate_hz for robot in robots if robot.rate_hz), default=0)
        timing = {"move_timeout_s": max(scenario.move_timeout_s, 3 * slowest_s)}
        if request.fast:
            timing |= {"pause_s": 0.0, "tick_hz": 0.0}
        scenario = scenario.model_copy(update={**timing, "game": game.choice})
    resolved = ResolvedScenario(scenario, game, names, robots, policies)
    for agent, policy in enumerate(policies):
        if policy and game:
            policy.check_fits(game, agent)
        elif policy:
            robot = f"{request.scenario}: {names[agent]}"
            _check_fits_base(policy, resolved.base(agent), robot, bool(scenario.work))
    return resolved


def _make_game(scenario: Scenario, request: LaunchRequest) -> Game | None:
    if (choice := scenario.game) is None:
        return None
    if request.robots is not None:
        choice = choice.model_copy(update={"robots": request.robots})
    game = make_game(choice)
    game.close()
    if game.sensors:
        raise UserError(
            f"{request.scenario}: the game {game.name} is for training. Its policies follow a "
            "robot's sensors, so remove `game` and give the robots' `base`."
        )
    if request.robots is None and len(scenario.robots) > game.agents:
        raise UserError(
            f"{request.scenario} lists {len(scenario.robots)} robots, but its game has "
            f"{game.agents} agents. Remove the others."
        )
    return game


def _open_policies(
    robots: list[Robot], game: Game | None, request: LaunchRequest
) -> list[Policy | None]:
    open_policy = cache(Policy.load)
    if len(request.policy) == 1 and game:
        new = open_policy(request.policy[0])
        fitting = [i for i, role in enumerate(game.roles) if role.layout == new.role.layout] or [0]
        files = [request.policy[0] if i in fitting else old.policy for i, old in enumerate(robots)]
    else:
        files = [*islice(cycle(request.policy), len(robots))] or [each.policy for each in robots]
    return [open_policy(file) if file else None for file in files]


def _check_fits_base(policy: Policy, base: Base, robot: str, works: bool) -> None:
    if not policy.metadata.sensors:
        game = policy.metadata.game.name
        raise UserError(
            f"{robot}: {policy.path} plays the game {game!r}, and reads no robot's sensors. Add "
            f"`game: {game}`, or give a policy that `icl-robot wrap` made from a description."
        )
    try:
        check_fits_base(policy, base, works)
    except UserError as error:
        raise UserError(f"{robot}: {error}") from None
