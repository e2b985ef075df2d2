"""The floor for a game that only has a joint step."""

from icl_robot.games.actions import NO_ACTION, ActionValue
from icl_robot.games.base import Game
from icl_robot.runtime.grid.floor import AgentState, Floor, Outgoing
from icl_robot.runtime.protocol import NEVER, Status
from icl_robot.settings.nodes import FloorSettings

UNPACED_PATIENCE_S = 0.1
"""With no clock, how long a step waits for the others once one robot has acted."""


class ClockedFloor(Floor):
    """Steps on its own clock with each robot's newest action.

    A late robot idles for that step. If its role has no idle action, the step waits for it.
    """

    def __init__(self, game: Game, settings: FloorSettings):
        super().__init__(game, settings)
        self._chosen: dict[int, ActionValue] = {}
        self._due_s = NEVER

    def reset_game(self) -> None:
        super().reset_game()
        self._chosen, self._due_s = {}, NEVER

    def carry_out(self, robot: int, action: ActionValue, now: float) -> None:
        if not self._chosen and (not self.settings.tick_hz or self._due_s == NEVER):
            self._due_s = now + self._period_s()
        self._chosen[robot] = action

    def tick(self, now: float) -> Outgoing:
        if self.playing and self._due(now) and (actions := self._joint_action()):
            self.game.move_together(actions)
            self._chosen = {}
            self._due_s = max(self._due_s + self._period_s(), now)
            self.applied(actions, now)
        return super().tick(now)

    def end(self, status: Status, now: float, reason: str = "") -> None:
        """Idle steps carry an episode to its end without a dead robot; that is still a fault."""
        faulty = self.absent(now) if status is Status.ENDED else []
        if faulty:
            status, reason = Status.TIMED_OUT, f"No heartbeat came from {', '.join(faulty)}."
        super().end(status, now, reason)

    def out_of_time(self, pending: list[AgentState], now: float) -> bool:
        """While the step waits for a robot that cannot idle, only that robot can time out."""
        awaited = [self.agents[robot] for robot in self._awaited()]
        if awaited:
            return any(Floor.out_of_time(self, [agent], now) for agent in awaited)
        return super().out_of_time(pending, now)

    def _awaited(self) -> list[int]:
        """The robots that are due to move and have no idle action."""
        return [
            robot
            for robot, (agent, role) in enumerate(zip(self.agents, self.game.roles, strict=True))
            if agent.can_act and robot not in self._chosen and role.idle_action is None
        ]

    def _joint_action(self) -> dict[int, ActionValue] | None:
        if self._awaited():
            return None
        actions: dict[int, ActionValue] = {}
        for robot, (agent, role) in enumerate(zip(self.agents, self.game.roles, strict=True)):
            idle = role.idle_action if agent.can_act else None
            actions[robot] = self._chosen.get(robot, NO_ACTION if idle is None else idle)
        return actions

    def _period_s(self) -> float:
        return 1 / self.settings.tick_hz if self.settings.tick_hz else UNPACED_PATIENCE_S

    def _due(self, now: float) -> bool:
        if self.settings.tick_hz:
            return now >= self._due_s > NEVER
        everyone = all(agent.busy for agent in self.agents if agent.can_act)
        return bool(self._chosen) and (everyone or now >= self._due_s)


def make_floor(game: Game, settings: FloorSettings) -> Floor:
    return (ClockedFloor if game.joint else Floor)(game, settings)
