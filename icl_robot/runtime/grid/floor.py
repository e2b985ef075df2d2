"""The floor's logic: it runs the game as the agents' environment, applying each move on arrival."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from icl_robot.errors import UserError
from icl_robot.games.actions import ActionValue
from icl_robot.games.base import Game
from icl_robot.runtime.grid.followers import Followers
from icl_robot.runtime.grid.responder import REMEMBERED
from icl_robot.runtime.protocol import (
    ACKNOWLEDGE,
    NEVER,
    Action,
    Observation,
    Result,
    Status,
    new_run,
)
from icl_robot.runtime.running_score import RunningScore
from icl_robot.settings.nodes import FloorSettings

GATHER_S = 0.02
"""With no pacing, an answer to an observation younger than this is taken to be on its way."""
FINAL_REPEAT_S = 2.0
"""How long the last results are repeated for a robot that does not acknowledge them."""


@dataclass
class AgentState:
    """The floor's record of one agent."""

    name: str
    is_person: bool
    heard_s: float = NEVER
    absent: bool = False
    """The agent is left out of this episode, and gets no observations."""
    step: int = 0
    goal: int = 0
    can_act: bool = False
    busy: bool = False
    """Its move has been accepted, and has yet to take effect."""
    due_since_s: float = NEVER
    first_number: int = 0
    """The lowest observation number that the agent's next move may answer."""
    sent: Observation | None = None
    sent_s: float = NEVER
    sent_moves: int = 0
    asked_s: float = NEVER
    """When the agent was first asked for its pending move."""
    unacknowledged: deque[Observation] = field(
        default_factory=lambda: deque(maxlen=REMEMBERED // 2)
    )
    reminded_s: float = NEVER


class OutgoingObservation(NamedTuple):
    robot: int
    observation: Observation


Outgoing = list[OutgoingObservation | Result]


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
        self.agents = [AgentState(name, name in settings.people) for name in names]
        self.followers = Followers(settings.followers)
        self.episode = 0
        """The current episode, or between episodes the next."""
        self.playing = False
        self.moves: list[tuple[int, ActionValue]] = []
        self.start: tuple[int, ...] | None = None
        self.reserved: list[tuple[int, ...]] = []
        self.rejected: Counter[str] = Counter()
        self._number = self._cut_short = self._aborted = 0
        self._ended_s = NEVER
        self._score = RunningScore()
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
        self.agents[robot].heard_s = now

    def absent(self, now: float) -> list[str]:
        timeout_s = self.settings.heartbeat_timeout_s
        return [agent.name for agent in self.agents if now - agent.heard_s > timeout_s]

    def act(self, robot: int, action: Action, now: float) -> Outgoing:
        """Raises UserError for an action or a goal that does not exist. It changes nothing."""
        agent = self.agents[robot]
        if action.action == ACKNOWLEDGE and action.run == self.run:
            for final in [each for each in agent.unacknowledged if each.episode == action.episode]:
                agent.unacknowledged.remove(final)
            return []
        if reason := self._rejection(robot, action):
            self.rejected[reason] += 1
            return []
        role, goals = self.game.roles[robot], self.game.goal_count(robot)
        role.action_space.check(action.action)
        if goals and not 0 <= action.goal < goals:
            raise UserError(f"Its goal is {action.goal}; the goals are 0 to {goals - 1}.")
        if goals:
            agent.goal = action.goal
            self.game.set_goal(robot, np.array([action.goal]))
        agent.busy = True
        self.carry_out(robot, action.action, now)
        return self.tick(now)

    def tick(self, now: float) -> Outgoing:
        """Call it after anything has changed, and at least `refresh_hz` times a second."""
        if self.playing:
            pending = [agent for agent in self.agents if agent.can_act or agent.busy]
            if not pending:
                self.end(Status.ENDED, now)
            elif self.out_of_time(pending, now):
                late = ", ".join(agent.name for agent in pending if not agent.busy)
                self.end(Status.TIMED_OUT, now, f"No move came from {late} in time.")
        if not self.playing and not self._played_all() and self.ready(now):
            self._begin(now)
        informing = self.playing and not self._gathering(now)
        for robot, agent in enumerate(self.agents):
            if agent.unacknowledged and now - agent.reminded_s >= self.settings.repeat_s:
                self._outgoing += [
                    OutgoingObservation(robot, final) for final in agent.unacknowledged
                ]
                agent.reminded_s = now
            if informing and not agent.absent:
                self._inform(robot, agent, now)
        outgoing, self._outgoing = self._outgoing, []
        return outgoing

    def finished(self, now: float) -> bool:
        """Whether every episode has been played, and the last results have been delivered."""
        if not self._played_all():
            return False
        waiting = (
            any(agent.unacknowledged for agent in self.agents)
            and now - self._ended_s < FINAL_REPEAT_S
        )
        return not waiting and self.followers.reached(self.episode, now)

    # A floor with real robots, or with a clock of its own, overrides the next four.

    def ready(self, now: float) -> bool:
        """Whether the next episode may start: the first needs every robot, later ones any."""
        if now - self._ended_s < self.settings.pause_s:
            return False
        allowed = len(self.agents) - 1 if self.episode else 0
        return len(self.absent(now)) <= allowed and self.followers.keeping_up(self.episode, now)

    def reset_game(self) -> None:
        self.game.seeded_reset(self.settings.seed, self.episode)

    def carry_out(self, robot: int, action: ActionValue, now: float) -> None:
        """Make an accepted move. The agent stays busy until `applied`."""
        self.game.move(robot, action)
        self.applied({robot: action}, now)

    def out_of_time(self, pending: list[AgentState], now: float) -> bool:
        """Whether every pending agent is late. An agent whose move is under way is never late."""
        settings = self.settings
        return not any(
            agent.busy
            or now - agent.due_since_s <= settings.move_timeout_s
            or (agent.is_person and now - agent.heard_s <= settings.heartbeat_timeout_s)
            for agent in pending
        )

    def applied(self, actions: dict[int, ActionValue], now: float) -> None:
        """Record moves that the game has just made."""
        self.moves += actions.items()
        for robot in actions:
            if (agent := self.agents[robot]).busy:
                agent.step, agent.busy, agent.can_act = agent.step + 1, False, False
                agent.first_number, agent.sent = self._number + 1, None
        self._note_turns(now)

    def end(self, status: Status, now: float, reason: str = "") -> None:
        rewards = self.game.rewards()[0].tolist()
        present = {robot: agent for robot, agent in enumerate(self.agents) if not agent.absent}
        for robot, agent in present.items():
            final = self._observe(robot, status, rewards[robot])
            if not agent.unacknowledged:
                agent.reminded_s = now
            agent.unacknowledged.append(final)
            self._outgoing.append(OutgoingObservation(robot, final))
        if status is Status.ENDED:
            self._score.add(sum(rewards[robot] for robot in present) / len(present))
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
            goals=[agent.goal for agent in self.agents],
            closed_goals=self._closed_now,
            start=self.start,
            absent=[robot for robot in range(len(self.agents)) if robot not in present],
            reserved=self.reserved,
            rejected=self.rejected,
            score=self._score.score(),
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
        self.reset_game()
        self.playing, self.moves = True, []
        for agent in self.agents:
            agent.step, agent.goal, agent.can_act, agent.busy = 0, 0, False, False
            agent.first_number, agent.sent = self._number + 1, None
        self._note_turns(now)

    def _note_turns(self, now: float) -> None:
        for agent, can_act in zip(self.agents, self.game.can_act()[0].tolist(), strict=True):
            if can_act != agent.can_act and not agent.absent:
                agent.can_act, agent.due_since_s, agent.sent = can_act, now, None

    def _rejection(self, robot: int, action: Action) -> str | None:
        agent = self.agents[robot]
        if action.run != self.run or action.episode != self.episode or not self.playing:
            return "stale"
        if action.step < agent.step or agent.busy:
            return "repeated"
        if action.step > agent.step or not agent.first_number <= action.number <= self._number:
            return "stale"
        return None if agent.can_act else "stale"

    def _gathering(self, now: float) -> bool:
        """Whether to delay observations until the other unpaced agents have answered. Otherwise
        each would always miss its partner's last move, and play worse than a paced agent.
        """
        return not self.settings.tick_hz and any(
            agent.sent and agent.can_act and not agent.busy and now - agent.asked_s < GATHER_S
            for agent in self.agents
        )

    def _inform(self, robot: int, agent: AgentState, now: float) -> None:
        if agent.sent is None:
            agent.asked_s = now
        waited_s = now - agent.sent_s
        outdated = agent.sent_moves != len(self.moves) and agent.can_act and not agent.busy
        if agent.sent is None or (outdated and waited_s >= 1 / self.settings.refresh_hz):
            agent.sent = self._observe(robot, Status.MOVE if agent.can_act else Status.WAIT)
            agent.sent_moves = len(self.moves)
        elif waited_s < self.settings.repeat_s:
            return
        agent.sent_s = now
        self._outgoing.append(OutgoingObservation(robot, agent.sent))

    def _observe(self, robot: int, status: Status, reward: float = 0.0) -> Observation:
        self._number += 1
        values = self.game.observe(robot)[0].astype(np.float64)
        layout, step = self.game.roles[robot].layout_id, self.agents[robot].step
        return Observation(
            layout, self.run, self.episode, self._number, step, status, reward, values
        )
