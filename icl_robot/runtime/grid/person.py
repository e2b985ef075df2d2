"""A person who plays one agent by naming its actions."""

from collections import deque

from icl_robot.games.base import Game
from icl_robot.runtime.grid.responder import Responder
from icl_robot.runtime.protocol import Action, Observation, Status

FINISH = "finish"
"""A key that is not an action: stay idle for the rest of the episode."""


class HumanAgent:
    def __init__(self, game: Game, agent: int):
        self.briefing = ""
        self._game, self._agent, self._role = game, agent, game.roles[agent]
        self._responder = Responder(self._role)
        self._typed: deque[int] = deque()
        self._playing = self._finishing = False

    def receive(self, observation: Observation) -> Action | None:
        self._responder.check_layout(observation)
        reply, finished = self._responder.receive(observation)
        if finished:
            self._playing, self._finishing, self.briefing = False, False, ""
            self._typed.clear()  # keys meant for this episode must not move anything in the next
        elif not observation.status.final:
            self._playing = True
            turn = "Your move." if observation.status is Status.MOVE else "Wait."
            self.briefing = f"{self._game.briefing(self._agent, observation.values)} {turn}".strip()
        return reply

    def press(self, action: str) -> None:
        self._finishing |= self._playing and action == FINISH
        if self._playing and action in self._role.actions:
            self._typed.append(self._role.actions.index(action))

    def decide(self) -> Action | None:
        if self._typed and self._responder.due:
            return self._responder.answer(self._typed.popleft())
        if self._finishing and self._responder.due and self._role.idle_action is not None:
            return self._responder.answer(self._role.idle_action)
        return None
