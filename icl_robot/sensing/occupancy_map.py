"""Reads a Nav2 map, a YAML file and its image, as `map_server` does, or a MovingAI map."""

import base64
import cmath
import io
import math
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, model_validator

from icl_robot.errors import UserError
from icl_robot.settings.base import Settings, UserPath
from icl_robot.settings.files import read_bytes
from icl_robot.settings.text_map import checked_rows
from icl_robot.settings.yaml_file import load

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
MAX_CELLS = 25_000_000
MAX_IMAGE_BYTES = 4 * MAX_CELLS + 1000
SKETCH_SIDE = 320
MAX_MOVING_AI_SIDE = 2048
_PASSABLE, _IMPASSABLE = ".GS", "@OTW"
"""MovingAI's symbols (Sturtevant 2012)."""
Mode = Literal["trinary", "scale", "raw"]


class MapFile(Settings):
    image: UserPath
    resolution: float = Field(ge=0.001, le=10)
    origin: tuple[float, float, float]
    negate: bool
    occupied_thresh: float = Field(ge=0, le=1)
    free_thresh: float = Field(ge=0, le=1)
    mode: Annotated[Mode, BeforeValidator(lambda mode: str(mode).lower())] = "trinary"

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        """`map_server` ignores keys that it does not know, and other tools add some."""
        if not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if key in cls.model_fields}


class OccupancyMap(NamedTuple):
    cells: NDArray[np.int8]
    """(rows, columns), as in `nav_msgs/OccupancyGrid`: row 0 is the lowest y."""
    resolution_m: float
    origin: complex
    """The outer corner of cell (0, 0), as x + iy."""
    yaw_rad: float

    @property
    def passable(self) -> NDArray[np.bool_]:
        """(rows, columns): the cells that are neither occupied nor unknown."""
        passable: NDArray[np.bool_] = (self.cells != OCCUPIED) & (self.cells != UNKNOWN)
        return passable

    def point(self, row: float, column: float) -> complex:
        """In the map's frame. Whole numbers are corners, so a cell's centre is at + 0.5."""
        return self.origin + complex(column, row) * cmath.rect(self.resolution_m, self.yaw_rad)

    def at(self, point: complex) -> int:
        """The value of the cell under a point, and UNKNOWN off the map."""
        place = (point - self.origin) / cmath.rect(self.resolution_m, self.yaw_rad)
        row, column = math.floor(place.imag), math.floor(place.real)
        rows, columns = self.cells.shape
        return (
            int(self.cells[row, column]) if 0 <= row < rows and 0 <= column < columns else UNKNOWN
        )


