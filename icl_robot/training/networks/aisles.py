"""For the warehouse. It sees only what is near the robot and the slope of its route there, so one
policy serves any map and any fleet."""

import torch
from pydantic import Field
from torch import Tensor

from icl_robot.errors import UserError
from icl_robot.games.base import Game
from icl_robot.games.warehouse.game import MOVING, ROLE, STAY
from icl_robot.settings.base import Settings
from icl_robot.training.network import ActorCritic, Heads, dense_layers, multi_hot

LEVELS = MOVING + STAY + 1
"""Every input is one of this many levels."""


class Options(Settings):
    width: int = Field(128, ge=1, le=4096)


class Network(ActorCritic):
    starts: Tensor

    def __init__(self, game: Game, agent: int, options: Options):
        if game.roles[agent] != ROLE:
            raise UserError(
                f"This network is for the game warehouse, not {game.name}. Use `dense`."
            )
        super().__init__(ROLE)
        inputs = ROLE.fields[0].size + 9 + 2
        self.register_buffer("starts", LEVELS * torch.arange(inputs), persistent=False)
        self.body = dense_layers(LEVELS * inputs, options.width, options.width)
        self.heads = Heads(options.width, len(ROLE.actions))

    def features(self, observations: Tensor, goals: Tensor) -> Tensor:
        routes = torch.unflatten(self.field(observations, "routes"), 1, (-1, 9))
        around = routes.gather(1, goals[:, None, None].expand(-1, 1, 9))[:, 0].float()
        way, held_up = around[:, 4:5], self.field(observations, "held_up").float()
        rough = (torch.cat([way, held_up], 1) * 1.5 + 0.25).sqrt().floor()
        levels = [self.field(observations, "sight").float(), around - way + 2, rough]
        return torch.cat(levels, 1).clamp(0, LEVELS - 1).to(torch.uint8)

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        inputs = multi_hot(features.long() + self.starts, LEVELS * len(self.starts))
        logits, values = self.heads.split(self.body(inputs))
        # The longer a robot is held up the more it tries everything, so no deadlock is for good.
        waited = features.float()[..., -1:]
        bound = 8 / (1 + (waited - 1).relu())
        return bound * (logits / bound).tanh(), values, state
