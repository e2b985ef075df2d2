"""A user's own game, named by import path in a config."""

import pkgutil
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from icl_robot.errors import UserError
from icl_robot.games.base import Game
from icl_robot.settings.base import Settings, UserPath, parse
from icl_robot.settings.choice import Choice

FOLDER_KEY = "import_from"


class _Place(Settings):
    import_from: UserPath
    """Where the module lies. By default that is beside the config."""


def import_game(choice: Choice, boards: int) -> Game:
    """A subclass of Game; or a PettingZoo parallel environment, or a module that makes one."""
    options, source = choice.options, f"game {choice.name}"
    place = parse(_Place, {FOLDER_KEY: options.pop(FOLDER_KEY, ".")}, source, choice.folder)
    importer = _Importer(place.import_from.resolve())
    found = importer.maker(choice.name, "parallel_env")
    game: Game
    if isinstance(found, type) and issubclass(found, Game):
        game = found(parse(found.Options, options, source, choice.folder), boards)
    else:
        from icl_robot.games.zoo.game import ZooGame, ZooOptions

        zoo = parse(ZooOptions, options, source)
        game = ZooGame(zoo, boards, found, importer.maker(zoo.outcome) if zoo.outcome else None)
    game.name = choice.name
    game.origin = {FOLDER_KEY: str(importer.folder)} if importer.used_folder else {}
    return game


class _Importer:
    """Imports what is installed, or else what lies in a folder."""

    def __init__(self, folder: Path):
        self.folder, self.used_folder = folder, False

    def maker(self, name: str, member: str = "") -> Any:
        """The function or class that `name` stands for, or else its `member`."""
        top = name.replace(":", ".").partition(".")[0]
        if beside := PathFinder.find_spec(top, [str(self.folder)]):
            self.used_folder = True
            if str(self.folder) not in sys.path:
                sys.path.append(str(self.folder))
        try:
            found = _resolve(name)
            found = getattr(found, member, found)
        except (ImportError, AttributeError, ValueError) as error:
            taken = getattr(sys.modules.get(top), "__spec__", None)
            if beside and beside.origin and taken and taken.origin != beside.origin:
                raise UserError(
                    f"Cannot import {name!r}: an installed module named {top} hides "
                    f"{beside.origin}. Rename yours."
                ) from None
            raise UserError(
                f"Cannot import {name!r}: {error}. Install it or put it in {self.folder}, and name "
                "it as package.module or module:name."
            ) from None
        if not callable(found):
            lacks = f", and has no {member} (agents that take turns cannot play)" if member else ""
            raise UserError(f"{name} is not a function or a class{lacks}. Name one as module:name.")
        return found


def _resolve(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except AttributeError:
        if ":" in name:
            raise
        # pkgutil hides why a submodule failed, such as a dependency that is missing.
        return import_module(name)
