"""The reward that an agent is trained on: the team's mean, its own, or ICL's internal reward."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from icl_robot.errors import UserError, suggest
from icl_robot.estimator import Estimator, Floats, Table, reward_class
from icl_robot.games.base import Game, Ints
from icl_robot.policy.metadata import GOAL_KEY, default_estimator, default_key, outcome_keys
from icl_robot.settings.base import Settings, parse
from icl_robot.settings.choice import Choice

_KEYS = {"team": None, "own": None, "icl": None, "partner_aware_icl": "partner_aware_outcome"}
FLOOR_SHARE = 0.25
"""With the default key, the minimum of sigma as a share of the largest mu above the baseline."""


class Options(Settings):
    key: str | None = None
    """The estimator's key: a field of the observation, or several joined by +. By default, the
    game's own choice."""
    paid: Literal["as_earned", "at_end"] = "as_earned"
    """In a game that pays only at the end, the internal reward always comes at the end."""
    forgetting: float = Field(1.0, gt=0, le=1)
    """The factor by which a key's history is discounted at each visit, in training."""
    sigma_floor: float | None = Field(None, gt=0)
    """The minimum of sigma. By default, the game's reward scale."""


class InternalOptions(Options):
    of: Literal["team", "own"] = "team"
    """Whose reward the estimator keeps mu and sigma of."""


class Reward:
    """The return that one network's agents are trained on, as it accumulates in an episode.

    A move's reward is the rise in that return until the agent's next move. ICL's internal reward
    is known only when an episode ends, which is too sparse for a long task. So the game's rewards,
    scaled to the internal reward's units, serve as shaping, and the last move makes up the
    difference. Undiscounted, an episode's rewards add up to the internal reward.
    """

    def __init__(self, choice: Choice, game: Game, agent: int):
        if choice.name not in _KEYS:
            raise UserError(f"There is no reward {choice.name!r}. {suggest(choice.name, _KEYS)}")
        self.internal = choice.name not in ("team", "own")
        kind = InternalOptions if self.internal else Options
        self.options = options = parse(kind, choice.options, f"reward {choice.name}")
        self._of_team = getattr(options, "of", choice.name) == "team"
        self.own = choice.name == "own"
        self.role = game.roles[agent]
        self.key = options.key or _KEYS[choice.name] or default_key(game, agent)
        outcome_keys(self.role, self.key, np.zeros((1, self.role.size)))  # refuses a bad key now
        by_goal = self.key == GOAL_KEY and bool(self.role.goals)
        waits = self.internal and (by_goal or game.pays_at_end)
        self.as_earned = options.paid == "as_earned" and not waits
        by_return = self.key is None or (self.key == game.outcome_field and game.outcome_is_return)
        self._floor_follows = by_return and options.sigma_floor is None
        self.robot_settings = default_estimator(game, options.sigma_floor)
        self.restore(Table())

    def restore(self, table: Table) -> None:
        settings = self.robot_settings.model_copy(update={"forgetting": self.options.forgetting})
        self.estimator = Estimator(settings, table)
        self._rate = 1.0
        """The shaping reward for a unit of the game's reward."""
        self.recalibrate()

    def recalibrate(self) -> None:
        """Update the shaping's scale. This is done between segments, so each has one scale."""
        if not self.internal:
            return
        estimator, table = self.estimator, self.estimator.table()
        sigma = estimator.settings.sigma_floor
        if table.keys:
            # Some keys have no variance. With a low minimum they would beat any better outcome.
            largest = max(abs(mu - estimator.settings.baseline) for mu in table.means)
            if self._floor_follows and largest:
                floor = {"sigma_floor": FLOOR_SHARE * largest}
                estimator.settings = estimator.settings.model_copy(update=floor)
            sigma = float(np.average(estimator.sigma(table.keys), weights=table.counts))
        self._rate = 1 / (math.sqrt(2 * math.pi) * sigma)

    def earned(self, rewards: Floats, boards: Ints, agents: Ints) -> Floats:
        """(n,): the part of the game's (boards, agents) rewards that counts for n agents."""
        if self._of_team:
            mean: Floats = rewards @ np.full(rewards.shape[1], 1 / rewards.shape[1])
            return mean[boards]
        return rewards[boards, agents].astype(np.float64)

    def so_far(self, earned: Floats) -> Floats:
        """The training return during an episode, for what has been `earned` in it."""
        return earned * (self._rate * self.as_earned)

    def final(self, game: Game, boards: Ints, agents: Ints, goals: Ints) -> Floats:
        """(n,): the training return of episodes that have just ended. Updates the estimator."""
        rewards = game.rewards()
        earned = self.earned(rewards, boards, agents)
        if not self.internal:
            return earned
        if self.key is None:
            keys = np.array([reward_class(own) for own in rewards[boards, agents].tolist()])
        else:
            keys = outcome_keys(self.role, self.key, game.observe_at(boards, agents), goals)
        self.estimator.update(keys, earned)
        # Shaping counts from 0, and equation 9 from the baseline. Left in, that constant
        # would reward ending the episode early.
        offset = self.so_far(np.array(self.estimator.settings.baseline))
        return self.estimator.internal_reward(keys) + offset
