"""Compares the motion that was commanded with the motion that the pose shows."""

from collections import deque

from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.watchdog.checks import Check
from icl_robot.runtime.watchdog.protocol import ZERO, Velocity
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.settings.robots import Base

CREEPING_S = 3.0
"""How long a command below the dead band may go without any change of the pose."""
SHARE = 0.5
"""The smallest fraction of its command that a working base is assumed to deliver."""
LEAST_SHORTFALL_M, LEAST_SHORTFALL_RAD = 0.02, 0.2
"""Below these, a pose's jitter could look like a shortfall."""


class _Axis:
    """Forward, turning or sideways: a cumulative sum test of how far the pose has fallen short."""

    def __init__(self, base: Base, top: float, acceleration: float, dead_band: float, least: float):
        self._acceleration, self._dead_band, self._delay_s = acceleration, dead_band, base.delay_s
        # At full speed a frozen pose is found as soon as a silent one.
        self._tolerance = max(SHARE * top * base.timeout_s, least)
        self._most_unanswered = 1.5 * self._tolerance + top * base.delay_s
        self._sent = self._low = self._high = 0.0
        self._recent: deque[tuple[float, float, float]] = deque()
        """For each pose within the delay: its time, and the range of the commands before it."""
        self._slowest = self._fastest = 0.0
        """The range of velocities that a base can have by now, however it lags and accelerates."""
        self._clock_s = self._shortfall = self._unanswered = 0.0

    def note(self, sent: float) -> None:
        self._sent = sent if abs(sent) >= self._dead_band else 0.0
        self._low, self._high = min(self._low, self._sent), max(self._high, self._sent)

    def falls_short(self, step: float, repeated: bool, elapsed_s: float) -> bool:
        self._clock_s += elapsed_s
        self._recent.append((self._clock_s, self._low, self._high))
        while len(self._recent) > 1 and self._clock_s - self._recent[1][0] >= self._delay_s:
            self._recent.popleft()
        mean, self._low, self._high = (self._low + self._high) / 2, self._sent, self._sent
        slowest, fastest, gain = self._slowest, self._fastest, self._acceleration * elapsed_s
        self._slowest = min(slowest + gain, *(each[1] for each in self._recent))
        self._fastest = max(fastest - gain, *(each[2] for each in self._recent))
        if (surely := min(slowest, self._slowest)) > 0:
            self._shortfall += SHARE * surely * elapsed_s - step
        elif (surely := max(fastest, self._fastest)) < 0:
            self._shortfall += step - SHARE * surely * elapsed_s
        else:
            self._shortfall -= abs(step)
        self._shortfall = max(self._shortfall, 0)
        # Changing commands guarantee no least velocity, but they must still change the pose.
        self._unanswered = self._unanswered + mean * elapsed_s if repeated else 0.0
        return self._shortfall > self._tolerance or abs(self._unanswered) > self._most_unanswered


class MotionCheck(Check):
    """Finds dead encoders, an occluded mocap body, swapped axes, and stalled wheels."""

    def __init__(self, base: Base):
        self._base = base
        self.restart()

    def restart(self) -> None:
        base, self._creeping, self._crept_s = self._base, False, 0.0
        linear = base.speed_m_s, base.acceleration_m_s2, base.least_speed_m_s, LEAST_SHORTFALL_M
        turn = base.turn_rad_s, base.turn_acceleration_rad_s2, base.least_turn_rad_s
        self._axes = (
            _Axis(base, *linear),
            _Axis(base, *turn, LEAST_SHORTFALL_RAD),
            _Axis(base, *linear),
        )

    def limit(self, wanted: Velocity, moving: Velocity, now: float) -> tuple[Velocity, Reason]:
        """A command in the dead band proves no fault, but is zeroed if the pose stays frozen."""
        blind = self._crept_s > CREEPING_S and self._is_creep(wanted)
        return ZERO if blind else wanted, Reason.NONE

    def _is_creep(self, velocity: Velocity) -> bool:
        slow = max(abs(velocity.linear_m_s), abs(velocity.lateral_m_s)) < self._base.least_speed_m_s
        return slow and abs(velocity.angular_rad_s) < self._base.least_turn_rad_s

    def note(self, sent: Velocity) -> None:
        self._creeping = sent != ZERO and self._is_creep(sent)
        for axis, value in zip(self._axes, sent, strict=True):
            axis.note(value)

    def falls_short(self, step: Pose, elapsed_s: float) -> bool:
        """`step` is the new pose in the frame of the last, which was `elapsed_s` earlier."""
        # An arc's chord points half-way between the two headings.
        chord = Pose(0, -step.heading_rad / 2).then(step).point
        moved, turned = abs(chord) > 1e-9, abs(step.heading_rad) > 1e-9
        self._crept_s = 0.0 if moved or turned else self._crept_s + elapsed_s * self._creeping
        forward, turning, sideways = self._axes
        return any(
            [
                forward.falls_short(chord.real, not moved, elapsed_s),
                turning.falls_short(step.heading_rad, not turned, elapsed_s),
                sideways.falls_short(chord.imag, not moved, elapsed_s),
            ]
        )
