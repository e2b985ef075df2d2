"""Dense layers on the observation as it comes, for any game."""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import one_hot

from icl_robot.games.base import Game
from icl_robot.settings.base import Settings
from icl_robot.training.network import ActorCritic, Heads, dense_layers


class Options(Settings):
    width: int = Field(128, ge=1, le=4096)
    layers: int = Field(2, ge=1, le=16)


class Network(ActorCritic):
    """Fields with both bounds are scaled to [-1, 1]. A chosen goal is appended, one-hot."""

    centre: Tensor
    gain: Tensor

    def __init__(self, game: Game, agent: int, options: Options):
        super().__init__(role := game.roles[agent])
        low, high = torch.from_numpy(role.bounds)
        bounded = (high > low) & (high - low < 1e6)
        centre, reach = ((low + high) / 2).where(bounded, 0), ((high - low) / 2).where(bounded, 1)
        gain = 1 / reach
        if game.outcome_field:
            gain[role.span(game.outcome_field)] = 0  # a label, whose size means nothing
        self.register_buffer("centre", centre.float(), persistent=False)
        self.register_buffer("gain", gain.float(), persistent=False)
        self.body = dense_layers(role.size + len(role.goals), *[options.width] * options.layers)
        self.heads = Heads(options.width, len(role.actions))

    def features(self, observations: Tensor, goals: Tensor) -> Tensor:
        scaled = (observations.float() - self.centre) * self.gain
        if self.role.goals:
            return torch.cat([scaled, one_hot(goals, len(self.role.goals)).float()], dim=1)
        return scaled

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return *self.heads.split(self.body(features)), state
