"""A warehouse's map: shelves, docks, and the way from every cell to each dock."""

from collections import deque
from typing import Any

from pydantic import field_validator

from icl_robot.games.grid import DIRECTIONS
from icl_robot.settings.base import Settings, VersionOne
from icl_robot.settings.text_map import Place, checked_rows, fault, places

MAX_DOCKS, MAX_SIDE = 20, 256


class Layout(Settings):
    format_version: VersionOne = 1
    map: str
    """`.` is floor, `#` a shelf and `D` a dock. Docks are numbered from 0 in reading order."""

    @field_validator("map", mode="before")
    @classmethod
    def _check_map(cls, text: Any) -> str:
        rows = checked_rows(text, ".#D", MAX_SIDE)
        docks = list(places(rows, "D"))
        if not docks:
            raise ValueError("there is no dock. Add one (D).")
        if len(docks) > MAX_DOCKS:
            raise fault(docks[MAX_DOCKS], f"a map has at most {MAX_DOCKS} docks. Remove this one.")
        for dock in docks:
            reached = distances(rows, dock)
            for place in places(rows, ".D"):
                if place not in reached:
                    problem = f"from here to the dock at {dock} every way is over shelves or docks."
                    raise fault(place, f"{problem} Open an aisle.")
        return "\n".join(rows)

    @property
    def rows(self) -> list[str]:
        return self.map.split("\n")


def distances(rows: list[str], dock: Place) -> dict[Place, int]:
    """Moves to a dock. No route leads over another dock, where a robot may come to park."""
    found, frontier = {dock: 0}, deque([dock])
    while frontier:
        row, column = here = frontier.popleft()
        for down, right in DIRECTIONS.values():
            there = row + down, column + right
            inside = 0 <= there[0] < len(rows) and 0 <= there[1] < len(rows[0])
            if inside and there not in found and (symbol := rows[there[0]][there[1]]) != "#":
                found[there] = found[here] + 1
                if symbol == ".":
                    frontier.append(there)
    return found
