"""Finds the network and the learning rule that a config names."""

import pkgutil
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from icl_robot.errors import UserError, suggest
from icl_robot.games.imported import FOLDER_KEY, Importer, folder_of
from icl_robot.settings.base import parse
from icl_robot.settings.choice import Choice
from icl_robot.training import own_network


class Found(NamedTuple):
    make: Callable[..., Any]
    """The network's class, or the rule's learner."""
    options: Any
    spelled: Choice
    """The choice with every option given, so that it outlives changes of defaults."""


def look_up(kind: str, choice: Choice) -> Found:
    """A `network` or a `rule`, with its options checked."""
    given, origin = choice.options, {}
    make: Callable[..., Any]
    if kind == "network" and choice.imported:
        importer = Importer(folder_of(choice))
        make = partial(own_network.Network, importer.maker(choice.name))
        schema, origin = own_network.Options, importer.origin
        given.pop(FOLDER_KEY, None)
    else:
        package = import_module(f"icl_robot.training.{kind}s")
        names = [module.name for module in pkgutil.iter_modules(package.__path__)]
        if choice.name not in names:
            own = " One of your own is named as module:name." * (kind == "network")
            hint = suggest(choice.name, names)
            raise UserError(f"There is no {kind} {choice.name!r}. {hint}{own}")
        module = import_module(f"{package.__name__}.{choice.name}")
        make, schema = module.Network if kind == "network" else module.Learner, module.Options
    options = parse(schema, given, f"{kind} {choice.name}", choice.folder)
    return Found(
        make, options, Choice(name=choice.name, **origin, **options.model_dump(mode="json"))
    )
