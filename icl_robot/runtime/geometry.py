"""Poses, and the grid's place in the room. A point is a complex number, x + iy, in metres."""

import cmath
import math
import zlib
from typing import NamedTuple

from icl_robot.games.grid import DIRECTIONS
from icl_robot.settings.robots import Room, Start

Cell = tuple[int, int]
"""(row, column)"""


def wrap(angle_rad: float) -> float:
    return math.remainder(angle_rad, math.tau)


class Pose(NamedTuple):
    point: complex
    heading_rad: float

    def then(self, step: "Pose") -> "Pose":
        """Compose two poses: `step` is given in the frame of this pose."""
        point = self.point + step.point * cmath.rect(1, self.heading_rad)
        return Pose(point, wrap(self.heading_rad + step.heading_rad))

    def after(self, planar_m_s: complex, angular_rad_s: float, step_s: float) -> "Pose":
        """The pose after a short time at this velocity."""
        turned_rad = angular_rad_s * step_s
        return self.then(Pose(planar_m_s * step_s * cmath.rect(1, turned_rad / 2), turned_rad))

    def inverse(self) -> "Pose":
        return Pose(-self.point * cmath.rect(1, -self.heading_rad), -self.heading_rad)


class Lane(NamedTuple):
    """The block of cells with these two at opposite corners. The robot heads for `target`."""

    source: Cell
    target: Cell

    def cells(self) -> set[Cell]:
        (row, column), (to_row, to_column) = self
        return {(row, column), (row, to_column), (to_row, column), (to_row, to_column)}


class GridFrame:
    def __init__(self, room: Room, rehearsal: bool):
        self._cell_m, self._origin = room.cell_m, complex(*room.origin_m)
        self._step = cmath.rect(room.cell_m, math.radians(room.heading_deg))
        self.id = zlib.crc32(repr((*dict(room).values(), rehearsal)).encode())
        """Sent with each grant and report, to check that both ends use the same grid."""

    def centre(self, cell: Cell) -> complex:
        return self._origin + complex(cell[1], -cell[0]) * self._step

    def pose(self, start: Start) -> Pose:
        ahead = self.centre(DIRECTIONS[start.facing]) - self._origin
        return Pose(self.centre(start.cell), cmath.phase(ahead))

    def under(self, point: complex, reach_m: float) -> Lane:
        """The cells within `reach_m` (under half a cell) of `point`, whose cell is the target."""
        (row, column), reach = self._place(point), reach_m / self._cell_m

        def farthest(at: float) -> int:
            return round(at + math.copysign(reach, at - round(at)))

        return Lane((farthest(row), farthest(column)), (round(row), round(column)))

    def holds(self, lane: Lane, point: complex, reach_m: float) -> bool:
        return self.under(point, reach_m).cells() <= lane.cells()

    def _place(self, point: complex) -> tuple[float, float]:
        place = (point - self._origin) / self._step
        return -place.imag, place.real
