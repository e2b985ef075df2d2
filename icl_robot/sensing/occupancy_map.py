"""Reads a Nav2 map, a YAML file and its image, as `map_server` does."""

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
from icl_robot.settings.yaml_file import load

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
MAX_CELLS = 25_000_000
MAX_IMAGE_BYTES = 4 * MAX_CELLS + 1000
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


def read_map(path: Path) -> OccupancyMap:
    file = load(MapFile, path)
    colour, alpha = _read_image(file.image, path)
    if file.mode == "raw":
        cells = np.rint(255 * colour)
        cells[cells > OCCUPIED] = UNKNOWN
    else:
        if alpha is not None and file.mode == "trinary":  # there alpha counts as a fourth colour
            colour = (3 * colour + alpha) / 4
        occupancy = colour if file.negate else 1 - colour
        cells = np.full(colour.shape, UNKNOWN, np.float64)
        if file.mode == "scale" and file.occupied_thresh > file.free_thresh:
            span = file.occupied_thresh - file.free_thresh
            cells = np.rint(OCCUPIED * (occupancy - file.free_thresh) / span)
        cells[occupancy < file.free_thresh] = FREE
        cells[occupancy > file.occupied_thresh] = OCCUPIED
        if alpha is not None and file.mode == "scale":
            cells[alpha < 1] = UNKNOWN
    x_m, y_m, yaw_rad = file.origin
    return OccupancyMap(cells[::-1].astype(np.int8), file.resolution, complex(x_m, y_m), yaw_rad)


def _read_image(path: Path, named_in: Path) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """(rows, columns) of brightness, and of opacity if it has any, each from 0 to 1."""
    from PIL import Image

    if not path.is_file():
        raise UserError(
            f"{named_in}: its image {path} is missing. Correct `image`, or copy it there."
        )
    content = io.BytesIO(read_bytes(path, MAX_IMAGE_BYTES))
    try:
        image = Image.open(content, formats=("PPM", "PNG", "BMP", "JPEG"))
        if image.width * image.height > MAX_CELLS:
            raise Image.DecompressionBombError
        if image.mode.startswith("I"):
            return np.asarray(image) / 65535, None
        pixels = np.asarray(image.convert("RGBA"))
    except Image.DecompressionBombError:
        raise UserError(f"{path} has over {MAX_CELLS:,} cells. Crop it or coarsen it.") from None
    except (OSError, ValueError, SyntaxError):
        raise UserError(f"{path} is damaged, or no PGM, PNG, BMP or JPEG. Save it again.") from None
    alpha = pixels[..., 3] / 255 if image.has_transparency_data else None
    return pixels[..., :3].mean(axis=2) / 255, alpha
