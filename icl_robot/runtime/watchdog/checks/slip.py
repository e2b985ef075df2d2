"""Detects wheel slip: the scan stays the same while the odometry moves on."""

import math

import numpy as np
from numpy.typing import NDArray

from icl_robot.runtime.geometry import Pose, wrap
from icl_robot.sensing.scan import Points

STRIDE_M, STRIDE_RAD = 0.2, 1.0
"""Scans are compared each time that odometry has counted this far, or this much of a turn."""
SECTORS = 72
TELLING_M = 0.1
"""A sector is evidence (a witness) if the motion should have changed its range by this much."""
SAME_M = 0.04
LEAST_WITNESSES = SECTORS // 5
"""More sectors than a single object that moves along with the robot can fill."""
LEAST_FEATURES = 8
"""Distinct ranges among the witnesses. A scan of one constant range says nothing of the pose."""


class SlipCheck:
    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._reference: tuple[Points, Pose] | None = None

    def due(self, pose: Pose) -> bool:
        if self._reference is None:
            return True
        point, heading_rad = self._reference[1]
        turned_rad = abs(wrap(pose.heading_rad - heading_rad))
        return abs(pose.point - point) > STRIDE_M or turned_rad > STRIDE_RAD

    def slips(self, points: Points, pose: Pose) -> bool:
        """`points` are a scan's returns in the base's frame, taken at this pose of the odometry."""
        reference, self._reference = self._reference, (points, pose)
        if reference is None:
            return False
        before, back = reference[0], pose.inverse().then(reference[1])
        turned = before * np.exp(1j * back.heading_rad)
        seen, expected = _profile(points), _profile(back.point + turned)
        # A blocked robot may still turn as odometry says, or not at all.
        for stood in (_profile(before), _profile(turned)):
            witnesses = (np.abs(expected - stood) > TELLING_M) & ~np.isnan(seen)
            agreeing = seen[witnesses & (np.abs(seen - stood) < SAME_M)]
            enough = len(agreeing) >= max(LEAST_WITNESSES, 0.8 * np.count_nonzero(witnesses))
            if enough and len(np.unique(agreeing.round(2))) >= LEAST_FEATURES:
                return True
        return False


def _profile(points: Points) -> NDArray[np.float64]:
    """(SECTORS,) the nearest range in each, or NaN."""
    nearest = np.full(SECTORS, np.nan)
    sectors = np.floor(np.angle(points) * (SECTORS / math.tau)).astype(np.intp) % SECTORS
    np.fmin.at(nearest, sectors, np.abs(points))
    return nearest
