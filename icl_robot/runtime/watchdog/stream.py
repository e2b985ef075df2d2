"""The age of a topic's newest message, without synchronised clocks."""

from icl_robot.runtime.protocol import NEVER

CLOCK_DRIFT = 1e-3
"""How much slower than ours the sender's clock may run."""
RESTART_S = 3.0
"""After a silence or a lag this long, the sender's clock may have been reset."""


class Stream:
    """A message is accepted only if its stamp advances, and counts as older by any delay in
    transit.

    The delay is measured against the fastest message so far, so a constant delay is not detected.

    Args:
        timeout_s: The age at which the owner stops trusting a message.
        real_time: Whether stamps keep pace with our steady clock. On simulated time they do not,
            and a message counts as new when it arrives.
    """

    def __init__(self, timeout_s: float, real_time: bool = True):
        self._timeout_s, self._real_time = timeout_s, real_time
        self.stamp_s = NEVER
        """The newest message's stamp, on the sender's clock."""
        self.taken_s = NEVER
        """When the newest accepted message was measured, on our steady clock."""
        self.heard_s = NEVER
        """When that message arrived."""
        self.whole_seconds = False
        """Whether the stamps have no fractions, so that ages are unknown."""
        self._least_delay_s = -NEVER
        self._earlier_stamp_s: float | None = None
        self._prompt_s = NEVER

    def take(self, stamp_s: float, now: float) -> float | None:
        """The time since the last accepted message, or None if this one is ignored.

        The first message is ignored, since only the second shows that the stamps advance.
        """
        before_s = self.stamp_s
        if stamp_s < before_s:
            # No delay sends stamps backwards. If they advance from there, the clock was set back.
            earlier_s, self._earlier_stamp_s = self._earlier_stamp_s, stamp_s
            if earlier_s is None or stamp_s <= earlier_s:
                return None
            before_s, self._least_delay_s = earlier_s, -NEVER
        self.stamp_s, self._earlier_stamp_s = stamp_s, None
        if stamp_s == before_s or before_s == NEVER:
            return None
        self.whole_seconds = stamp_s % 1 == before_s % 1 == 0
        delay_s, elapsed_s = now - stamp_s, stamp_s - before_s
        self._least_delay_s = min(delay_s, self._least_delay_s + CLOCK_DRIFT * elapsed_s)
        late_s = delay_s - self._least_delay_s if self._real_time else 0.0
        if late_s < self._timeout_s / 2 or now - self.heard_s > RESTART_S:
            self._prompt_s = now
        taken_s = max(self.taken_s, now - late_s)
        if self._real_time and self.taken_s > NEVER:
            elapsed_s = taken_s - self.taken_s  # which a step of the sender's clock leaves alone
        self.taken_s, self.heard_s = taken_s, now
        return elapsed_s

    def resynchronise(self) -> bool:
        """If the stream has lagged for RESTART_S, treat it as on time again and return True.

        A clock that was set back by little, or during a gap, looks the same as a slow link. So a
        caller that steers by the stream must stop when this is true.
        """
        behind = self.heard_s - self._prompt_s > RESTART_S
        if behind:
            self._least_delay_s, self._prompt_s = -NEVER, self.heard_s
        return behind

    def senders_time(self, now: float) -> float:
        """The stamp that a message arriving promptly at `now` would have."""
        known = self._real_time and self._least_delay_s < -NEVER
        return now - self._least_delay_s if known else self.stamp_s
