"""In a grid game: the robot keeps to the cells that the floor has granted it."""

import math

from icl_robot.runtime.geometry import GridFrame, Lane, Pose
from icl_robot.runtime.protocol import NEVER
from icl_robot.runtime.watchdog.checks import Check
from icl_robot.runtime.watchdog.locator import Locator
from icl_robot.runtime.watchdog.protocol import NO_LANE, ZERO, Grant, Velocity
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.settings.robots import Base, Room

SWERVE = 0.25
"""How far a braking robot may leave its path, for each metre that it takes to stop."""


class CellCheck(Check):
    def __init__(self, base: Base, room: Room, rehearsal: bool, locator: Locator):
        self._base, self._locator = base, locator
        self.grid = GridFrame(room, rehearsal)
        self.grant = Grant(0, self.grid.id, 0, 0, Reason.NONE)
        self._granted_s = NEVER
        self._reach_m = base.radius_m + base.pose_error_m
        usual_s = room.cell_m / base.speed_m_s + math.pi / base.turn_rad_s
        self._patience_s = 3 * usual_s + 10 * base.braking_s
        self.restart()

    def restart(self) -> None:
        self.move, self.lane, self.arrived = 0, NO_LANE, False
        self._spent_s = 0.0

    @property
    def under_way(self) -> bool:
        return bool(self.move) and not self.arrived

    def on_grant(self, grant: Grant, issued_s: float, armed: bool) -> None:
        """`issued_s` is when the token that it echoes was issued."""
        if issued_s < self._granted_s or (armed and grant.run != self.grant.run):
            return
        self.grant, self._granted_s = grant, issued_s
        if armed and grant.move > self.move:
            self.move, self.lane, self.arrived, self._spent_s = grant.move, grant.lane, False, 0.0

    def on_finished(self, move: int) -> None:
        """The drive says that it has ended this move."""
        there, pose = Lane(self.lane.target, self.lane.target), self._locator.pose
        finished = self.under_way and move == self.move
        if finished and pose and self.grid.holds(there, pose.point, self._reach_m):
            self.lane, self.arrived = there, True

    def spend(self, elapsed_s: float) -> None:
        """Count time towards the move's timeout, on the base's clock."""
        self._spent_s += elapsed_s * self.under_way

    def fault(self, now: float) -> Reason:
        if now - self._granted_s > self._base.timeout_s:
            return Reason.FLOOR_LOST
        if self.grant.room != self.grid.id:
            return Reason.OTHER_ROOM
        # While the floor only waits for another robot, this one may finish its move.
        if self.grant.objection not in (Reason.NONE, Reason.WAITING):
            return self.grant.objection
        if self.under_way and self._spent_s > self._patience_s:
            return Reason.STUCK
        pose = self._locator.pose
        if self.move and pose and not self.grid.holds(self.lane, pose.point, self._reach_m):
            return Reason.STRAYED
        return Reason.NONE

    def limit(self, wanted: Velocity, moving: Velocity, now: float) -> tuple[Velocity, Reason]:
        """Even a robot that loses its pose now must come to rest inside its cells."""
        pose = self._locator.pose
        if not (self.move and pose):
            return ZERO, Reason.NONE
        clear = self.grid.holds(self.lane, pose.point, self._base.margin_m)
        if clear or (self._stops_inside(pose, wanted) and self._stops_inside(pose, moving)):
            return wanted, Reason.NONE
        return ZERO, Reason.STRAYED

    def _stops_inside(self, pose: Pose, velocity: Velocity) -> bool:
        """A correction may leave the pose near an edge. From there the robot may still drive in."""
        speed_m_s, base = abs(velocity.planar), self._base
        lasts_s = base.reaction_s + speed_m_s / (2 * base.acceleration_m_s2)
        ends = (pose.after(velocity.planar, turn, lasts_s) for turn in (0, velocity.angular_rad_s))
        reach_m = self._reach_m + SWERVE * speed_m_s * lasts_s
        return all(self.grid.holds(self.lane, end.point, reach_m) for end in ends)
