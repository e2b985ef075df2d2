"""The watchdog's logic: the velocity for the base, which is zero unless every check passes.

A source requests a velocity, and each check in turn may reduce or forbid it. Motion is a lease: a
grant or a command expires `timeout_s` after the token that it echoes was issued here, so a delayed
message cannot extend it.
"""

from icl_robot.runtime.geometry import GridFrame
from icl_robot.runtime.protocol import NEVER, new_run
from icl_robot.runtime.watchdog.checks import Check
from icl_robot.runtime.watchdog.checks.cells import CellCheck
from icl_robot.runtime.watchdog.checks.lidar import LidarCheck
from icl_robot.runtime.watchdog.checks.motion import MotionCheck
from icl_robot.runtime.watchdog.checks.sources import QUIET_S, CommandSource, Teleop, TwistSource
from icl_robot.runtime.watchdog.locator import ORIGIN, Locator, Reading
from icl_robot.runtime.watchdog.protocol import (
    NO_LANE,
    ZERO,
    Command,
    Grant,
    Order,
    OrderType,
    Report,
    Velocity,
)
from icl_robot.runtime.watchdog.reasons import GAPS, IN_THE_WAY, Reason
from icl_robot.runtime.watchdog.tokens import Tokens
from icl_robot.sensing.scan import Scan
from icl_robot.settings.robots import CONTROL_HZ, REPORT_HZ, WatchdogSettings

DISCOVERY_S = 2.0
"""A teleop node first heard within this plus TELEOP_S of the start counts as already running."""


