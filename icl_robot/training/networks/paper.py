"""The network of Uwano (2023, section 4.3): 448 + 3 one-hot inputs, dense 64, LSTM 64."""

import torch
from pydantic import Field
from torch import Tensor, nn

from icl_robot.games.base import Game
from icl_robot.games.coin import FIRST_COIN
from icl_robot.settings.base import Settings
from icl_robot.training.coin_network import CoinNetwork
from icl_robot.training.network import Heads, working_type

KINDS = FIRST_COIN + 3


class Options(Settings):
    width: int = Field(64, ge=1, le=4096)


class Network(CoinNetwork):
    colours = 1
    """How many agents' colours are among the inputs, last and mine first."""

    def __init__(self, game: Game, agent: int, options: Options):
        super().__init__(game)
        self.state_size = 2 * options.width
        self.grid_inputs = KINDS * self.rules.rows * self.rules.columns
        self.dense = nn.Linear(self.grid_inputs + 3 * self.colours, options.width)
        self.lstm = nn.LSTM(options.width, options.width)
        self.heads = Heads(options.width, len(self.role.actions))

    def features(self, observations: Tensor, goals: Tensor) -> Tensor:
        grid = self.field(observations, "grid")
        # Colours beyond mine follow the observation, where `read` has put them.
        colours = torch.cat(
            [self.field(observations, "colour"), observations[:, self.role.size :]], 1
        )
        kinds = torch.arange(KINDS, device=grid.device, dtype=grid.dtype)
        planes = (grid[:, None, :] == kinds[:, None]).flatten(1)
        ones = torch.cat([planes, (colours[:, :, None] == kinds[:3]).flatten(1)], 1)
        return ones.to(working_type(ones))

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.recur(self.dense(features), state)

    def recur(self, sums: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The rest of the network, from the dense layer's sums."""
        before = tuple(half.contiguous() for half in state[None].to(sums.dtype).chunk(2, dim=2))
        hidden, after = self.lstm(sums.relu(), before)
        return *self.heads.split(hidden), torch.cat(after, dim=2)[0].float()
