"""A policy with its recurrent state and its own estimator: all that one robot decides with."""

import reprlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from icl_robot.errors import UserError
from icl_robot.estimator import Estimator, EstimatorSettings, Table
from icl_robot.games.actions import Actions
from icl_robot.policy.file import Floats32, Policy
from icl_robot.policy.metadata import GOAL_KEY
from icl_robot.policy.sampling import draw
from icl_robot.runtime.drift import Drift, OwnDrift
from icl_robot.runtime.goals import GoalRule, choose_goal
from icl_robot.runtime.protocol import Estimate, Identity
from icl_robot.settings.base import parse
from icl_robot.settings.nodes import Draws

COUNT_CAP = 20
"""An estimate from training weighs as at most this many episodes, so the robot can still adapt."""
TRIP_ESTIMATOR = EstimatorSettings(sigma_floor=0.05)
"""For a policy that reads sensors. A trip's reward lies between 0 and 1."""


@dataclass
class Episode:
    number: int
    state: Floats32
    step: int = 0
    goal: int | None = None
    """Chosen at the first move."""
    extras: dict[str, Floats32] = field(default_factory=dict)
    """The policy's extra outputs at the last move, such as its belief."""


class Controller:
    """Call `reset`, then `act` for each move, then `update` with the episode's reward.

    Args:
        policy: A loaded policy, its path, or the name of a shipped one.
        seed: With `robot` and the episode's number, it fixes every random draw.
        robot: This robot's index among the agents.
        table: The estimator's initial table. By default the one from training.
    """

    def __init__(
        self, policy: Policy | str | Path, seed: int = 0, robot: int = 0, table: Table | None = None
    ):
        self.policy = policy if isinstance(policy, Policy) else Policy.load(policy)
        checked = parse(Draws, {"seed": seed, "robot": robot}, "Controller")
        self.seed, self.robot = checked.seed, checked.robot
        self.policy.check_agent(self.robot)
        self.episode = Episode(-1, self.policy.initial_state())
        self.forget(table)

    def forget(self, table: Table | None = None) -> None:
        """Reset the estimator to `table`, or else to the table from training."""
        metadata = self.policy.metadata
        if table is None:
            # Which goals pay depends on the site and the fleet, of which training knew nothing.
            # So do a trip's rewards, which are not even in training's units.
            local = metadata.key == GOAL_KEY or metadata.sensors
            table = Table() if local else metadata.table.capped(COUNT_CAP)
        if metadata.sensors:
            self.estimator = Estimator(TRIP_ESTIMATOR, table)
            self.drift: Drift = OwnDrift(table, TRIP_ESTIMATOR.sigma_floor)
        else:
            self.estimator = Estimator(metadata.estimator, table)
            self.drift = Drift(metadata.table, metadata.estimator.sigma_floor)
        self._goal_count = len(metadata.role.goals)

    def reset(self, number: int | None = None) -> Episode:
        """Start the episode `number`, by default the next one."""
        number = self.episode.number + 1 if number is None else number
        self.episode = Episode(number, self.policy.initial_state())
        return self.episode

    def act(self, observation: ArrayLike) -> int | Actions:
        """The action for one observation, which is its fields, flattened and concatenated.

        For a choice of one that is an index into `policy.role.actions`. For several choices or a
        vector it is an array, with an element for each name there.
        """
        return self.decide(self._checked(observation))

    def decide(self, values: NDArray[Any]) -> int | Actions:
        """`act`, for an observation that has been checked."""
        episode, policy = self.episode, self.policy
        if episode.goal is None:
            episode.goal = self.choose_goal(values)
        scores, state, extras = policy.run(values[None], episode.state, episode.goal, self.robot)
        policy.check_scores(scores)
        sampled = policy.metadata.choose == "sample"
        chance = draw(self.seed, self.robot, max(episode.number, 0), episode.step) if sampled else 0
        episode.state, episode.step = state, episode.step + 1
        episode.extras = {name: rows[0] for name, rows in extras.items()}
        action = policy.pick(scores, chance)[0]
        return action if action.ndim else int(action)

    def update(
        self, reward: float, final_observation: ArrayLike, goal: int | None = None
    ) -> Estimate:
        """Update the estimator after a terminated episode, by default for the current goal."""
        goal = (self.episode.goal or 0) if goal is None else goal
        key = int(self.policy.keys(self._checked(final_observation)[None], goal)[0])
        return self.learn(key, reward)

    def learn(self, key: int, reward: float) -> Estimate:
        """`update`, for an episode whose key is known."""
        self.estimator.update(key, reward)
        self.drift.add(reward)
        return self.estimates([key])[0]

    def identity(self) -> Identity:
        return Identity(
            policy=str(self.policy.path),
            sha256=self.policy.sha256,
            seed=self.seed,
            robot=self.robot,
            table=self.estimator.table(),
            outputs=self.policy.metadata.extras,
            goal_rule=2,
        )

    def estimates(self, keys: ArrayLike) -> list[Estimate]:
        table = self.estimator
        columns = table.count(keys), table.mu(keys), table.sigma(keys), table.internal_reward(keys)
        rows = zip(np.asarray(keys).tolist(), *(each.tolist() for each in columns), strict=True)
        return [Estimate(*row) for row in rows]

    def goal_estimates(self) -> tuple[Estimate, ...]:
        """A row for each goal on this floor; none for a policy without goals."""
        return tuple(self.estimates(np.arange(self._goal_count))) if self._goal_count else ()

    def _checked(self, observation: ArrayLike) -> NDArray[Any]:
        try:
            values = np.asarray(observation, np.float64).ravel()
        except (TypeError, ValueError):
            raise UserError(
                f"The observation is {reprlib.repr(observation)}, but should be one array of "
                "numbers: the fields, flattened and joined. `icl-robot inspect` lists them."
            ) from None
        self.policy.check_observation(values)
        return values

    def choose_goal(self, values: NDArray[Any], rule: GoalRule = choose_goal) -> int:
        role = self.policy.role
        if not role.goals:
            return 0
        if role.goal_count_field:
            self._goal_count = int(values[role.index(role.goal_count_field)])
        rng = np.random.default_rng([self.seed, self.robot, max(self.episode.number, 0)])
        return rule(self.estimator, self._goal_count, rng)
