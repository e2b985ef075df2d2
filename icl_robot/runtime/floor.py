"""What the floor decides: it holds the game, and applies each move when it arrives."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from icl_robot.errors import UserError
from icl_robot.games.actions import ActionValue
from icl_robot.games.base import Game
from icl_robot.runtime.followers import Followers
from icl_robot.runtime.protocol import (
    ACKNOWLEDGE,
    NEVER,
    Action,
    Observation,
    Result,
    Status,
    new_run,
)
from icl_robot.runtime.seat import Seat
from icl_robot.runtime.tally import Tally
from icl_robot.settings.nodes import FloorSettings

GATHER_S = 0.02
"""With no pacing, an answer to an observation younger than this is taken to be on its way."""
PARTING_S = 2.0
"""How long the last results are repeated for a robot that does not acknowledge them."""


class Letter(NamedTuple):
    robot: int
    observation: Observation


Outgoing = list[Letter | Result]


class Floor:
    """Each public method takes the time on a steady clock. Most return what to send."""

    def __init__(self, game: Game, settings: FloorSettings):
        names = settings.names(game.agents)
        if len(names) != game.agents:
            raise UserError(
                f"The game has {game.agents} agents, but the robots are {', '.join(names)}. "
                "Name one for each agent."
            )
        self.game, self.settings, self.run = game, settings, new_run()
        self.seats = [Seat(name, name in settings.people) for name in names]
        self.followers = Followers(settings.followers)
        self.episode = 0
        """The one being played, or else the next."""
        self.playing = False
        self.moves: list[tuple[int, ActionValue]] = []
        self.start: tuple[int, ...] | None = None
        self.reserved: list[tuple[int, ...]] = []
        self.rejected: Counter[str] = Counter()
        self._number = self._cut_short = self._aborted = 0
        self._ended_s = NEVER
        self._tally = Tally()
        self._outgoing: Outgoing = []
        self._closed_now: tuple[int, ...] = ()
        for goals in (*settings.closures.values(), settings.closed_goals):
            self.close_goals(goals)  # the last one stays; the others are only checked here

    def close_goals(self, goals: tuple[int, ...]) -> None:
        """From the next episode on, these goals and no others pay nothing."""
        self.game.close_goals(goals)  # refuses goals that do not exist
        self.game.close_goals(self._closed_now)
        self.closed_goals = goals

    def hear(self, robot: int, now: float) -> None:
        self.seats[robot].heard_s = now

    def absent(self, now: float) -> list[str]:
        timeout_s = self.settings.heartbeat_timeout_s
        return [seat.name for seat in self.seats if now - seat.heard_s > timeout_s]

    def act(self, robot: int, action: Action, now: float) -> Outgoing:
        """Raises UserError for an action or a goal that does not exist. It changes nothing."""
        seat = self.seats[robot]
        if action.action == ACKNOWLEDGE and action.run == self.run:
            for final in [each for each in seat.unacknowledged if each.episode == action.episode]:
                seat.unacknowledged.remove(final)
            return []
        if reason := self._fault(robot, action):
            self.rejected[reason] += 1
            return []
        role, goals = self.game.roles[robot], self.game.goal_count(robot)
        role.action_space.check(action.action)
        if goals and not 0 <= action.goal < goals:
            raise UserError(f"Its goal is {action.goal}; the goals are 0 to {goals - 1}.")
        if goals:
            seat.goal = action.goal
            self.game.set_goal(robot, np.array([action.goal]))
        seat.busy = True
        self.carry_out(robot, action.action, now)
        return self.tick(now)

    def tick(self, now: float) -> Outgoing:
        """Call it after anything has changed, and at least `refresh_hz` times a second."""
        if self.playing:
            owing = [seat for seat in self.seats if seat.can_act or seat.busy]
            if not owing:
                self.end(Status.ENDED, now)
            elif self.out_of_time(owing, now):
                late = ", ".join(seat.name for seat in owing if not seat.busy)
                self.end(Status.TIMED_OUT, now, f"No move came from {late} in time.")
        if not self.playing and not self._played_all() and self.ready(now):
            self._begin(now)
        informing = self.playing and not self._gathering(now)
        for robot, seat in enumerate(self.seats):
            if seat.unacknowledged and now - seat.reminded_s >= self.settings.repeat_s:
                self._outgoing += [Letter(robot, final) for final in seat.unacknowledged]
                seat.reminded_s = now
            if informing and not seat.absent:
                self._inform(robot, seat, now)
        outgoing, self._outgoing = self._outgoing, []
        return outgoing

    def finished(self, now: float) -> bool:
        """Whether every episode has been played, and everyone has had the chance to hear so."""
        if not self._played_all():
            return False
        waiting = (
            any(seat.unacknowledged for seat in self.seats) and now - self._ended_s < PARTING_S
        )
        return not waiting and self.followers.reached(self.episode, now)

    # A floor with real robots, or with a clock of its own, overrides the next four.

    def ready(self, now: float) -> bool:
        """Whether the next episode may start: the first needs every robot, later ones any."""
        if now - self._ended_s < self.settings.pause_s:
            return False
        allowed = len(self.seats) - 1 if self.episode else 0
        return len(self.absent(now)) <= allowed and self.followers.keeping_up(self.episode, now)

    def deal(self) -> None:
        self.game.seeded_reset(self.settings.seed, self.episode)

    def carry_out(self, robot: int, action: ActionValue, now: float) -> None:
        """Make an accepted move. The seat stays busy until `applied`."""
        self.game.move(robot, action)
        self.applied({robot: action}, now)

    def out_of_time(self, owing: list[Seat], now: float) -> bool:
        """Only when no robot that could still move is moving, so that none is cut off."""
        settings = self.settings
        return not any(
            seat.busy
            or now - seat.owing_since_s <= settings.move_timeout_s
            or (seat.patient and now - seat.heard_s <= settings.heartbeat_timeout_s)
            for seat in owing
        )

    def applied(self, actions: dict[int, ActionValue], now: float) -> None:
        """Record moves that the game has just made."""
        self.moves += actions.items()
        for robot in actions:
            if (seat := self.seats[robot]).busy:
                seat.step, seat.busy, seat.can_act = seat.step + 1, False, False
                seat.first_number, seat.sent = self._number + 1, None
        self._note_turns(now)

    def end(self, status: Status, now: float, reason: str = "") -> None:
        rewards = self.game.rewards()[0].tolist()
        players = {robot: seat for robot, seat in enumerate(self.seats) if not seat.absent}
        for robot, seat in players.items():
            final = self._observe(robot, status, rewards[robot])
            if not seat.unacknowledged:
                seat.reminded_s = now
            seat.unacknowledged.append(final)
            self._outgoing.append(Letter(robot, final))
        if status is Status.ENDED:
            self._tally.add(sum(rewards[robot] for robot in players) / len(players))
        else:
            self._cut_short += 1
            self._aborted += status is Status.ABORTED
        result = Result(
            run=self.run,
            episode=self.episode,
            end=status.name.lower(),
            reason=reason,
            rewards=rewards,
            moves=self.moves,
            goals=[seat.goal for seat in self.seats],
            closed_goals=self._closed_now,
            start=self.start,
            absent=[robot for robot in range(len(self.seats)) if robot not in players],
            reserved=self.reserved,
            rejected=self.rejected,
            score=self._tally.score(),
            cut_short=self._cut_short,
            aborted=self._aborted,
        )
        self._outgoing.append(result)
        self.playing, self.episode, self._ended_s = False, self.episode + 1, now

    def _played_all(self) -> bool:
        """A stop of the robots uses up no episode, so that they can be armed again."""
        return 0 < self.settings.episodes <= self.episode - self._aborted

    def _begin(self, now: float) -> None:
        self.closed_goals = self.settings.closures.get(self.episode, self.closed_goals)
        self._closed_now = self.closed_goals
        self.game.close_goals(self._closed_now)
        self.deal()
        self.playing, self.moves = True, []
        for seat in self.seats:
            seat.step, seat.goal, seat.can_act, seat.busy = 0, 0, False, False
            seat.first_number, seat.sent = self._number + 1, None
        self._note_turns(now)

    def _note_turns(self, now: float) -> None:
        for seat, can_act in zip(self.seats, self.game.can_act()[0].tolist(), strict=True):
            if can_act != seat.can_act and not seat.absent:
                seat.can_act, seat.owing_since_s, seat.sent = can_act, now, None

    def _fault(self, robot: int, action: Action) -> str | None:
        seat = self.seats[robot]
        if action.run != self.run or action.episode != self.episode or not self.playing:
            return "stale"
        if action.step < seat.step or seat.busy:
            return "repeated"
        if action.step > seat.step or not seat.first_number <= action.number <= self._number:
            return "stale"
        return None if seat.can_act else "stale"

    def _gathering(self, now: float) -> bool:
        """Unpaced robots all think at once. Told of its own move at once, each would always miss
        the move just behind it, and play worse than any paced robot does."""
        return not self.settings.tick_hz and any(
            seat.sent and seat.can_act and not seat.busy and now - seat.asked_s < GATHER_S
            for seat in self.seats
        )

    def _inform(self, robot: int, seat: Seat, now: float) -> None:
        if seat.sent is None:
            seat.asked_s = now
        waited_s = now - seat.sent_s
        outdated = seat.sent_moves != len(self.moves) and seat.can_act and not seat.busy
        if seat.sent is None or (outdated and waited_s >= 1 / self.settings.refresh_hz):
            seat.sent = self._observe(robot, Status.MOVE if seat.can_act else Status.WAIT)
            seat.sent_moves = len(self.moves)
        elif waited_s < self.settings.repeat_s:
            return
        seat.sent_s = now
        self._outgoing.append(Letter(robot, seat.sent))

    def _observe(self, robot: int, status: Status, reward: float = 0.0) -> Observation:
        self._number += 1
        values = self.game.observe(robot)[0].astype(np.float64)
        layout, step = self.game.roles[robot].layout_id, self.seats[robot].step
        return Observation(
            layout, self.run, self.episode, self._number, step, status, reward, values
        )
