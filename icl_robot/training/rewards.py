"""What an agent learns from: the game's reward, or ICL's internal one."""

from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from icl_robot.errors import UserError, suggest
from icl_robot.estimator import Estimator
from icl_robot.games.base import Game
from icl_robot.policy.card import GOAL_KEY, default_estimator, default_key, outcome_keys
from icl_robot.settings.base import Settings, parse
from icl_robot.settings.choice import Choice
from icl_robot.training.rollout import Episodes

_KEYS = {"team": None, "icl": None, "partner_aware_icl": "partner_aware_outcome"}


class Options(Settings):
    key: str | None = None
    """The observation field that keys the estimator. By default, the game's own choice."""
    paid: Literal["as_earned", "at_end"] = "as_earned"
    """The internal reward is paid at the end regardless, in a game that pays only then."""
    forgetting: float = Field(1.0, gt=0, le=1)
    """What a key's history still weighs after each visit, in training."""
    sigma_floor: float | None = Field(None, gt=0)
    """The least sigma. By default, the game's reward scale."""


class Reward:
    """Pays the agents of one network."""

    def __init__(self, choice: Choice, game: Game, agent: int):
        if choice.name not in _KEYS:
            raise UserError(f"There is no reward {choice.name!r}. {suggest(choice.name, _KEYS)}")
        self.options = options = parse(Options, choice.options, f"reward {choice.name}")
        self.internal = choice.name != "team"
        self.role = game.roles[agent]
        self.key = options.key or _KEYS[choice.name] or default_key(game, agent)
        if self.internal and self.key is None:
            raise UserError(
                f"ICL keeps mu and sigma for each outcome, and the game {game.name} names none. "
                "Set reward.key to an integer field of the observation, or use `reward: team`."
            )
        outcome_keys(self.role, self.key, np.zeros((1, self.role.size)))  # refuses a bad key now
        in_view = self.key is not None and not (self.key == GOAL_KEY and self.role.goals)
        self.key_index = self.role.index(self.key) if self.key and in_view else 0
        can_follow = not self.internal or (in_view and not game.pays_at_end)
        self.as_earned = options.paid == "as_earned" and can_follow
        self.robot_settings = default_estimator(game, options.sigma_floor)
        in_training = self.robot_settings.model_copy(update={"forgetting": options.forgetting})
        self.estimator = Estimator(in_training)

    def pay(self, episodes: Episodes) -> Tensor:
        """(time, n): the reward that follows each move."""
        totals = episodes.rewards
        if self.internal:
            keys = outcome_keys(self.role, self.key, episodes.final_observations, episodes.goals)
            self.estimator.update(keys, totals)
            totals = self.estimator.internal_reward(keys)
        total, earned = torch.from_numpy(totals).to(episodes.values), episodes.earned
        if self.internal and self.as_earned:
            # Each move is paid the change in what its key would be worth, were the episode to end.
            worth = self.estimator.internal_reward(episodes.noted.cpu().numpy())
            earned = torch.from_numpy(worth).to(earned)
        so_far = torch.where(episodes.moved > 0, earned * self.as_earned, total)
        return so_far.diff(dim=0, append=total[None])


class Targets(NamedTuple):
    """Both losses are scaled by their spread over the batch, to suit rewards of any size."""

    advantages: Tensor
    """(time, n), with mean 0 and deviation 1."""
    returns: Tensor
    value_weight: Tensor


def targets(rewards: Tensor, episodes: Episodes, discount: float, trace: float) -> Targets:
    """By generalised advantage estimation. With a trace of 1 that is the return less the value."""
    values, moved = episodes.values.detach(), episodes.moved > 0
    gains = rewards - values
    gains[:-1] += discount * values[1:]
    for time in reversed(range(len(gains) - 1)):
        gains[time] += discount * trace * gains[time + 1]
    returns = gains + values
    spread, mean = torch.std_mean(gains[moved], correction=0)
    weight = 1 / (returns[moved].var(correction=0) + spread**2 + mean**2 + 1e-8)
    return Targets((gains - mean) / (spread + 1e-8), returns, weight)
