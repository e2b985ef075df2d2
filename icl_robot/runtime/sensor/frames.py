"""Moves a goal into the frame of the robot's pose."""

from collections import deque
from itertools import takewhile
from typing import Protocol

from icl_robot.runtime.geometry import Pose, wrap
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.runtime.watchdog.stream import RESTART_S
from icl_robot.settings.robots import Base

SAME = Pose(0j, 0.0)
LOCALISED_M, CONVERGING_S = 0.1, 5.0
"""AMCL is given this long to bring its deviation down to this. Some never state less."""


class Tf(Protocol):
    def lookup(self, parent: str, child: str) -> tuple[Pose, float] | None: ...

    def is_below(self, frame: str, ancestor: str) -> bool: ...

    def describe(self) -> str: ...


class Frames:
    """It knows the pose's own frame, any that TF connects to that, and the map's from AMCL."""

    def __init__(self, base: Base, tf: Tf | None = None, fixed: dict[str, Pose] | None = None):
        """`fixed` has frames whose origins are known once and for all."""
        self._base, self._tf, self._fixed = base, tf, fixed or {}
        self._vague_s: float | None = None
        """The stamp since which AMCL has stated a large deviation, if it does."""
        self.own: str | None = None
        """The frame of the robot's pose."""
        self.correction: tuple[str, Pose] | None = None
        """From AMCL's last pose: its frame, and where that lies in the odometry's."""
        self._poses: deque[Reading] = deque(maxlen=512)

    def on_pose(self, reading: Reading) -> None:
        poses, frame = self._poses, reading.frame.lstrip("/")
        if poses and (abs(reading.stamp_s - poses[-1].stamp_s) > RESTART_S or frame != self.own):
            poses.clear()
            self.correction = None  # the odometry may have a new zero
        poses.append(reading)
        self.own = frame

    def on_fix(self, fix: Reading) -> None:
        """AMCL's pose comes late, so it is paired with the odometry of its own time."""
        then = min(self._poses, key=lambda each: abs(each.stamp_s - fix.stamp_s), default=None)
        if then and abs(then.stamp_s - fix.stamp_s) <= self._base.timeout_s and is_finite(fix.pose):
            self.correction = fix.frame.lstrip("/"), then.pose.then(fix.pose.inverse())
            if fix.sigma_m <= LOCALISED_M or self._vague_s is None:
                self._vague_s = None if fix.sigma_m <= LOCALISED_M else fix.stamp_s

    @property
    def converging(self) -> bool:
        if self._vague_s is None or not self._poses:
            return False
        return abs(self._poses[-1].stamp_s - self._vague_s) < CONVERGING_S

    def turned_rad(self, seconds: float) -> float:
        """The farthest that the heading has been from the present one, in this much time."""
        if not (self._poses and is_finite(self._poses[-1].pose)):
            return 0.0
        last = self._poses[-1]
        recent = takewhile(lambda x: last.stamp_s - x.stamp_s <= seconds, reversed(self._poses))
        return max(
            (
                abs(wrap(x.pose.heading_rad - last.pose.heading_rad))
                for x in recent
                if is_finite(x.pose)
            ),
            default=0,
        )

    def origin_of(self, frame: str) -> Pose | None:
        """Where a frame lies in the pose's, if that is known."""
        if self.own is None or not frame:
            return None
        if frame == self.own:
            return SAME
        if frame in self._fixed:
            return self._fixed[frame]
        if self._tf and (found := self._tf.lookup(self.own, frame)):
            return found[0]
        return self.correction[1] if self.correction and self.correction[0] == frame else None

    def rides_along(self, frame: str) -> bool:
        """Whether a frame may move with the robot, as base_link does, so that it is read once."""
        return bool(
            self._tf and self.own not in (None, frame) and self._tf.is_below(frame, self.own)
        )

    def why_unknown(self, frame: str) -> str:
        own = self.own
        if not frame:
            return f"It has no header.frame_id. Name its frame, such as {own!r}."
        if self.correction:
            known = f"{own!r} or {self.correction[0]!r}"
        elif self._base.pose == "amcl":
            known = (
                f"{own!r}, or give AMCL an initial pose: none has come on {self._base.amcl_topic}"
            )
        else:
            known = repr(own)
        tf = self._tf.describe() if self._tf else "Other frames need tf2_ros, or base.pose: amcl."
        return (
            f"It is in the frame {frame!r}, which nothing connects to the robot's pose. Send it in "
            f"{known}. In RViz that is the Fixed Frame. {tf}"
        )


def is_finite(pose: Pose) -> bool:
    return abs(pose.point.real) + abs(pose.point.imag) + abs(pose.heading_rad) < 1e8
