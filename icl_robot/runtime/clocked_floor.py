"""The floor for a game that only has a joint step."""

import numpy as np

from icl_robot.games.base import NO_ACTION, Game
from icl_robot.runtime.floor import Floor, Outgoing
from icl_robot.runtime.protocol import NEVER, Status
from icl_robot.settings.nodes import FloorSettings

UNPACED_PATIENCE_S = 0.1
"""With no clock, how long a step waits for the others once one robot has acted."""


class ClockedFloor(Floor):
    """Steps on its own clock with each robot's newest action. A late robot idles for that step."""

    def __init__(self, game: Game, settings: FloorSettings):
        super().__init__(game, settings)
        self._chosen: dict[int, int] = {}
        self._due_s = NEVER

    def deal(self) -> None:
        super().deal()
        self._chosen, self._due_s = {}, NEVER

    def carry_out(self, robot: int, action: int, now: float) -> None:
        if not self._chosen and (not self.settings.tick_hz or self._due_s == NEVER):
            self._due_s = now + self._period_s()
        self._chosen[robot] = action

    def tick(self, now: float) -> Outgoing:
        if self.playing and self._due(now):
            actions = {
                robot: self._chosen.get(robot, role.idle_action if seat.can_act else NO_ACTION)
                for robot, (seat, role) in enumerate(zip(self.seats, self.game.roles, strict=True))
            }
            self.game.step(np.array([list(actions.values())]))
            self._chosen = {}
            self._due_s = max(self._due_s + self._period_s(), now)
            self.applied(actions, now)
        return super().tick(now)

    def end(self, status: Status, now: float) -> None:
        """Idle steps carry an episode to its end without a dead robot; that is still a fault."""
        faulty = status is Status.ENDED and self.absent(now)
        super().end(Status.TIMED_OUT if faulty else status, now)

    def _period_s(self) -> float:
        return 1 / self.settings.tick_hz if self.settings.tick_hz else UNPACED_PATIENCE_S

    def _due(self, now: float) -> bool:
        if self.settings.tick_hz:
            return now >= self._due_s > NEVER
        everyone = all(seat.busy for seat in self.seats if seat.can_act)
        return bool(self._chosen) and (everyone or now >= self._due_s)


def make_floor(game: Game, settings: FloorSettings) -> Floor:
    return (ClockedFloor if game.joint else Floor)(game, settings)
