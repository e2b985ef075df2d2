"""Finds games and scripted baselines by name."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from icl_robot.errors import UserError, missing_module, suggest
from icl_robot.games.base import Game
from icl_robot.games.players import Player, RandomPlayer
from icl_robot.settings.base import parse
from icl_robot.settings.choice import Choice

if TYPE_CHECKING:
    from icl_robot.games.zoo.env import GameEnv

_BUILT_IN = {
    "coin": "icl_robot.games.coin.game:CoinGame",
    "juiced": "icl_robot.games.juiced.game:JuicedGame",
    "navigation": "icl_robot.games.navigation.game:NavigationGame",
    "warehouse": "icl_robot.games.warehouse.game:WarehouseGame",
}
DEFAULT_GAME = "coin"
"""Played where only baselines are named, and no policy or config tells the game."""


class Baseline(NamedTuple):
    make: Callable[[], Player]
    role: str | None = None
    """The name of the role that it can play, or None for any."""


def baselines() -> dict[str, Baseline]:
    """The scripted players that `evaluate` knows by name."""
    from icl_robot.games.coin.baselines import OwnColour
    from icl_robot.games.juiced.people import PEOPLE

    return {
        "random": Baseline(RandomPlayer),
        "own_colour": Baseline(OwnColour, "gatherer"),
        **{name: Baseline(make, "human") for name, make in PEOPLE.items()},
    }


def make_game(choice: Choice, boards: int = 1) -> Game:
    """The game that a user's config names. An import path runs the code that it names."""
    if choice.name not in _BUILT_IN:
        from icl_robot.games.imported import can_import, import_game

        if choice.imported or can_import(choice):
            return import_game(choice, boards)
    return make_built_in_game(choice, boards)


def make_built_in_game(choice: Choice, boards: int = 1) -> Game:
    """The game that a policy file or a bag names. Those never cause code to be imported."""
    if choice.imported:
        raise UserError(
            f"The game {choice.name!r} is code from outside icl_robot, which only a config that "
            "you name may import. Pass that config with --config."
        )
    if choice.name not in _BUILT_IN:
        raise UserError(
            f"There is no game {choice.name!r}. {suggest(choice.name, _BUILT_IN)} "
            "A game of your own is a module that is installed or lies beside the config."
        )
    kind: type[Game] = resolve_name(_BUILT_IN[choice.name])
    return kind(parse(kind.Options, choice.options, f"game {choice.name}", choice.folder), boards)


def parallel_env(name: str, render_mode: str | None = None, **options: Any) -> "GameEnv":
    """A built-in game such as `coin` as a PettingZoo environment, with the options of a config."""
    try:
        from icl_robot.games.zoo.env import GameEnv

        return GameEnv(make_game(Choice(name=name, **options)), render_mode)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(missing_module(error), name=error.name) from None