class Watchdog:
    """Each public method takes the time on a steady clock. After each, send `velocity`."""

    def __init__(self, settings: WatchdogSettings, emergency: bool = False, real_time: bool = True):
        self._base = base = settings.wired
        self._rehearsal, room = settings.rehearsal, settings.room
        self._start = ORIGIN
        if room and settings.start:
            self._start = GridFrame(room, settings.rehearsal).pose(settings.start)
        placed = settings.rehearsal and base.pose == "odometry"
        anchor = self._start if placed else None
        self.locator = locator = Locator(base, room.frame if room else None, anchor, real_time)
        fleet = settings.fleet and not room  # on a grid, cells keep the robots apart
        self.lidar = LidarCheck(base, locator, fleet, real_time) if base.lidar else None
        self._cells = CellCheck(base, room, settings.rehearsal, locator) if room else None
        self._source = CommandSource(base) if settings.source == "command" else TwistSource(base)
        self._teleop, self._motion = Teleop(base), MotionCheck(base)
        checks = locator, self.lidar, self._source, self._teleop, self._motion, self._cells
        self._checks: list[Check] = [check for check in checks if check]
        self._tokens = Tokens(base.timeout_s)
        self.process, self._epoch = new_run(), 0
        self.emergency, self.armed = emergency, False
        self.cause = Reason.EMERGENCY if emergency else Reason.STARTED
        self.hold = Reason.NONE
        self.wanted = self.velocity = self._moving = ZERO
        """The requested velocity, the allowed one, and the base's estimated actual one."""
        self._updated_s = self._driven_s = self._rival_s = NEVER
        self._gapless_s = self._unblocked_s = NEVER
        self._unblocked_at = 0j
        self.period_s = 1 / REPORT_HZ
        """How long after the last `tick` the next is due."""

    def tick(self, now: float) -> Report:
        self._update(now)
        if self._rehearsal and not self.armed and not self.arm_blocker(now):
            self._enter(armed=True)
        self.period_s = 1 / (CONTROL_HZ if self._is_urgent(now) else REPORT_HZ)
        base, cells, still = self._base, self._cells, self._still(now)
        at_rest_m = base.radius_m + base.pose_error_m
        return Report(
            token=self._tokens.issue(now),
            room=cells.grid.id if cells else 0,
            process=self.process,
            epoch=self._epoch,
            run=self._run,
            echo=cells.grant.token if cells else 0,
            armed=self.armed,
            located=not self.locator.fault(now),
            still=still,
            move=cells.move if cells else 0,
            arrived=cells.arrived if cells else False,
            cause=self.cause,
            arm_blocker=Reason.NONE if self.armed else self.arm_blocker(now),
            lane=cells.lane if cells else NO_LANE,
            pose=self.locator.pose or ORIGIN,
            reach_m=(at_rest_m if still else base.margin_m) + base.arrival_m / 2,
            velocity=self.velocity,
            hold=self.hold,
            teleop=self._teleop.in_use(now),
            elsewhere=self.locator.elsewhere,
        )

    def arm_blocker(self, now: float) -> Reason:
        """Why the robot cannot be armed, or NONE."""
        moving = Reason.NONE if self._still(now) else Reason.MOVING
        vague = Reason.UNCERTAIN if self.locator.converging(now) else Reason.NONE
        objection = self._cells.grant.objection if self._cells else Reason.NONE
        return next(iter(self._faults(now)), Reason.NONE) or moving or vague or objection

    def stop(self, cause: Reason) -> None:
        self.emergency |= cause is Reason.EMERGENCY
        if self.armed and cause in (Reason.POSE_FROZEN, Reason.SLIPPING):
            self.locator.distrust()
        if self.armed or cause in (Reason.EMERGENCY, Reason.EXITED):
            self.cause = cause
            self._enter(armed=False)

    def on_reading(self, reading: Reading, now: float, correction: bool = False) -> None:
        self._catch_up(now)
        cause = (self.locator.correct if correction else self.locator.track)(reading, now)
        if self.armed and not correction and (step := self.locator.step):
            if self._motion.falls_short(*step):
                cause = cause or Reason.POSE_FROZEN
            if self._cells and not (self.hold or self._teleop.in_use(now)):
                self._cells.spend(min(step.elapsed_s, self._base.timeout_s))
        self._update(now, cause)

    def on_scan(self, scan: Scan, now: float) -> None:
        self._catch_up(now)
        self._update(now, self.lidar.on_scan(scan, now) if self.lidar else Reason.NONE)

    def on_grant(self, grant: Grant, now: float) -> None:
        self._catch_up(now)
        if self._cells and (issued_s := self._tokens.issued_s(grant.echo, now)) is not None:
            self._cells.on_grant(grant, issued_s, self.armed)
            self._update(now)

    def on_command(self, command: Command, now: float) -> None:
        self._catch_up(now)
        issued_s = self._tokens.issued_s(command.echo, now)
        if issued_s is not None and isinstance(self._source, CommandSource):
            cause = self._source.take(command, issued_s, now)
            if self._cells and not (cause or self.hold in GAPS):
                self._cells.on_finished(command.finished)
            self._update(now, cause)

    def on_twist(self, velocity: Velocity, sent_s: float, now: float, teleop: bool = False) -> None:
        """From `cmd_vel_teleop` or `cmd_vel_in`. `sent_s` is on the sender's clock."""
        self._catch_up(now)
        source = self._teleop if teleop else self._source
        if isinstance(source, TwistSource):
            if teleop and self._cells and self.armed and velocity != ZERO:
                self.stop(Reason.TELEOP)  # a person takes it out of the game
                self._teleop.release()
            source.take(velocity, sent_s, now)
            self._update(now)

    def on_order(self, order: Order, now: float) -> None:
        self._update(now)
        if self.armed or self._tokens.issued_s(order.echo, now) is None:
            return
        if order.order_type is OrderType.ARM:
            if order.run == self._run and not self.arm_blocker(now):
                self._enter(armed=True)
        elif order.order_type is OrderType.RESET:
            if self.emergency:
                self.emergency = False
                self._enter(armed=False)
        elif order.order_type is OrderType.PLACE and self.locator.elsewhere:
            return
        elif self.locator.place(self._start, now):
            if cells := self._cells:  # the floor's answer was for the old pose
                cells.grant = cells.grant._replace(objection=Reason.WAITING)
            self._enter(armed=False)

    def on_report(self, report: Report, now: float) -> None:
        if report.process != self.process:
            self._rival_s = now
            self._update(now)

    @property
    def _run(self) -> int:
        return self._cells.grant.run if self._cells else 0

    def _enter(self, armed: bool) -> None:
        self.armed, self._epoch = armed, self._epoch + 1
        self.wanted, self.velocity, self.hold = ZERO, ZERO, Reason.NONE
        self._gapless_s = self._unblocked_s = self._updated_s
        self._tokens.void()
        for check in self._checks:
            check.restart()
        if armed:
            self._teleop.release()
            if self.lidar:
                self.lidar.forget()
        else:
            self._teleop.latch()

    def _catch_up(self, now: float) -> None:
        """After a stall, apply the timeouts before the queued messages can renew their leases."""
        if now - self._updated_s > 1 / REPORT_HZ + 1 / CONTROL_HZ:
            self._update(now)

    def _update(self, now: float, cause: Reason = Reason.NONE) -> None:
        if self._updated_s == NEVER:
            self._teleop.latch(now + DISCOVERY_S)
        if self.velocity != ZERO:
            self._driven_s = now
        if self._moving != self.velocity:
            step_s = max(now - self._updated_s, 0)
            self._moving = self._moving.towards(self.velocity, self._base, step_s)
        self._updated_s = now
        if self.armed and (cause := cause or self._gate(now)):
            self.stop(cause)
        if not self.armed:
            self._gate_teleop(now)

    def _gate_teleop(self, now: float) -> None:
        """Teleop may drive a disarmed robot with no pose and no floor, but needs the lidar."""
        self.wanted = velocity = self._teleop.velocity(now)
        self.velocity, self.hold = ZERO, Reason.NONE
        if velocity == ZERO:
            return
        lost = self.locator.fault(now) or (self._cells and self._cells.fault(now))
        if self.cause is Reason.STARTED and not lost:
            self.hold = Reason.STARTED  # it can be armed, so require that first
        else:
            self.hold = self._veto(now) or (self.lidar.fault(now) if self.lidar else Reason.NONE)
        if not self.hold:
            if self.lidar:
                velocity, self.hold = self.lidar.limit(velocity, self._moving, now, by_pose=False)
            self.velocity, self.cause = velocity, Reason.TELEOP

    def _gate(self, now: float) -> Reason:
        """Set the velocity and the hold, and return any reason to disarm."""
        base, cells = self._base, self._cells
        if self._teleop.in_use(now):
            self.wanted = self._teleop.velocity(now)
        else:
            self.wanted = self._source.velocity(now) if not cells or cells.under_way else ZERO
        velocity, hold = self.wanted, Reason.NONE
        if faults := self._faults(now):
            velocity, hold = ZERO, next((each for each in faults if each not in GAPS), faults[0])
            if hold not in GAPS or now - self._gapless_s > base.outage_s:
                return hold
        else:
            self._gapless_s = now
            for check in self._checks:
                velocity, reason = check.limit(velocity, self._moving, now)
                if reason and reason not in IN_THE_WAY:
                    return reason
                hold = reason or hold
            here = self.locator.odometry.point
            if not hold or abs(here - self._unblocked_at) > base.radius_m:
                self._unblocked_s, self._unblocked_at = now, here
            elif now - self._unblocked_s > base.obstacle_s:
                return hold
        self.velocity, self.hold = velocity, hold
        self._motion.note(velocity)
        return Reason.NONE

    def _is_urgent(self, now: float) -> bool:
        """Whether a Twist may be waiting, or a lease will have expired by the next report."""
        if self._teleop.in_use(now):
            return True
        polled = isinstance(self._source, TwistSource)
        return self.armed and (polled or bool(self._faults(now + 1 / REPORT_HZ)))

    def _veto(self, now: float) -> Reason:
        if self.emergency:
            return Reason.EMERGENCY
        return Reason.RIVAL if now - self._rival_s < QUIET_S else Reason.NONE

    def _faults(self, now: float) -> list[Reason]:
        if veto := self._veto(now):
            return [veto]
        return [fault for check in self._checks if (fault := check.fault(now))]

    def _still(self, now: float) -> bool:
        return now - self._driven_s > self._base.braking_s and self.locator.at_rest(now)
