"""A level of Juiced: a text map, the length of an episode and what the customers pay."""

from typing import Any

from pydantic import Field, field_validator

from icl_robot.games.juiced.entities import ORDERS, SYMBOLS
from icl_robot.settings.base import Settings, VersionOne
from icl_robot.settings.text_map import Place, checked_rows, fault, places

MAX_LEVEL_SIDE = 20
_CABINETS = {"1": "AE", "2": "OF"}


class Pay(Settings):
    """For each serving of what was ordered. The other fruit and its juice pay nothing."""

    fruit: float = Field(1.0, ge=0, le=1e6)
    juice: float = Field(1.0, ge=0, le=1e6)


class Level(Settings):
    format_version: VersionOne = 1
    map: str
    """One line a row and one symbol a cell."""
    moves: int = Field(10, ge=1, le=200)
    """For each agent in an episode."""
    pay: Pay = Pay()

    @field_validator("map", mode="before")
    @classmethod
    def _check_map(cls, text: Any) -> str:
        rows = checked_rows(text, SYMBOLS + "HR", MAX_LEVEL_SIDE)
        _check_cast(rows)
        wiring(rows)
        return "\n".join(rows)

    @property
    def rows(self) -> list[str]:
        return self.map.split("\n")


def wiring(rows: list[str]) -> dict[Place, Place]:
    """The cabinet that each button works: the nearest of its kind."""
    wires = {}
    for (button, cabinets), fruit in zip(_CABINETS.items(), ORDERS, strict=True):
        for row, column in places(rows, button):
            near = sorted(
                (abs(at[0] - row) + abs(at[1] - column), at) for at in places(rows, cabinets)
            )
            if not near:
                problem = f"this button has no {fruit} cabinet to work. Add one ({cabinets[0]})."
                raise fault((row, column), problem)
            if len(near) > 1 and near[0][0] == near[1][0]:
                problem = f"two {fruit} cabinets are equally near this button. Move one of them."
                raise fault((row, column), problem)
            wires[row, column] = near[0][1]
    return wires


def _check_cast(rows: list[str]) -> None:
    for symbol, name in (("H", "human"), ("R", "robot"), ("C", "customer")):
        found = list(places(rows, symbol))
        if not found:
            raise ValueError(f"there is no {name}. Add one ({symbol}).")
        if len(found) > 1 and symbol != "C":
            raise fault(found[1], f"this is a second {name} ({symbol}). Keep one.")
