"""Resamples any lidar's scan, at any mount, to the beams that a policy was trained with."""

import cmath
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icl_robot.sensing.description import ScanTerm
from icl_robot.sensing.readings import BadReading
from icl_robot.sensing.scan import Mount, Ranges, Scan, clean, has_geometry, is_valid

SAME_SURFACE = np.array(1.1)
"""An interpolated range is used only up to this multiple of the nearer of its two returns.

Beyond that the two returns are on different objects, with nothing in between.
"""
SEAM_RAD = math.radians(3)
"""How far outside its scan a lidar still counts as covering, since a revolution's length varies."""
CENTRED_M = 1e-3

Plan = Callable[[Scan], Ranges]


class Resampler:
    """For one scan term. What depends only on the lidar's geometry is worked out once."""

    def __init__(self, term: ScanTerm):
        self.term = term
        self._beams_rad = np.radians(np.linspace(*term.angles_deg, term.beams))
        first_rad, last_rad = map(math.radians, term.angles_deg)
        self._half_sector_rad = abs(last_rad - first_rad) / max(term.beams - 1, 1) / 2
        self._middle_rad = (first_rad + last_rad) / 2
        self._from_middle_rad = self._beams_rad - self._middle_rad
        self._max_m = np.array(term.max_m)  # numpy converts a float anew at each call
        self._plan = lru_cache(maxsize=8)(self._make_plan)

    def __call__(self, scan: Scan, mount: Mount, batched: bool = False) -> Ranges:
        """(term.beams,), or (batch, term.beams) from a simulator, whose scans are not checked."""
        count = len(scan.ranges[0] if batched else scan.ranges)
        if not has_geometry(scan, count):
            raise _no_valid_beam()
        ranges = self._plan(scan.angle_min, scan.angle_increment, count, mount)(scan)
        if not batched:
            # One return among our beams saves checking the whole scan.
            sees = self.term.uncovered_m is None and ranges[ranges.argmin()] < self.term.max_m
            if not (sees or is_valid(scan, clean(scan, mount))):
                raise _no_valid_beam()
        return ranges

    def _make_plan(self, angle_min: float, increment: float, count: int, mount: Mount) -> Plan:
        term, sign = self.term, -1 if mount.upside_down else 1
        first_rad, step_rad = mount.yaw_rad + sign * angle_min, sign * increment
        middle = (count - 1) / 2
        reach = middle + max(1, SEAM_RAD / abs(step_rad))

        def places() -> NDArray[Any]:
            """The policy's beams as fractional indices of the lidar's, the short way round."""
            turned_rad = self._beams_rad - (first_rad + middle * step_rad - math.pi)
            return (turned_rad % math.tau - math.pi) / step_rad + middle

        offset = mount.origin - complex(*term.origin_m)
        if abs(offset) < CENTRED_M:
            resample = self._centred(places(), count, abs(step_rad), mount)
        else:
            resample = self._shifted(first_rad, step_rad, count, offset, mount)
        if reach * abs(step_rad) >= math.pi:
            return resample
        if not (uncovered := np.abs(places() - middle) > reach).any():
            return resample
        if (uncovered_m := term.uncovered_m) is None:
            raise self._not_covered(first_rad, first_rad + (count - 1) * step_rad, uncovered)
        return lambda scan: np.where(uncovered, uncovered_m, resample(scan))

    def _centred(self, places: NDArray[Any], count: int, step_rad: float, mount: Mount) -> Plan:
        """The lidar is where the policy's beams start, so each has fixed neighbours in the scan."""
        max_m, turn, middle = self._max_m, math.tau / step_rad, (count - 1) / 2

        def beams_at(places: NDArray[Any]) -> NDArray[Any]:
            """The lidar's nearest beams, which may lie across the end of its scan."""
            inside = (places - middle + turn / 2) % turn - turn / 2 + middle
            beams: NDArray[Any] = np.minimum(np.maximum(np.rint(inside), 0), count - 1)
            return beams.astype(np.intp)

        nearest = np.rint(places)
        if self.term.reading == "sector_min":
            half = self._half_sector_rad / step_rad
            ends = np.ceil(places - half - 1e-3), np.floor(places + half + 1e-3)
            low, high = np.minimum(ends[0], nearest), np.maximum(ends[1], nearest)
            members = beams_at(np.minimum(low + np.arange((high - low).max() + 1)[:, None], high))
            return lambda scan: np.minimum(clean(scan, mount, members).min(-2), max_m)
        apart = places - nearest
        weight = np.where(np.abs(apart) < 1e-3, 0, np.abs(apart))
        if not weight.any():
            own = beams_at(nearest)
            return lambda scan: np.minimum(clean(scan, mount, own), max_m)
        pairs, far_m = beams_at(np.array([nearest, nearest + np.sign(apart)])), np.array(2 * max_m)
        step = np.array(2 * (SAME_SURFACE - 1))

        def resample(scan: Scan) -> Ranges:
            both = np.minimum(clean(scan, mount, pairs), far_m)
            ranges = both[..., 0, :]
            change: Ranges = both[..., 1, :] - ranges
            change[abs(change) > step * ranges] = 0
            change *= weight
            change += ranges
            np.minimum(change, max_m, out=change)
            return change

        return resample

    def _shifted(
        self, first_rad: float, step_rad: float, count: int, offset: complex, mount: Mount
    ) -> Plan:
        """The lidar is elsewhere, so the bearing of each return depends on its range."""
        max_m, far_m = self._max_m, np.array(2 * self.term.max_m + abs(offset))
        # Bearings count from the middle of the policy's beams, so that none of those wraps round.
        wanted, sectors = self._from_middle_rad, self.term.reading == "sector_min"
        # Some lidars change their geometry with each scan, and products are quicker than sines.
        fan = np.empty(count, complex)
        fan[0], fan[1:] = cmath.rect(1, first_rad - self._middle_rad), cmath.rect(1, step_rad)
        np.multiply.accumulate(fan, out=fan)
        origin = np.array(offset * cmath.rect(1, -self._middle_rad))

        def of_one(points: NDArray[Any]) -> Ranges:
            bearings = np.arctan2(points.imag, points.real)
            order = bearings.argsort(kind="stable")
            bearings, distances = bearings[order], abs(points)[order]
            before = bearings[1:-1].searchsorted(wanted)
            # At an edge, and in the shadow that the lidar cannot see into, the nearer thing counts.
            ranges: Ranges = np.minimum(distances[before], distances[1:][before])
            between = np.interp(wanted, bearings, distances)
            np.putmask(ranges, between < SAME_SURFACE * ranges, between)
            if sectors:
                self._take_sector_minima(ranges, bearings, distances)
            np.minimum(ranges, max_m, out=ranges)
            return ranges

        def resample(scan: Scan) -> Ranges:
            points = np.minimum(clean(scan, mount), far_m) * fan
            points += origin
            return of_one(points) if points.ndim == 1 else np.array([*map(of_one, points)])

        return resample

    def _take_sector_minima(self, ranges: Ranges, bearings: Ranges, distances: Ranges) -> None:
        """Lower each range to the nearest return in its sector. `bearings` rise."""
        edges = self._from_middle_rad[:, None] + [-self._half_sector_rad, self._half_sector_rad]
        turns = np.concatenate([bearings - math.tau, bearings, bearings + math.tau])
        bounds = np.minimum(turns.searchsorted(edges.ravel()), len(turns) - 1)
        least = np.minimum.reduceat(np.concatenate([distances] * 3), bounds)[::2]
        np.minimum(ranges, least, out=ranges, where=bounds[::2] < bounds[1::2])

    def _not_covered(
        self, first_rad: float, last_rad: float, uncovered: NDArray[Any]
    ) -> BadReading:
        low, high = sorted(map(math.degrees, (first_rad, last_rad)))
        turns = 360 * round((low + high) / 720)
        runs = np.flatnonzero(np.diff(uncovered, prepend=False, append=False)).reshape(-1, 2)
        degrees = np.degrees(self._beams_rad)
        missing = " and ".join(f"{degrees[a]:.0f} to {degrees[b - 1]:.0f}" for a, b in runs)
        return BadReading(
            "scan",
            f"The lidar covers {low - turns:.0f} to {high - turns:.0f} degrees from the base's "
            f"front, but the policy also looks from {missing}. Check the lidar's mount, or say "
            "in the scan term's `uncovered_m` what those beams should read.",
        )


def _no_valid_beam() -> BadReading:
    return BadReading("scan", "The scan has no valid beam. Is the lidar covered, or not turning?")
