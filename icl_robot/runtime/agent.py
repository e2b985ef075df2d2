"""What an agent node decides: the protocol around a controller."""

from collections import Counter

from icl_robot.estimator import Table
from icl_robot.runtime.controller import Controller
from icl_robot.runtime.protocol import Action, Identity, Lesson, Observation, Status
from icl_robot.runtime.responder import Part, Responder


class Agent:
    def __init__(self, controller: Controller):
        self.controller = controller
        self.counts: Counter[str] = Counter()
        self._responder = Responder(controller.policy.role)
        self._unlearned: list[tuple[Observation, Part]] = []
        self._run: int | None = None
        self._last_move: tuple[Observation, Action] | None = None
        self._last_lesson: Lesson | None = None

    def renewed_identity(self, run: int) -> Identity | None:
        """For each floor after the first, whose bag will lack what has been learned so far."""
        known, self._run = self._run, run
        if known in (None, run):
            return None
        # The identity holds only the table, so nothing else may carry over.
        self.controller.forget(self.table())
        return self.identity()

    def identity(self) -> Identity:
        return self.controller.identity()

    def table(self) -> Table:
        return self.controller.estimator.table()

    def forget(self) -> None:
        self.controller.forget()
        self._last_lesson = None

    def describe(self) -> tuple[str, dict[str, dict[str, object]]]:
        """A summary, and by name what it last saw, decided, believed and learned."""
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
            groups[name] = dict(zip(policy.card.extras[name], values, strict=False))
        if lesson := self._last_lesson:
            groups["estimate"] = {"reward": lesson.reward, **lesson.estimate._asdict()}
        return f"Episode {action.episode}, step {action.step}: {move}", groups

    def receive(self, observation: Observation) -> Action | None:
        """Take in an observation, and return any reply that needs no thought.

        Raises UserError for one that the policy would misread, and then nothing changes.
        """
        self._responder.check_layout(observation)
        self.controller.policy.check_observation(observation.values)
        reply, finished = self._responder.receive(observation)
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
        (observation, part), controller = self._responder.due, self.controller
        if part.memory is None:
            part.memory = controller.reset(observation.episode)
        if part.memory.step != observation.step and controller.policy.card.state_size:
            # The state that this move needs was lost with an earlier process.
            self.pause()
            self.counts["moves sat out"] += 1
            return None
        controller.episode = part.memory
        part.memory.step = observation.step
        action = controller.policy.role.action_space.value(controller.decide(observation.values))
        answer = self._responder.answer(action, part.memory.goal)
        self._last_move = observation, answer
        return answer

    def pause(self) -> None:
        """Drop the move that is due, which would answer a world that has gone by."""
        self._responder.due = None

    def learn(self) -> list[Lesson]:
        """Update the estimator with the results that have come in."""
        lessons = []
        for final, part in self._unlearned:
            goal = part.last.goal if part.last else 0
            estimate = self.controller.update(final.reward, final.values, goal)
            goals = self.controller.goal_estimates()
            self._last_lesson = Lesson(final.run, final.episode, final.reward, estimate, goals)
            lessons.append(self._last_lesson)
            self.counts["episodes"] += 1
        self._unlearned.clear()
        return lessons
