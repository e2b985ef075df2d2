"""The newest transform between two frames, from a bag's TF messages."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icl_robot.runtime.geometry import Pose


class RecordedTf:
    """It answers as `ros.transforms.Transforms` does, and needs no ROS."""

    def __init__(self) -> None:
        self._links: dict[str, tuple[str, Any]] = {}
        """For each frame, its parent and its transform in that."""

    def add(self, message: Any) -> None:
        for link in message.transforms:
            parent = link.header.frame_id.lstrip("/")
            self._links[link.child_frame_id.lstrip("/")] = parent, link.transform

    def lookup(self, parent: str, child: str) -> tuple[Pose, float] | None:
        """The pose of `child` in `parent`, seen from above, and its tilt in degrees."""
        of_parent, of_child = self._ancestors(parent), self._ancestors(child)
        if not (shared := next((frame for frame in of_child if frame in of_parent), None)):
            return None
        outer, inner = (self._matrix(each[: each.index(shared)]) for each in (of_parent, of_child))
        if not np.isfinite(outer + inner).all():
            return None
        matrix = np.linalg.solve(outer, inner)
        pose = Pose(complex(*matrix[:2, 3]), math.atan2(matrix[1, 0], matrix[0, 0]))
        return pose, math.degrees(math.acos(matrix[2, 2].clip(-1, 1)))

    def is_below(self, frame: str, ancestor: str) -> bool:
        return ancestor.lstrip("/") in self._ancestors(frame)

    def describe(self) -> str:
        frames = sorted({*self._links, *(parent for parent, _ in self._links.values())})
        listed = ", ".join(map(repr, frames[:12])) + ", ..." * (len(frames) > 12)
        return f"The bag's TF has the frames {listed}." if frames else "The bag has no TF."

    def _ancestors(self, frame: str) -> list[str]:
        chain = [frame.lstrip("/")]
        while chain[-1] in self._links and (parent := self._links[chain[-1]][0]) not in chain:
            chain.append(parent)
        return chain

    def _matrix(self, chain: list[str]) -> NDArray[np.float64]:
        """(4, 4): the first frame of a chain, in the parent of its last."""
        total = np.eye(4)
        for frame in chain:
            transform = self._links[frame][1]
            x, y, z, w = (getattr(transform.rotation, axis) for axis in "xyzw")
            cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
            link = np.eye(4)
            with np.errstate(all="ignore"):  # a quaternion of zeros gives NaN
                link[:3, :3] += 2 * (w * cross + cross @ cross) / (x * x + y * y + z * z + w * w)
                link[:3, 3] = [getattr(transform.translation, axis) for axis in "xyz"]
                total = link @ total
        return total
