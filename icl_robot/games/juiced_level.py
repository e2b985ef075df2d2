"""A level of Juiced: a text map, the length of an episode and what the customers pay."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field, field_validator

from icl_robot.games.juiced_entities import ORDERS, SYMBOLS
from icl_robot.settings.base import Settings

MAX_LEVEL_SIDE = 20
_CABINETS = {"1": "AE", "2": "OF"}
Place = tuple[int, int]


class Pay(Settings):
    """For each serving of what was ordered. The other fruit and its juice pay nothing."""

    fruit: float = Field(1.0, ge=0, le=1e6)
    juice: float = Field(1.0, ge=0, le=1e6)


class Level(Settings):
    format_version: Literal[1] = 1
    map: str
    """One line a row and one symbol a cell."""
    moves: int = Field(10, ge=1, le=200)
    """For each agent in an episode."""
    pay: Pay = Pay()

    @field_validator("map", mode="before")
    @classmethod
    def _check_map(cls, text: Any) -> str:
        if not isinstance(text, str) or not text.strip():
            raise ValueError("there are no rows. Write `map: |` and the rows under it, indented.")
        rows = [line.strip() for line in text.split("\n") if line.strip()]
        _check_cells(rows)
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
        for row, column in _places(rows, button):
            near = sorted(
                (abs(at[0] - row) + abs(at[1] - column), at) for at in _places(rows, cabinets)
            )
            if not near:
                problem = f"this button has no {fruit} cabinet to work. Add one ({cabinets[0]})."
                raise _fault((row, column), problem)
            if len(near) > 1 and near[0][0] == near[1][0]:
                problem = f"two {fruit} cabinets are equally near this button. Move one of them."
                raise _fault((row, column), problem)
            wires[row, column] = near[0][1]
    return wires


def _check_cells(rows: list[str]) -> None:
    for row, line in enumerate(rows):
        for column, symbol in enumerate(line):
            if symbol == " ":
                problem = "a space is no cell. Floor is '.', and the rows go under `map: |`."
                raise _fault((row, column), problem)
            if symbol not in SYMBOLS + "HR":
                raise _fault((row, column), f"{symbol!r} is no cell. Use one of {SYMBOLS}HR.")
            if max(row, column) >= MAX_LEVEL_SIDE:
                problem = f"a map has at most {MAX_LEVEL_SIDE} rows and columns. Shrink it."
                raise _fault((row, column), problem)
    widths = [len(line) for line in rows]
    usual = max(widths, key=widths.count)
    for row, width in enumerate(widths):
        if width != usual:
            problem = f"this row has {width} cells and others have {usual}. Make them equal."
            raise _fault((row, min(width, usual)), problem)


def _check_cast(rows: list[str]) -> None:
    for symbol, name in (("H", "human"), ("R", "robot"), ("C", "customer")):
        places = list(_places(rows, symbol))
        if not places:
            raise ValueError(f"there is no {name}. Add one ({symbol}).")
        if len(places) > 1 and symbol != "C":
            raise _fault(places[1], f"this is a second {name} ({symbol}). Keep one.")


def _places(rows: list[str], symbols: str) -> Iterator[Place]:
    for row, line in enumerate(rows):
        yield from ((row, column) for column, symbol in enumerate(line) if symbol in symbols)


def _fault(place: Place, problem: str) -> ValueError:
    return ValueError(f"row {place[0]}, column {place[1]} (counted from 0): {problem}")
