"""Finds the network and the learning rule that a config names."""

import pkgutil
from importlib import import_module
from typing import Any

from icl_robot.errors import UserError, suggest
from icl_robot.settings.base import parse
from icl_robot.settings.choice import Choice


def look_up(kind: str, choice: Choice) -> tuple[Any, Any]:
    """The module for a `network` or a `rule`, and its checked options."""
    package = import_module(f"icl_robot.training.{kind}s")
    names = [module.name for module in pkgutil.iter_modules(package.__path__)]
    if choice.name not in names:
        raise UserError(f"There is no {kind} {choice.name!r}. {suggest(choice.name, names)}")
    module = import_module(f"{package.__name__}.{choice.name}")
    return module, parse(module.Options, choice.options, f"{kind} {choice.name}", choice.folder)
