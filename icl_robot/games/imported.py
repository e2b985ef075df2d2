"""A user's own game, named by import path in a config."""

import pkgutil
import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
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


def can_import(choice: Choice) -> bool:
    """Whether a bare name is a Gymnasium id, or a module that is installed or in its folder."""
    name = choice.name
    if not name.isidentifier():
        return "-" in name
    return bool(PathFinder.find_spec(name, [str(folder_of(choice))]) or find_spec(name))


def folder_of(choice: Choice) -> Path:
    """Where the module that a choice names may lie."""
    place = {FOLDER_KEY: choice.options.get(FOLDER_KEY, ".")}
    return parse(_Place, place, choice.name, choice.folder).import_from.resolve()


def import_game(choice: Choice, boards: int) -> Game:
    """A subclass of Game; a PettingZoo parallel environment, or its module; or a Gymnasium id."""
    options, source, name = choice.options, f"game {choice.name}", choice.name
    options.pop(FOLDER_KEY, None)
    importer = Importer(folder_of(choice))
    if "-" in name:  # which no import path has
        from icl_robot.games.zoo.gym import GymEnv, full_id

        importer.search_for(name)
        name = full_id(name)
        found: Any = partial(GymEnv, name)
    else:
        found = importer.maker(name, "parallel_env")
        # In a policy file or a bag, only a name with a dot or a colon is known for an import path.
        name = name if choice.imported else f"{name}:parallel_env"
    game: Game
    if isinstance(found, type) and issubclass(found, Game):
        game = found(parse(found.Options, options, source, choice.folder), boards)
    else:
        from icl_robot.games.zoo.game import ZooGame, ZooOptions

        zoo = parse(ZooOptions, options, source)
        game = ZooGame(zoo, boards, found, importer.maker(zoo.outcome) if zoo.outcome else None)
    game.name = name
    game.origin = importer.origin
    return game


class Importer:
    """Imports what is installed, or else what lies in a folder."""

    def __init__(self, folder: Path):
        self.folder, self.used_folder = folder, False

    @property
    def origin(self) -> dict[str, str]:
        """The option that lets another process import the same."""
        return {FOLDER_KEY: str(self.folder)} if self.used_folder else {}

    def search_for(self, name: str) -> tuple[str, ModuleSpec | None]:
        """The top module of an import path. If it lies in the folder, make it importable."""
        top = name.replace(":", ".").partition(".")[0]
        if beside := PathFinder.find_spec(top, [str(self.folder)]):
            self.used_folder = True
            if str(self.folder) not in sys.path:
                sys.path.append(str(self.folder))
        return top, beside

    def maker(self, name: str, member: str = "") -> Any:
        """The function or class that `name` stands for, or else its `member`."""
        top, beside = self.search_for(name)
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
