"""Makes a warehouse's layout from a MovingAI map or a Nav2 map, and a list of docks."""

import cmath
import math

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from icl_robot.errors import UserError
from icl_robot.games.warehouse.layout import MAX_DOCKS, MAX_SIDE, Layout, distances
from icl_robot.sensing.occupancy_map import FREE, read_map, read_moving_ai
from icl_robot.settings.base import Settings, UserPath, parse
from icl_robot.settings.text_map import Place
from icl_robot.settings.world import Point


class SiteMap(Settings):
    file: UserPath
    """A MovingAI `.map`, or the YAML file of a Nav2 map."""
    docks: tuple[tuple[int, int], ...] = Field((), max_length=MAX_DOCKS)
    """[row, column] of each, from [0, 0] at the top left."""
    docks_m: tuple[Point, ...] = Field((), max_length=MAX_DOCKS)
    """On a Nav2 map, instead: [x, y] of each."""
    cell_m: float | None = Field(None, ge=0.01, le=100)
    """This and the next two lay the grid on a Nav2 map, as a scenario's `room` does."""
    origin_m: Point | None = None
    """The centre of the top left cell. By default the grid starts in the image's corner."""
    heading_deg: float = 0.0

    @property
    def is_nav2(self) -> bool:
        return self.file.suffix.lower() != ".map"

    @model_validator(mode="after")
    def _check_keys_fit(self) -> "SiteMap":
        metric = self.model_fields_set & {"docks_m", "cell_m", "origin_m", "heading_deg"}
        if metric and not self.is_nav2:
            raise ValueError(f"{min(metric)} is for a Nav2 map, and a .map has only cells.")
        if self.is_nav2 and self.cell_m is None:
            raise ValueError("cell_m is missing, and a Nav2 map needs it. Add it.")
        if bool(self.docks) == bool(self.docks_m):
            raise ValueError(
                "give either docks: [[row, column]], or on a Nav2 map docks_m: [[x, y]]."
            )
        return self


def layout_of(site: SiteMap) -> Layout:
    """Floor that no dock can be reached from, such as the inside of a rack, becomes shelves."""
    free, docks = (
        _from_nav2(site) if site.is_nav2 else (read_moving_ai(site.file, MAX_SIDE), site.docks)
    )
    names = [f"{site.file}: the dock at {list(given)}" for given in site.docks or site.docks_m]
    for name, (row, column) in zip(names, docks, strict=True):
        if not (0 <= row < free.shape[0] and 0 <= column < free.shape[1]):
            raise UserError(f"{name} is off the grid of {free.shape[0]} by {free.shape[1]} cells.")
        if not free[row, column]:
            raise UserError(f"{name} is on a cell that is not wholly free. Move it.")
        if docks.count((row, column)) > 1:
            raise UserError(f"{name} shares its cell with another. Move one.")
    reached = distances(["".join(row) for row in np.where(free, ".", "#")], docks[0])
    for name, dock in zip(names, docks, strict=True):
        if dock not in reached:
            raise UserError(f"{name} cannot be reached from the first dock. Move one of them.")
    symbols = np.full(free.shape, "#")
    for places, symbol in ((reached, "."), (docks, "D")):
        symbols[tuple(zip(*places, strict=True))] = symbol
    return parse(Layout, {"map": "\n".join(map("".join, symbols))}, site.file)


def _from_nav2(site: SiteMap) -> tuple[NDArray[np.bool_], tuple[Place, ...]]:
    """A cell is free if it lies wholly on the map, and every pixel in it is free."""
    assert site.cell_m
    grid, step = read_map(site.file), cmath.rect(site.cell_m, math.radians(site.heading_deg))
    if site.cell_m < 2 * grid.resolution_m:
        raise UserError(f"cell_m is under two pixels of {site.file}. Use larger cells.")
    height, width = grid.cells.shape
    half = step * (1 - 1j) / 2
    corner = complex(*site.origin_m) - half if site.origin_m else grid.point(height, 0)
    # A rim of unknown pixels marks the cells that the map's edge cuts.
    blocked = np.pad(grid.cells != FREE, 1, constant_values=True)
    pixel = cmath.rect(grid.resolution_m, grid.yaw_rad)
    offsets = np.arange(-0.5, width + 1) + 1j * np.arange(-0.5, height + 1)[:, None]
    places = (grid.origin + offsets * pixel - corner) / step
    rows, columns = np.floor(-places.imag).astype(int), np.floor(places.real).astype(int)
    on_grid = (rows >= 0) & (columns >= 0)
    clear = on_grid & ~blocked
    shape = rows[clear].max(initial=0) + 1, columns[clear].max(initial=0) + 1
    if max(shape) > MAX_SIDE:
        raise UserError(
            f"{site.file} takes {shape[0]} by {shape[1]} cells of {site.cell_m:g} m, and the limit "
            f"is {MAX_SIDE} a side. Use larger cells, or crop the map."
        )
    free, taken = (
        np.zeros(shape, bool),
        on_grid & blocked & (rows < shape[0]) & (columns < shape[1]),
    )
    free[rows[clear], columns[clear]] = True
    free[rows[taken], columns[taken]] = False
    docks = ((complex(*point) - corner) / step for point in site.docks_m)
    return free, site.docks or tuple((math.floor(-at.imag), math.floor(at.real)) for at in docks)
