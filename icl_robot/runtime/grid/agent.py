"""A grid agent's logic: runs a controller on the floor's observations."""

import math
from collections import Counter

from icl_robot.errors import UserError
from icl_robot.estimator import Table
from icl_robot.games.catalogue import make_game
from icl_robot.policy.file import Policy
from icl_robot.runtime.controller import Controller
from icl_robot.runtime.grid.responder import EpisodeRecord, Responder
from icl_robot.runtime.protocol import NEVER, Action, EstimatorUpdate, Identity, Observation, Status
from icl_robot.runtime.swapping.comparison import Disagreement
from icl_robot.settings.choice import Choice

FLOOR_GONE_S = 10.0
"""After this long without an observation, a swap no longer waits for the episode's end."""
UNPACED_S = 1.0
"""Stands in for the period of an agent that answers each observation as it comes."""


class GridShadow:
    """A second policy that is asked what it would have done."""

    def __init__(self, controller: Controller):
        self.controller, self.tally = controller, Disagreement()
        self._playing: tuple[int, int] | None = None

    def follow(self, observation: Observation, made: Action) -> Action | None:
        """The shadow's action for the same observation and goal."""
        controller = self.controller
        if self._playing != made[:2]:
            self._playing, controller.reset(made.episode).goal = made[:2], made.goal
        if controller.episode.step != made.step and controller.policy.metadata.state_size:
            self.tally.missed += 1  # it joined in mid-episode, with no state for that
            return None
        controller.episode.step = made.step
        try:
            action = controller.policy.role.action_space.value(
                controller.decide(observation.values)
            )
        except Exception:  # onnxruntime's errors share no narrower base
            self.tally.missed += 1
            return None
        self.tally.add_actions(made.action, action)
        return made._replace(action=action)


