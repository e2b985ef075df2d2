"""Gives the beams that a policy was trained with, from any lidar at any mount."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icl_robot.sensing.description import ScanTerm
from icl_robot.sensing.readings import BadReading
from icl_robot.sensing.scan import Mount, Ranges, Scan

SAME_SURFACE = 1.1
"""An interpolated range is used only up to this multiple of the nearer of its two returns.

Past that the two lie on different things, and nothing is in between.
"""
SEAM_RAD = math.radians(3)
"""How far outside its scan a lidar still counts as covering: turns of varying length leave gaps."""
CENTRED_M = 1e-3


class Resampler:
    """For one scan term. What depends only on the lidar's geometry is worked out once."""

    def __init__(self, term: ScanTerm):
        self.term = term
        self._beams_rad = np.radians(np.linspace(*term.angles_deg, term.beams))
        span_rad = abs(self._beams_rad[-1] - self._beams_rad[0])
        self._half_sector_rad = span_rad / max(term.beams - 1, 1) / 2
        self._plan = lru_cache(maxsize=8)(self._make_plan)

    def __call__(self, scan: Scan, mount: Mount, cleaned: Ranges) -> Ranges:
        """(..., term.beams) from (..., the lidar's beams), which `scan.clean` gave."""
        plan = self._plan(scan.angle_min, scan.angle_increment, cleaned.shape[-1], mount)
        return plan(cleaned)

    def _make_plan(
        self, angle_min: float, increment: float, count: int, mount: Mount
    ) -> Callable[[Ranges], Ranges]:
        term, sign = self.term, -1 if mount.upside_down else 1
        first_rad, step_rad = mount.yaw_rad + sign * angle_min, sign * increment
        # Each of the policy's beams as a fractional index of the lidar's, taken the short way
        # round from the middle of the scan.
        middle = (count - 1) / 2
        places = _wrapped(self._beams_rad - first_rad - middle * step_rad) / step_rad + middle
        uncovered = np.abs(places - middle) > middle + max(1, SEAM_RAD / abs(step_rad))
        partial = bool(uncovered.any())
        if partial and term.uncovered_m is None:
            raise self._not_covered(first_rad, first_rad + (count - 1) * step_rad, uncovered)
        offset = mount.origin - complex(*term.origin_m)
        if abs(offset) < CENTRED_M:
            resample = self._centred(places, count, abs(step_rad))
        else:
            resample = self._shifted(first_rad + step_rad * np.arange(count), offset)
        if not partial:
            return resample
        return lambda cleaned: np.where(uncovered, term.uncovered_m or 0.0, resample(cleaned))

    def _centred(
        self, places: NDArray[Any], count: int, step_rad: float
    ) -> Callable[[Ranges], Ranges]:
        """The lidar is where the policy's beams start, so each has fixed neighbours in the scan."""
        max_m, turn = self.term.max_m, math.tau / step_rad

        def beam_at(place: NDArray[Any]) -> NDArray[np.intp]:
            """The lidar's nearest beam, which may lie across the end of its scan."""
            middle = (count - 1) / 2
            place = (place - middle + turn / 2) % turn - turn / 2 + middle
            return np.rint(place).clip(0, count - 1).astype(np.intp)  # type: ignore[no-any-return]

        nearest = np.rint(places)
        if self.term.reading == "sector_min":
            half = self._half_sector_rad / step_rad
            ends = np.ceil(places - half - 1e-3), np.floor(places + half + 1e-3)
            low, high = np.minimum(ends[0], nearest), np.maximum(ends[1], nearest)
            members = beam_at(np.minimum(low + np.arange((high - low).max() + 1)[:, None], high))
            return lambda cleaned: cleaned.take(members, -1).min(-2, initial=max_m)
        apart = places - nearest
        weight = np.where(np.abs(apart) < 1e-3, 0, np.abs(apart))
        own, other = beam_at(nearest), beam_at(nearest + np.sign(apart))
        if not weight.any():
            return lambda cleaned: np.minimum(cleaned.take(own, -1), max_m)

        def resample(cleaned: Ranges) -> Ranges:
            capped = np.minimum(cleaned, 2 * max_m)
            ranges = capped.take(own, -1)
            change = capped.take(other, -1) - ranges
            change *= np.abs(change) < 2 * (SAME_SURFACE - 1) * ranges
            return np.minimum(ranges + weight * change, max_m)  # type: ignore[no-any-return]

        return resample

    def _shifted(self, lidar_rad: NDArray[Any], offset: complex) -> Callable[[Ranges], Ranges]:
        """The lidar is elsewhere, so the bearing of each return depends on its range."""
        max_m, half = self.term.max_m, self._half_sector_rad
        far_m = 2 * max_m + abs(offset)
        # Bearings count from the middle of the policy's beams, so that none of those wraps round.
        ahead_rad = (self._beams_rad[0] + self._beams_rad[-1]) / 2
        wanted = self._beams_rad - ahead_rad
        fan, offset = np.exp(1j * (lidar_rad - ahead_rad)), offset * np.exp(-1j * ahead_rad)
        sectors = self.term.reading == "sector_min"
        edges = np.stack([wanted - half, wanted + half], axis=1).ravel() if sectors else wanted

        def resample(cleaned: Ranges) -> Ranges:
            if cleaned.ndim > 1:
                return np.array([resample(row) for row in cleaned])
            points = np.minimum(cleaned, far_m) * fan
            points += offset
            bearings = np.arctan2(points.imag, points.real)
            order = bearings.argsort(kind="stable")
            bearings, distances = bearings[order], abs(points)[order]
            before = bearings[1:-1].searchsorted(wanted)
            # At an edge, and in the shadow that the lidar cannot see into, the nearer thing counts.
            nearer = np.minimum(distances[before], distances[1:][before])
            between = np.interp(wanted, bearings, distances)
            ranges: Ranges = np.where(between < SAME_SURFACE * nearer, between, nearer)
            if sectors:
                turns = np.concatenate([bearings - math.tau, bearings, bearings + math.tau])
                bounds = turns.searchsorted(edges).clip(max=len(turns) - 1)
                least = np.minimum.reduceat(np.tile(distances, 3), bounds)[::2]
                np.minimum(ranges, least, out=ranges, where=bounds[::2] < bounds[1::2])
            return np.minimum(ranges, max_m, out=ranges)

        return resample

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


def _wrapped(angles_rad: NDArray[Any]) -> NDArray[Any]:
    wrapped: NDArray[Any] = (angles_rad + math.pi) % math.tau - math.pi
    return wrapped
