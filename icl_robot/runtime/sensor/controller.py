"""A policy that reads a robot's sensors: readings in, a velocity out."""

import math
from collections.abc import Iterable
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from icl_robot.errors import UserError
from icl_robot.estimator import Table
from icl_robot.games.actions import masked
from icl_robot.policy.file import Floats32, Policy
from icl_robot.policy.metadata import MODEL_OUTPUT
from icl_robot.policy.sampling import draw
from icl_robot.runtime.controller import Controller, Episode
from icl_robot.runtime.protocol import Estimate
from icl_robot.runtime.watchdog.protocol import ZERO, Velocity
from icl_robot.sensing.description import Choices
from icl_robot.sensing.observation import Floats, ObservationBuilder
from icl_robot.sensing.readings import Readings
from icl_robot.settings.robots import Base

TWIST = ("linear.x", "angular.z", "linear.y")
"""In the order of a `Velocity`."""


class Step(NamedTuple):
    observation: Floats
    output: Floats32
    """The model's own outputs, unscaled and joined in the description's order."""
    velocity: Velocity
    published: dict[str, Floats32]


class SensorController(Controller):
    """Call `reset` for each goal, `step` at the policy's rate, and `finish` when the trip ends.

    It keeps the history, the last output, the last command and the recurrent state.

    Args:
        base: Its limits clip each velocity.
    """

    def __init__(
        self,
        policy: Policy | str | Path,
        seed: int = 0,
        robot: int = 0,
        table: Table | None = None,
        base: Base | None = None,
    ):
        super().__init__(policy, seed, robot, table)
        self.description = description = self.policy.description
        self.base = base
        self.builder = ObservationBuilder(description)
        choices: Any = description.choices.choices if description.choices else ()
        self._choices = [self._limited(each.get(axis, 0.0) for axis in TWIST) for each in choices]
        targets = [each.target for each in description.targets]
        self._places = [targets.index(axis) if axis in targets else None for axis in TWIST]
        sizes = (
            len(each.choices) if isinstance(each, Choices) else each.size
            for each in description.outputs.values()
        )
        edges = pairwise(accumulate(sizes, initial=0))
        self._spans = {
            name: slice(*each) for name, each in zip(description.outputs, edges, strict=True)
        }
        choosing = (name for name, each in description.outputs.items() if isinstance(each, Choices))
        self._chooser = next(choosing, "")
        self._start()

    def reset(self, number: int | None = None) -> Episode:
        self._start()
        return super().reset(number)

    def step(self, readings: Readings) -> Step:
        """Decide once.

        Raises:
            BadReading: An input gives no observation. Nothing has changed.
            UserError: The model's output is not finite. `reset` before the next step.
        """
        return self.step_from(self.observe(readings))

    def observe(self, readings: Readings) -> Floats:
        """The first half of `step`, which advances the history."""
        linear, angular, lateral = self._command
        return self.builder.build(readings, self._last_outputs, (linear, lateral, angular))

    def step_from(self, observation: Floats) -> Step:
        """The second half of `step`."""
        action = self.decide(observation)
        published = dict(self.episode.extras)
        output = published.pop(MODEL_OUTPUT)
        # A clip in the graph can hide it from the scores. A few numbers sum quickest as a list.
        if not math.isfinite(sum(output.tolist())):
            raise UserError(
                f"{self.policy.path} gave an output that is NaN or infinite, so no move was made. "
                "Fix the model, or clip the description's terms."
            )
        if isinstance(action, int):
            self._choice, mask = action, self.policy.role.mask(observation[None])
            # The highest score is of a forbidden choice only if all are forbidden.
            velocity = self._choices[action] if mask is None or mask[0, action] else ZERO
        else:
            values = action.tolist()
            velocity = self._limited(0.0 if at is None else values[at] for at in self._places)
        self.follow(output, velocity)
        return Step(observation, output, velocity, published)

    def follow(self, output: Floats32, command: Velocity) -> None:
        """Set what the next observation takes as the last output and the last command."""
        self._last_outputs = {name: output[span] for name, span in self._spans.items()}
        if self._choices:
            self._last_outputs[self._chooser] = np.array([self._choice], np.float32)
        self._command = command

    def adopt_choice(self, step: Step, velocity: Velocity) -> bool:
        """Take another choice than the last step's, and say whether rounding could explain it."""
        if velocity not in self._choices:
            return False
        policy, episode, taken = self.policy, self.episode, self._choices.index(velocity)
        scores, mask = (
            step.output[self._spans[self._chooser]],
            policy.role.mask(step.observation[None]),
        )
        scores = scores if mask is None else masked(scores, mask[0])
        chance = draw(self.seed, self.robot, max(episode.number, 0), episode.step - 1)
        self._choice = taken
        return policy.could_pick(scores, chance, taken)

    def finish(self, reward: float) -> Estimate:
        """Teach the estimator and the drift warning a trip's reward. All trips have the key 0."""
        return self.update(reward, np.zeros(self.policy.role.size))

    def _start(self) -> None:
        self.builder.reset()
        self._last_outputs = {}
        self._command, self._choice = ZERO, 0

    def _limited(self, parts: Iterable[float]) -> Velocity:
        velocity = Velocity(*parts)
        return velocity.clipped(self.base) if self.base else velocity
