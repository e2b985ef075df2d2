"""The drive's logic: turn in place towards the granted cell, go there, and stop."""

import cmath
import math
from typing import Literal

from icl_robot.runtime.geometry import GridFrame
from icl_robot.runtime.protocol import NEVER, new_run
from icl_robot.runtime.watchdog.protocol import ZERO, Command, Report, Velocity
from icl_robot.runtime.watchdog.reasons import GAPS
from icl_robot.settings.robots import REPORT_HZ, DriveSettings, approach_speed

AIMED_RAD = 0.08
ASTRAY_RAD = 0.6
LONGEST_STEP_S = 2 / REPORT_HZ
"""Caps the time step, so that a stall allows no larger change of velocity."""


class Drive:
    def __init__(self, settings: DriveSettings):
        self._base, self._grid = settings.wired, GridFrame(settings.room, settings.rehearsal)
        self._process = new_run()
        self._response_s = 2.2 * (self._base.delay_s + 1 / REPORT_HZ)
        """The time constant of each approach. With less, a delayed loop overshoots."""
        self._clock_s = NEVER
        self._last: Report | None = None
        self._velocity = ZERO
        self._phase: Literal["stop", "turn", "go", "done"] = "stop"

    def on_report(self, report: Report, clock_s: float) -> Command | None:
        """`clock_s` is the time in which the base moves."""
        last = self._last
        same = last is not None and last.process == report.process
        if report.room != self._grid.id or (last and same and report.token <= last.token):
            return None
        if not (last and same and (last.epoch, last.move) == (report.epoch, report.move)):
            self._phase, self._velocity = "stop", ZERO
        step_s = min(max(clock_s - self._clock_s, 0), LONGEST_STEP_S)
        self._last, self._clock_s = report, clock_s
        if report.move and not report.arrived:
            if report.teleop or report.hold in GAPS:  # start again from rest
                self._velocity = ZERO
            self._velocity = self._velocity.towards(self._steer(report), self._base, step_s)
        finished = report.move if self._phase == "done" else 0
        return Command(report.token, self._process, finished, self._velocity)

    def _steer(self, report: Report) -> Velocity:
        base, (point, heading_rad) = self._base, report.pose
        way = (self._grid.centre(report.lane.target) - point) * cmath.rect(1, -heading_rad)
        off_rad, near = cmath.phase(way), abs(way) <= base.arrival_m
        if self._phase in ("stop", "done") and self._velocity == ZERO:
            self._phase = "done" if near else "turn"
        if self._phase == "turn" and near:
            self._phase = "stop"
        # So near the centre, noise in the pose swings the bearing: it need only be good enough.
        aimed_rad = max(AIMED_RAD, base.arrival_m / (2 * abs(way) + 1e-9))
        if self._phase == "turn" and abs(off_rad) < aimed_rad:
            self._phase = "go"
        close = abs(way) < 3 * base.arrival_m
        if self._phase == "go" and (
            way.real < base.arrival_m / 2 or (abs(off_rad) > ASTRAY_RAD and not close)
        ):
            self._phase = "stop"
        turn = self._approach(abs(off_rad), base.turn_rad_s, base.turn_acceleration_rad_s2)
        if self._phase == "turn":
            return Velocity(0.0, math.copysign(max(turn, base.least_turn_rad_s), off_rad))
        if self._phase == "go":
            speed = self._approach(way.real, base.speed_m_s, base.acceleration_m_s2)
            steering = 0.0 if close else math.copysign(turn, off_rad)
            return Velocity(max(speed, base.least_speed_m_s), steering)
        return ZERO

    def _approach(self, remaining: float, speed: float, acceleration: float) -> float:
        return min(speed, approach_speed(remaining, self._response_s, acceleration))
