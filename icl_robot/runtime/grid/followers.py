"""Lets a simulation wait for its monitor and its recorder, but never for long."""

from collections.abc import Iterable

LEAD = 8
"""Episodes that the floor may be ahead, so that a follower works beside it and not in turn."""
START_DEADLINE_S = 30.0
DEADLINE_S = 5.0


class Followers:
    def __init__(self, names: Iterable[str]):
        self._seen = dict.fromkeys(names, -1)
        self.given_up: set[str] = set()
        """The followers that missed a deadline, and have made no progress since."""
        self._waiting: tuple[int, float] | None = None

    def note(self, name: str, episodes: int) -> None:
        """Note that a follower has received this many episodes. 0 means that it is ready."""
        if episodes != self._seen[name]:
            self._seen[name] = episodes
            self.given_up.discard(name)

    def keeping_up(self, episode: int, now: float) -> bool:
        return self.reached(max(episode - LEAD, 0), now)

    def reached(self, episodes: int, now: float) -> bool:
        behind = {name for name, seen in self._seen.items() if seen < episodes} - self.given_up
        if behind:
            if self._waiting is None or self._waiting[0] != episodes:
                self._waiting = episodes, now
            if now - self._waiting[1] < (DEADLINE_S if episodes else START_DEADLINE_S):
                return False
            self.given_up |= behind
        self._waiting = None
        return True