class MapSketch(Settings):
    """A map's walls, small enough for a message. Its cells lie along the axes of its frame."""

    origin_m: tuple[float, float]
    cell_m: float = Field(gt=0)
    rows: int = Field(ge=1, le=2 * SKETCH_SIDE)
    columns: int = Field(ge=1, le=2 * SKETCH_SIDE)
    bits: str = Field(pattern=r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?$")
    """Base64 of a bit for each cell, row by row from the lowest y. 1 is a wall or unknown."""

    @classmethod
    def of(cls, grid: OccupancyMap) -> "MapSketch":
        """Of the part that has free cells, with a rim."""
        walls = np.pad(grid.cells != FREE, 1, constant_values=True)
        rows, columns = (np.flatnonzero(~walls.all(axis=axis)) for axis in (1, 0))
        walls = walls[rows[0] - 1 : rows[-1] + 2, columns[0] - 1 : columns[-1] + 2]
        stride = math.ceil(max(walls.shape) / SKETCH_SIDE)
        for axis in (0, 1):
            walls = np.logical_or.reduceat(walls, range(0, walls.shape[axis], stride), axis)
        first, cell_m = grid.point(rows[0] - 2, columns[0] - 2), stride * grid.resolution_m
        # Turned onto the frame's axes, by the nearest cell.
        (height, width), turn = walls.shape, cmath.rect(1, grid.yaw_rad)
        corners = np.array([0, width, 1j * height, width + 1j * height]) * turn
        low = complex(corners.real.min(), corners.imag.min())
        x, y = (np.arange(0.5, np.ptp(part(corners))) for part in (np.real, np.imag))
        places = (low + x + 1j * y[:, None]) / turn
        row, column = places.imag.clip(0, height - 1), places.real.clip(0, width - 1)
        bits = base64.b64encode(np.packbits(walls[row.astype(int), column.astype(int)]).tobytes())
        origin = first + low * cell_m
        place = {"origin_m": (origin.real, origin.imag), "cell_m": cell_m}
        return cls(rows=len(y), columns=len(x), bits=bits.decode(), **place)

    def walls(self) -> NDArray[np.bool_]:
        """(rows, columns)"""
        packed = np.frombuffer(base64.b64decode(self.bits), np.uint8)
        bits = np.unpackbits(np.append(packed, np.uint8(0)), count=self.rows * self.columns)
        return bits.reshape(self.rows, self.columns) > 0

    @property
    def extent_m(self) -> tuple[float, float, float, float]:
        """Left, right, bottom and top."""
        x_m, y_m = self.origin_m
        return x_m, x_m + self.columns * self.cell_m, y_m, y_m + self.rows * self.cell_m


def read_map(path: Path, cell_m: float = 1.0) -> OccupancyMap:
    """A MovingAI `.map` states no scale. Its cells are `cell_m` wide, from [0, 0] at its bottom
    left corner.
    """
    if path.suffix.lower() == ".map":
        cells = np.where(read_moving_ai(path), FREE, OCCUPIED)
        return OccupancyMap(cells[::-1].astype(np.int8), cell_m, 0j, 0.0)
    file = load(MapFile, path)
    shades, white, alpha = _read_image(file.image, path)
    if alpha is not None and file.mode == "trinary":  # there alpha counts as a fourth colour
        shades, white = shades + alpha, white + 255
    cells = _values(file, np.arange(white + 1) / white)[shades[::-1]]
    if alpha is not None and file.mode == "scale":
        cells[alpha[::-1] < 255] = UNKNOWN
    x_m, y_m, yaw_rad = file.origin
    return OccupancyMap(cells, file.resolution, complex(x_m, y_m), yaw_rad)


def read_moving_ai(path: Path, max_side: int = MAX_MOVING_AI_SIDE) -> NDArray[np.bool_]:
    """(rows, columns) from the top left: whether each cell is passable."""
    text = read_bytes(path, 10_000_000).decode("utf-8-sig", "replace")
    lines = [line.strip() for line in text.splitlines()]
    if "map" not in lines:
        raise UserError(f"{path} is no MovingAI map: it has no line that says `map`.")
    header = dict(words for line in lines[: lines.index("map")] if len(words := line.split()) == 2)
    try:
        cells = "\n".join(lines[lines.index("map") + 1 :])
        rows = checked_rows(cells, _PASSABLE + _IMPASSABLE, max_side)
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None
    for key, found in (("height", len(rows)), ("width", len(rows[0]))):
        if header.get(key) != str(found):
            raise UserError(
                f"{path} has a {key} of {found}, but its header says {header.get(key)}. "
                "Copy the whole file again."
            )
    return np.isin([list(row) for row in rows], list(_PASSABLE))


def _values(file: MapFile, brightness: NDArray[Any]) -> NDArray[np.int8]:
    """The cell for each brightness from 0 to 1."""
    if file.mode == "raw":
        cells = np.rint(255 * brightness)
        cells[cells > OCCUPIED] = UNKNOWN
    else:
        occupancy = brightness if file.negate else 1 - brightness
        cells = np.full(len(brightness), UNKNOWN, np.float64)
        if file.mode == "scale" and file.occupied_thresh > file.free_thresh:
            span = file.occupied_thresh - file.free_thresh
            cells = np.rint(OCCUPIED * (occupancy - file.free_thresh) / span)
        cells[occupancy < file.free_thresh] = FREE
        cells[occupancy > file.occupied_thresh] = OCCUPIED
    return np.asarray(cells, np.int8)


def _read_image(path: Path, named_in: Path) -> tuple[NDArray[Any], int, NDArray[Any] | None]:
    """(rows, columns) of shades, the shade of white, and any opacities from 0 to 255."""
    if not path.is_file():
        raise UserError(
            f"{named_in}: its image {path} is missing. Correct `image`, or copy it there."
        )
    from PIL import Image

    content = io.BytesIO(read_bytes(path, MAX_IMAGE_BYTES))
    try:
        image = Image.open(content, formats=("PPM", "PNG", "BMP", "JPEG"))
        if image.width * image.height > MAX_CELLS:
            raise Image.DecompressionBombError
        if image.mode.startswith("I"):
            return np.asarray(image), 65535, None
        pixels = np.asarray(image.convert("RGBA"))
    except Image.DecompressionBombError:
        raise UserError(f"{path} has over {MAX_CELLS:,} cells. Crop it or coarsen it.") from None
    except (OSError, ValueError, SyntaxError):
        raise UserError(f"{path} is damaged, or no PGM, PNG, BMP or JPEG. Save it again.") from None
    alpha = pixels[..., 3] if image.has_transparency_data else None
    return pixels[..., :3].sum(axis=2, dtype=np.uint16), 3 * 255, alpha
