"""What the watchdog decides: the velocity that the base is sent, which is zero unless all is well.

Motion is a lease. The floor's grants and the drive's commands each hold until `timeout_s` after
the token that they echo was issued here, so neither can be stretched by delaying a message.
"""

import math

from icl_robot.runtime.protocol import NEVER, new_run
from icl_robot.runtime.robots.locator import Locator, Reading
from icl_robot.runtime.robots.plane import Lane, Layout, Pose
from icl_robot.runtime.robots.protocol import NO_LANE, ZERO, Command, Grant, Order, Report, Verb
from icl_robot.runtime.robots.reasons import Reason
from icl_robot.runtime.robots.tokens import Tokens
from icl_robot.settings.robots import WatchdogSettings

QUIET_S = 1.0
"""How long after a second drive or watchdog was last heard the robot stays unfit to arm."""


class Watchdog:
    """Each public method takes the time on a steady clock. After each, send `velocity`."""

    def __init__(self, settings: WatchdogSettings, emergency: bool = False, real_time: bool = True):
        assert settings.room
        self._base = base = settings.wired
        self._layout = Layout(settings.room, settings.rehearsal)
        self._rehearsal = settings.rehearsal
        self._start = self._layout.pose(settings.start) if settings.start else Pose(0, 0)
        anchor = self._start if settings.rehearsal else None
        self._locator = Locator(base, settings.room.frame, anchor, real_time)
        self._tokens = Tokens(base.timeout_s)
        self.process, self._era = new_run(), 0
        self.emergency, self.armed, self.velocity = emergency, False, ZERO
        self.cause = Reason.EMERGENCY if emergency else Reason.STARTED
        self._grant = Grant(0, self._layout.id, 0, 0, Reason.NONE)
        self._drive: int | None = None
        self._granted_s = self._commanded_s = self._driven_s = NEVER
        self._drive_changed_s = self._rival_s = NEVER
        self._move, self._lane, self._arrived, self._move_stamp_s = 0, NO_LANE, False, 0.0
        self._braking_s = base.reaction_s + max(
            base.speed_m_s / base.acceleration_m_s2, base.turn_rad_s / base.turn_acceleration_rad_s2
        )
        usual_s = settings.room.cell_m / base.speed_m_s + math.pi / base.turn_rad_s
        self._patience_s = 3 * usual_s + 10 * self._braking_s

    def tick(self, now: float) -> Report:
        self._check(now)
        if self._rehearsal and not self.armed and not self.obstacle(now):
            self._enter(armed=True)
        return Report(
            token=self._tokens.issue(now),
            room=self._layout.id,
            process=self.process,
            era=self._era,
            run=self._grant.run,
            echo=self._grant.token,
            armed=self.armed,
            located=not self._locator.fault(now),
            still=self._still(now),
            move=self._move,
            arrived=self._arrived,
            cause=self.cause,
            obstacle=Reason.NONE if self.armed else self.obstacle(now),
            lane=self._lane,
            pose=self._locator.pose or Pose(0, 0),
            reach_m=self._base.margin_m + self._base.arrival_m / 2,
            velocity=self.velocity,
        )

    def obstacle(self, now: float) -> Reason:
        """Why it cannot be armed."""
        moving = Reason.NONE if self._still(now) else Reason.MOVING
        return self._fault(now) or moving or self._grant.objection

    def stop(self, cause: Reason) -> None:
        self.emergency |= cause is Reason.EMERGENCY
        if self.armed or cause in (Reason.EMERGENCY, Reason.EXITED):
            self.cause = cause
            self._enter(armed=False)

    def on_reading(self, reading: Reading, now: float, correction: bool = False) -> None:
        self._check(now)  # what had run out before this came is not revived by it
        if cause := (self._locator.correct if correction else self._locator.track)(reading, now):
            self.stop(cause)
        self._check(now)

    def on_grant(self, grant: Grant, now: float) -> None:
        self._check(now)
        issued_s = self._tokens.issued_s(grant.echo, now)
        if issued_s is None or issued_s < self._granted_s:
            return
        if self.armed and grant.run != self._grant.run:
            return
        self._grant, self._granted_s = grant, issued_s
        if self.armed and grant.move > self._move:
            self._move, self._lane, self._arrived = grant.move, grant.lane, False
            self._move_stamp_s = self._locator.stamp_s
        self._check(now)

    def on_command(self, command: Command, now: float) -> None:
        self._check(now)
        if (issued_s := self._tokens.issued_s(command.echo, now)) is None:
            return
        if self._drive not in (None, command.process):
            self._drive_changed_s = now
        self._drive = command.process
        linear, angular, _ = map(abs, command.velocity)
        if not (linear <= self._base.speed_m_s and angular <= self._base.turn_rad_s):
            self.stop(Reason.VELOCITY_INVALID)
        elif issued_s >= self._commanded_s:
            self._commanded_s = issued_s
            if self._move and not self._arrived:
                self.velocity = command.velocity
                there = Lane(self._lane.target, self._lane.target)
                if command.finished == self._move and self._inside(there):
                    self._lane, self._arrived, self.velocity = there, True, ZERO
        self._check(now)

    def on_order(self, order: Order, now: float) -> None:
        self._check(now)
        if self.armed or self._tokens.issued_s(order.echo, now) is None:
            return
        if order.verb is Verb.ARM:
            if order.run == self._grant.run and not self.obstacle(now):
                self._enter(armed=True)
        elif order.verb is Verb.RESET:
            if self.emergency:
                self.emergency = False
                self._enter(armed=False)
        elif self._locator.place(self._start, now):
            self._grant = self._grant._replace(objection=Reason.WAITING)  # it judged the old pose
            self._enter(armed=False)

    def on_report(self, report: Report, now: float) -> None:
        if report.process != self.process:
            self._rival_s = now
            self._check(now)

    def _enter(self, armed: bool) -> None:
        self.armed, self.velocity, self._era = armed, ZERO, self._era + 1
        self._move, self._lane, self._arrived = 0, NO_LANE, False
        self._tokens.void()

    def _check(self, now: float) -> None:
        if self.velocity != ZERO:
            self._driven_s = now
        if self.armed and (cause := self._fault(now) or self._misconduct()):
            self.stop(cause)

    def _fault(self, now: float) -> Reason:
        if self.emergency:
            return Reason.EMERGENCY
        if now - self._rival_s < QUIET_S:
            return Reason.RIVAL
        if fault := self._locator.fault(now):
            return fault
        if now - self._drive_changed_s < QUIET_S:
            return Reason.DRIVE_CHANGED
        if now - self._commanded_s > self._base.timeout_s:
            return Reason.DRIVE_SILENT
        if now - self._granted_s > self._base.timeout_s:
            return Reason.FLOOR_LOST
        if self._grant.room != self._layout.id:
            return Reason.OTHER_ROOM
        # While the floor only waits for another robot, this one may finish its move.
        return Reason.NONE if self._grant.objection is Reason.WAITING else self._grant.objection

    def _misconduct(self) -> Reason:
        if self._move and not self._inside(self._lane):
            return Reason.STRAYED
        # On the pose's clock, since a simulated base may run slower than ours.
        overdue = self._locator.stamp_s - self._move_stamp_s > self._patience_s
        return Reason.STUCK if self._move and not self._arrived and overdue else Reason.NONE

    def _inside(self, lane: Lane) -> bool:
        pose = self._locator.pose
        return pose is not None and self._layout.holds(lane, pose.point, self._base.margin_m)

    def _still(self, now: float) -> bool:
        return now - self._driven_s > self._braking_s and self._locator.at_rest(now)