class Agent:
    def __init__(self, controller: Controller):
        self.controller = controller
        self.shadow: GridShadow | None = None
        self.counts: Counter[str] = Counter()
        self.rate_hz = 0.0
        self.game: Choice | None = None
        """The floor's game, once `floor/info` has arrived."""
        self.heard_s = NEVER
        """When the last observation came, on the steady clock."""
        self._responder = Responder(controller.policy.role)
        self._unlearned: list[tuple[Observation, EpisodeRecord]] = []
        self._run: int | None = None
        self._last_move: tuple[Observation, Action] | None = None
        self._last_update: EstimatorUpdate | None = None
        self._in_episode = False
        self._candidate: Controller | GridShadow | None = None

    @property
    def goal_text(self) -> str:
        if not (self._in_episode and self._last_move):
            return ""
        action, goals = self._last_move[1], self.controller.policy.role.goals
        return goals[action.goal] if goals else f"episode {action.episode}"

    @property
    def slack_s(self) -> float:
        return self._period_s if self._in_episode else math.inf

    def check_candidate(self, policy: Policy, shadow: bool) -> float:
        running, robot = self.controller.policy, self.controller.robot
        if policy.metadata.sensors or policy.role.layout != running.role.layout:
            raise UserError(
                f"{policy.path} is not made for the observations and actions of {running.path}. "
                "`icl-robot inspect` shows those of each."
            )
        policy.check_agent(robot)
        if self.game and not self.game.imported:
            game = make_game(self.game)
            # An agent that was started by hand may have another index than its role.
            layouts = [role.layout for role in game.roles]
            if policy.role.layout in layouts:
                policy.check_fits(game, layouts.index(policy.role.layout))
        return self._period_s / 2

    def propose(self, policy: Policy, table: Table | None, shadow: bool) -> None:
        controller = Controller(policy, self.controller.seed, self.controller.robot, table)
        self._candidate = GridShadow(controller) if shadow else controller

    def objection(self, now: float) -> tuple[str, bool] | None:
        """A policy's goal, beliefs and reward all belong to a whole episode."""
        playing = self._in_episode and now - self.heard_s < FLOOR_GONE_S
        if isinstance(self._candidate, Controller) and (playing or self._unlearned):
            return "It takes over when this episode ends.", True
        return None

    def promote(self) -> None:
        candidate, self._candidate = self._candidate, None
        if not isinstance(candidate, Controller):
            self.shadow = candidate
            return
        due, self._responder = self._responder.due, Responder(candidate.policy.role)
        self.controller, self.shadow, self._in_episode = candidate, None, False
        self._last_move = self._last_update = None
        if due:
            self._responder.receive(due[0])

    def withdraw(self) -> None:
        self._candidate = None

    @property
    def _period_s(self) -> float:
        return 1 / self.rate_hz if self.rate_hz else UNPACED_S

    def renewed_identity(self, run: int) -> Identity | None:
        """A new identity for each restarted floor, whose bag lacks the learning so far."""
        known, self._run = self._run, run
        if known in (None, run):
            return None
        # The identity holds only the table, so nothing else may carry over.
        self.controller.forget(self.controller.estimator.table())
        return self.controller.identity()

    def describe(self) -> tuple[str, dict[str, dict[str, object]]]:
        """A summary, and the last observation, action, extra outputs and estimate by name."""
        if not self._last_move:
            return "It has not been asked for a move yet.", {"decision": {}}
        (observation, action), policy = self._last_move, self.controller.policy
        role, move = policy.role, policy.role.action_space.describe(action.action)
        decision: dict[str, object] = {"episode": action.episode, "step": action.step}
        decision |= {"action": move} | ({"goal": role.goals[action.goal]} if role.goals else {})
        seen: dict[str, object] = {
            field.name: observation.values[role.span(field.name)].reshape(field.shape)
            for field in role.fields
        }
        groups = {"decision": decision, "observation": seen}
        for name, values in self.controller.episode.extras.items():
            groups[name] = dict(zip(policy.metadata.extras[name], values, strict=False))
        update = self._last_update
        if update and self.controller.estimates([update.estimate.key]) == [update.estimate]:
            groups["estimate"] = {"reward": update.reward, **update.estimate._asdict()}
        return f"Episode {action.episode}, step {action.step}: {move}", groups

    def receive(self, observation: Observation) -> Action | None:
        """Take in an observation, and return any reply that needs no inference.

        Raises UserError for one that the policy would misread, and then nothing changes.
        """
        self._responder.check_layout(observation)
        self.controller.policy.check_observation(observation.values)
        reply, finished = self._responder.receive(observation)
        if self._last_move and observation.number >= (last := self._last_move[0]).number:
            same = (observation.run, observation.episode) == (last.run, last.episode)
            self._in_episode = self._in_episode and same and not observation.status.final
        if finished and observation.status is Status.ENDED:
            self._unlearned.append((observation, finished))
        elif finished:
            self.counts["episodes cut short"] += 1
        elif reply:
            self.counts["repeated observations"] += 1
        return reply

    def decide(self) -> Action | None:
        """Answer the newest observation, if it asks for a move."""
        if not self._responder.due:
            return None
        (observation, record), controller = self._responder.due, self.controller
        if record.state is None:
            record.state = controller.reset(observation.episode)
        if record.state.step != observation.step and controller.policy.metadata.state_size:
            # The state that this move needs was lost with an earlier process.
            self.pause()
            self.counts["moves sat out"] += 1
            return None
        controller.episode = record.state
        record.state.step = observation.step
        action = controller.policy.role.action_space.value(controller.decide(observation.values))
        answer = self._responder.answer(action, record.state.goal)
        self._last_move, self._in_episode = (observation, answer), True
        self.counts["decisions"] += 1
        return answer

    def follow(self) -> Action | None:
        """The shadow's answer to the observation that `decide` has just answered."""
        return self.shadow.follow(*self._last_move) if self.shadow and self._last_move else None

    def pause(self) -> None:
        """Drop the pending observation, which would be stale by the time the agent resumes."""
        self._responder.due = None

    def learn(self) -> list[EstimatorUpdate]:
        """Update the estimator with the results that have come in."""
        updates = []
        for final, record in self._unlearned:
            goal = record.last.goal if record.last else 0
            estimate = self.controller.update(final.reward, final.values, goal)
            goals = self.controller.goal_estimates()
            self._last_update = EstimatorUpdate(
                final.run, final.episode, final.reward, estimate, goals
            )
            updates.append(self._last_update)
            self.counts["episodes"] += 1
        self._unlearned.clear()
        return updates
