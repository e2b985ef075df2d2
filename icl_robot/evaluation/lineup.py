"""Who plays which agent, in which game."""

from collections.abc import Sequence
from contextlib import closing
from functools import cache
from itertools import cycle, islice

from icl_robot.errors import UserError
from icl_robot.evaluation.play import PolicyPlayer
from icl_robot.games.base import Game, HasCeiling
from icl_robot.games.catalogue import DEFAULT_GAME, baselines, make_built_in_game, make_game
from icl_robot.games.players import Player
from icl_robot.policy.file import Policy
from icl_robot.settings.choice import Choice

CEILING = "ceiling"
"""The name of a game's upper bound on the reward. It stands for all agents at once."""


class Lineup:
    """`names` are policy files or baselines: one for every agent, or a list to repeat.

    The game is `config`'s, or else that of the first policy in `among` or `names`, or else the
    default. Lineups that are to be compared share their `among`.
    """

    def __init__(
        self, names: Sequence[str], config: Choice | None = None, among: Sequence[str] = ()
    ):
        load, self._baselines = cache(Policy.load), baselines()
        files = [name for name in (*among, *names) if name not in (*self._baselines, CEILING)]
        self._policies = {name: load(name) for name in files if name in names}
        stored = load(files[0]).game if files else Choice(name=DEFAULT_GAME)
        self._choice, self._make = (config, make_game) if config else (stored, make_built_in_game)
        with closing(self.game(1)) as game:
            self.names, self.has_goals = list(names), any(role.goals for role in game.roles)
            self.untestable: tuple[str, ...] = ()
            """The conditions that need an idle action, if some role has none."""
            if any(role.idle_action is None for role in game.roles):
                self.untestable = ("speed_ratio", "loss") if game.joint else ("loss",)
            if CEILING in names:
                if not isinstance(game, HasCeiling):
                    raise UserError(f"The game {game.name} has no ceiling. Name a policy.")
                if len(names) > 1:
                    raise UserError("The ceiling is a bound for all agents at once. Name it alone.")
                return
            if len(names) > game.agents:
                raise UserError(f"{len(names)} players were named for {game.agents} agents.")
            self.names = self._ordered(list(islice(cycle(names), game.agents)), game)

    def game(self, boards: int) -> Game:
        return self._make(self._choice, boards)

    def players(self) -> list[Player]:
        return [
            PolicyPlayer(self._policies[name])
            if name in self._policies
            else self._baselines[name].make()
            for name in self.names
        ]

    def _role(self, name: str) -> str | None:
        if name in self._policies:
            return self._policies[name].role.name
        return self._baselines[name].role

    def _ordered(self, names: list[str], game: Game) -> list[str]:
        """In the order given, unless the players' roles fit only the other way round."""
        roles = [role.name for role in game.roles]

        def fits(order: list[str]) -> bool:
            return all(self._role(n) in (None, role) for n, role in zip(order, roles, strict=True))

        if not fits(names) and fits(names[::-1]):
            names = names[::-1]
        for agent, (name, role) in enumerate(zip(names, roles, strict=True)):
            if self._role(name) not in (None, role) and self._role(name) in roles:
                raise UserError(
                    f"{name} plays the {self._role(name)}, but agent {agent} is the {role}. "
                    f"Name a player for each of: {', '.join(roles)}."
                )
            if name in self._policies:
                self._policies[name].check_fits(game, agent)
            elif self._role(name) not in (None, role):
                raise UserError(f"{name} plays a {self._role(name)}, and {game.name} has none.")
        return names
