"""An agent's side of the protocol, whether a policy or a person chooses the actions."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from icl_robot.errors import UserError
from icl_robot.games.actions import ActionValue
from icl_robot.games.role import Role
from icl_robot.runtime.protocol import ACKNOWLEDGE, Action, Observation, Status

REMEMBERED = 64
"""Episodes whose result may still arrive, and floor runs that may still be heard from."""


@dataclass
class EpisodeRecord:
    """What this agent keeps of one episode."""

    last: Action | None = None
    state: Any = None
    """The policy's state between moves."""


class Receipt(NamedTuple):
    reply: Action | None = None
    finished: EpisodeRecord | None = None
    """Given once for each episode that this process took part in, so no result counts twice."""


class Responder:
    def __init__(self, role: Role):
        self.role = role
        self.due: tuple[Observation, EpisodeRecord] | None = None
        """The newest observation, if it asks for a move that has not been made."""
        self._newest: dict[int, tuple[int, int, int]] = {}
        """For each run, the number, episode and step of its newest observation."""
        self._records: dict[tuple[int, int], EpisodeRecord] = {}

    def check_layout(self, observation: Observation) -> None:
        if observation.layout != self.role.layout_id:
            raise UserError(
                f"The floor sends observations of layout {observation.layout}, but this agent "
                f"reads layout {self.role.layout_id}: {self.role.layout}. Use a policy made for "
                "the floor's game, role and settings."
            )

    def receive(self, observation: Observation) -> Receipt:
        run, episode, number, step = observation[1:5]
        newest = self._newest.get(run, (-1, 0, 0))
        late = number < newest[0]
        if late and (episode, step) > newest[1:]:
            raise UserError(
                f"Episode {episode}, step {step} has the number {number}, after an earlier step "
                f"had {newest[0]}. Numbers must rise through the whole run: see docs/protocol.md."
            )
        if not late:
            self._newest[run] = number, episode, step
            self.due = None
            _trim(self._newest)
        if observation.status.final:
            record = self._records.pop((run, episode), None)
            goal = record.last.goal if record and record.last else 0
            return Receipt(Action(run, episode, number, step, goal, ACKNOWLEDGE), record)
        if late:
            return Receipt()
        if (record := self._records.get((run, episode))) is None:
            record = self._records[run, episode] = EpisodeRecord()
            _trim(self._records)
        if observation.status is Status.MOVE:
            if record.last and record.last.step == step:
                return Receipt(record.last)
            self.due = observation, record
        return Receipt()

    def answer(self, action: ActionValue, goal: int = 0) -> Action:
        """Make the move that is due."""
        assert self.due
        (observation, record), self.due = self.due, None
        record.last = Action(*observation[1:5], goal, action)
        return record.last


def _trim(remembered: dict[Any, Any]) -> None:
    if len(remembered) > REMEMBERED:
        del remembered[next(iter(remembered))]
