"""The network of Uwano (2023, section 4.3): 448 + 3 one-hot inputs, dense 64, LSTM 64."""

from functools import partial

import torch
from pydantic import Field
from torch import Tensor, nn

from icl_robot.games.base import Game
from icl_robot.games.coin import EMPTY, FIRST_COIN, ME
from icl_robot.settings.base import Settings
from icl_robot.training.coin_network import CoinNetwork
from icl_robot.training.network import Heads, working_type

KINDS = FIRST_COIN + 3


class Options(Settings):
    width: int = Field(64, ge=1, le=4096)


def _spare_empty_plane(gradient: Tensor, cells: int) -> Tensor:
    """That plane repeats the other six, and its many ones would drown them, so it stays at zero."""
    return torch.cat([0 * gradient[:, :cells], gradient[:, cells:]], 1)


class Network(CoinNetwork):
    colours = 1
    """How many agents' colours are among the inputs, last and mine first."""

    def __init__(self, game: Game, agent: int, options: Options):
        super().__init__(game)
        self.state_size = 2 * options.width
        self.grid_inputs = KINDS * self.rules.rows * self.rules.columns
        self.dense = nn.Linear(self.grid_inputs + 3 * self.colours, options.width)
        self.gates = nn.Linear(2 * options.width, 4 * options.width)
        self.heads = Heads(options.width, len(self.role.actions))
        with torch.no_grad():
            # Each layer starts with outputs as large as its inputs (LeCun et al. 1998).
            for layer in (self.dense, self.gates, self.heads):
                nn.init.normal_(layer.weight, std=layer.in_features**-0.5)
                nn.init.zeros_(layer.bias)
            self.gates.weight[-options.width :] *= 2
            # A coin means nothing without my cell and my colour, so those start out the loudest.
            planes = self.dense.weight[:, : self.grid_inputs].unflatten(1, (KINDS, -1))
            planes *= 0.5
            planes[:, ME] *= 6
            self.dense.weight[:, self.grid_inputs :] *= 6
            planes[:, EMPTY] = 0
        self.dense.weight.register_hook(partial(_spare_empty_plane, cells=planes.shape[2]))

    def features(self, observations: Tensor, goals: Tensor) -> Tensor:
        seen = observations.to(working_type(observations))
        # Colours beyond mine follow the observation, where `read` has put them.
        colours = torch.cat([self.field(seen, "colour"), seen[:, self.role.size :]], 1)
        kinds = torch.arange(KINDS, device=seen.device, dtype=seen.dtype)
        pairs = (self.field(seen, "grid")[:, None], kinds[:, None]), (colours[..., None], kinds[:3])
        if torch.compiler.is_exporting():
            return torch.cat([(a == b).flatten(1) for a, b in pairs], 1).to(seen.dtype)
        # Written straight into their places and type, the ones and zeros take a tenth of the time.
        ones = seen.new_empty(len(seen), self.dense.in_features)
        torch.eq(*pairs[0], out=ones[:, : self.grid_inputs].unflatten(1, (KINDS, -1)))
        torch.eq(*pairs[1], out=ones[:, self.grid_inputs :].unflatten(1, (-1, 3)))
        return ones

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.recur([by_unit(self.dense, each.T) for each in features.unbind()], state)

    def recur(self, sums: list[Tensor], state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The rest of the network, from the dense layer's (width, n) sums at each time.

        The LSTM is spelled out because torch's own, and its tanh, take three times as long on a
        CPU. tanh(x) is 2 sigmoid(2x) - 1, and for the candidate the weights hold the 2 of 2x.
        The cell is kept doubled for the same reason. With units first, each gate is one block.
        """
        hidden, cell = state.T.to(sums[0].dtype).chunk(2)
        outputs = []
        for inputs in sums:
            gates = by_unit(self.gates, torch.cat([inputs.relu(), hidden])).sigmoid()
            admit, keep, emit, candidate = gates.chunk(4)
            cell = torch.addcmul(keep * cell, admit, candidate - 0.5, value=4)
            squashed = cell.sigmoid()
            hidden = emit * (squashed + squashed - 1)
            outputs.append(by_unit(self.heads, hidden).T)
        every = torch.stack(outputs).float()
        return every[..., :-1], every[..., -1], torch.cat([hidden, cell]).T


def by_unit(layer: nn.Linear, inputs: Tensor) -> Tensor:
    """(inputs, n) -> (outputs, n)"""
    return torch.addmm(layer.bias[:, None], layer.weight, inputs)
