"""A user's own game, named by import path in a config."""

import pkgutil
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from icl_robot.errors import UserError
from icl_robot.games.base import Game
from icl_robot.settings.base import parse
from icl_robot.settings.choice import Choice

FOLDER_KEY = "import_from"
"""The option that says where the module lies. By default that is beside the config."""


def import_game(choice: Choice, boards: int) -> Game:
    """A subclass of Game; or a PettingZoo parallel environment, or a module that makes one."""
    options = choice.options
    folder = (choice.folder or Path.cwd()) / Path(options.pop(FOLDER_KEY, ".")).expanduser()
    origin = {}

    def resolve(name: str) -> Any:
        if PathFinder.find_spec(name.replace(":", ".").partition(".")[0], [str(folder)]):
            origin[FOLDER_KEY] = str(folder.resolve())
            if origin[FOLDER_KEY] not in sys.path:
                sys.path.append(origin[FOLDER_KEY])
        try:
            return pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise UserError(
                f"Cannot import {name!r}: {error}. Install it or put it in {folder}, and name it "
                "as package.module or module:name."
            ) from None

    found, source = resolve(choice.name), f"game {choice.name}"
    game: Game
    if isinstance(found, type) and issubclass(found, Game):
        game = found(parse(found.Options, options, source, choice.folder), boards)
    else:
        from icl_robot.games.zoo.game import ZooGame, ZooOptions

        zoo = parse(ZooOptions, options, source)
        make = getattr(found, "parallel_env", found)
        game = ZooGame(zoo, boards, make, resolve(zoo.outcome) if zoo.outcome else None)
    game.name, game.origin = choice.name, origin
    return game
