"""Ties what was learned to the map that it was learned on."""

import hashlib
import json
import reprlib
from typing import Any

from icl_robot.errors import UserError
from icl_robot.games.base import Game
from icl_robot.settings.choice import Choice


def site_of(game: Game) -> str:
    """A digest of the game's map. A robot's estimates hold for one site."""
    options = game.choice.options
    chosen = [game.name, *(_canonical(options[name]) for name in game.map_options)]
    return hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()[:16]


def check_map(policy: object, trained_on: Choice, game: Game) -> None:
    """Refuse a policy that learned another map by heart, although its observation would fit."""
    then, now = trained_on.options, game.choice.options
    for name in () if game.reads_any_map else game.map_options:
        if name in then and (found := _difference(name, then[name], now[name])):
            raise UserError(
                f"{policy} was trained on another map: {found}. Use the game settings that it was "
                "trained with (`icl-robot inspect` shows them), or train a policy for these."
            )


def _canonical(value: Any) -> Any:
    """A list of cells is the same in any order."""
    if isinstance(value, list) and all(isinstance(each, list) for each in value):
        return [json.loads(each) for each in sorted(set(map(json.dumps, value)))]
    return value


def _difference(name: str, then: Any, now: Any) -> str:
    if _canonical(then) == _canonical(now):
        return ""
    if isinstance(then, dict) and isinstance(now, dict):
        found = (_difference(f"{name}.{key}", then[key], now[key]) for key in then if key in now)
        return next(filter(None, found), "")
    if isinstance(then, str) and isinstance(now, str):
        for row, (old, new) in enumerate(zip(then.split("\n"), now.split("\n"), strict=False)):
            if old != new:
                return f"row {row} of {name} was {old!r}, and here it is {new!r}"
    return f"{name} was {reprlib.repr(then)}, and here it is {reprlib.repr(now)}"
