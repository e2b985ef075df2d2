"""Bounds a message's age without trusting the sender's clock or the network."""

from icl_robot.runtime.protocol import NEVER, new_run


class Tokens:
    """A message that echoes a token was written after that token was issued."""

    def __init__(self, lifetime_s: float):
        self._lifetime_s = lifetime_s
        self._issued_s: dict[int, float] = {}
        self._last = new_run()

    def issue(self, now: float) -> int:
        self._last += 1
        self._issued_s[self._last] = now
        while now - self._issued_s[oldest := next(iter(self._issued_s))] > self._lifetime_s:
            del self._issued_s[oldest]
        return self._last

    def issued_s(self, token: int, now: float) -> float | None:
        """None for a token that is expired, invalidated or not ours."""
        issued_s = self._issued_s.get(token, NEVER)
        return issued_s if now - issued_s <= self._lifetime_s else None

    def void(self) -> None:
        self._issued_s.clear()
