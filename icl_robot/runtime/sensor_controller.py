"""A policy that reads a robot's sensors: readings in, a velocity out."""

from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from icl_robot.errors import UserError
from icl_robot.estimator import Table
from icl_robot.policy.card import MODEL_OUTPUT
from icl_robot.policy.file import Floats32, Policy
from icl_robot.runtime.controller import Controller, Episode
from icl_robot.runtime.protocol import Estimate
from icl_robot.runtime.robots.protocol import ZERO, Velocity
from icl_robot.sensing.description import Choices
from icl_robot.sensing.observation import Floats, ObservationBuilder
from icl_robot.sensing.readings import Readings
from icl_robot.settings.robots import Base

_TWIST = ("linear.x", "angular.z", "linear.y")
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
        self._builder = ObservationBuilder(description)
        self._choices = description.choices
        targets = [each.target for each in description.targets]
        self._places = [targets.index(axis) if axis in targets else None for axis in _TWIST]
        sizes = (
            len(each.choices) if isinstance(each, Choices) else each.size
            for each in description.outputs.values()
        )
        edges = pairwise(accumulate(sizes, initial=0))
        self._spans = {
            name: slice(*each) for name, each in zip(description.outputs, edges, strict=True)
        }
        self._chooser = next(
            (name for name, each in description.outputs.items() if each is self._choices), None
        )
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
        return self._builder.build(readings, self._last_outputs, (linear, lateral, angular))

    def step_from(self, observation: Floats) -> Step:
        """The second half of `step`."""
        action = self.decide(observation)
        published = dict(self.episode.extras)
        output = published.pop(MODEL_OUTPUT)
        if not np.isfinite(output).all():  # a clip in the graph can hide it from the scores
            raise UserError(
                f"{self.policy.path} gave an output that is NaN or infinite, so no move was made. "
                "Mend the model, or clip the description's terms."
            )
        if isinstance(action, int):
            velocity = self._chosen(action, observation)
        else:
            values = action.tolist()
            velocity = Velocity(*(0.0 if at is None else values[at] for at in self._places))
        self.follow(output, velocity.clipped(self.base) if self.base else velocity, action)
        return Step(observation, output, self._command, published)

    def follow(self, output: Floats32, command: Velocity, action: object = None) -> None:
        """Set what the next observation takes as the last output and the last command."""
        self._last_outputs.update({name: output[span] for name, span in self._spans.items()})
        if self._chooser and isinstance(action, int):
            self._last_outputs[self._chooser] = np.array([action], np.float32)
        self._command = command

    def finish(self, reward: float) -> Estimate:
        """Teach the estimator and the drift warning a trip's reward. All trips have the key 0."""
        return self.update(reward, np.zeros(self.policy.role.size))

    def _start(self) -> None:
        self._builder.reset()
        self._last_outputs: dict[str, Floats32] = {}
        self._command = ZERO

    def _chosen(self, action: int, observation: Floats) -> Velocity:
        assert self._choices
        mask = self.policy.role.mask(observation[None])
        if mask is not None and not mask[0, action]:  # every choice is forbidden
            return ZERO
        parts: dict[str, float] = {**self._choices.choices[action]}  # type: ignore[dict-item]
        return Velocity(*(parts.get(axis, 0.0) for axis in _TWIST))
