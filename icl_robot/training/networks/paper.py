"""The network of Uwano (2023, section 4.3): 448 + 3 one-hot inputs, dense 64, LSTM 64."""

from functools import partial
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from icl_robot.games.base import Game
from icl_robot.games.coin.game import EMPTY, FIRST_COIN, ME, PARTNER, WALL
from icl_robot.settings.base import Settings
from icl_robot.training.coin_network import CoinNetwork
from icl_robot.training.network import Heads, working_type

KINDS = FIRST_COIN + 3


class Options(Settings):
    width: int = Field(64, ge=1, le=4096)


def _spare_empty_plane(gradient: Tensor, cells: int) -> Tensor:
    """That plane repeats the other six, and its many ones would drown them, so it stays at zero."""
    return torch.cat([0 * gradient[:, :cells], gradient[:, cells:]], 1)


class _SumOfRows(torch.autograd.Function):
    """(inputs, width) rows and (n, k) indices -> (n, width), where index 0 adds nothing.

    That is a dense layer on one-hot inputs, at a thirtieth of the arithmetic. torch's own backward
    pass for it is slower than the dense one. This one is the same sum, with the roles swapped.
    """

    @staticmethod
    def forward(context: Any, rows: Tensor, indices: Tensor) -> Tensor:
        context.indices, context.inputs = indices.numpy(), len(rows)
        return embedding_bag(indices.int(), rows.detach(), mode="sum")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        flat = context.indices.ravel()
        counts = np.bincount(flat, minlength=context.inputs)
        users = flat.argsort(kind="stable")[counts[0] :] // context.indices.shape[1]
        counts[0] = 0
        bags = torch.from_numpy(users), torch.from_numpy(counts.cumsum() - counts)
        return embedding_bag(bags[0], gradient.contiguous(), bags[1], mode="sum"), None


class _LstmCell(torch.autograd.Function):
    """The gates' (4 width, n) sums, which it overwrites, and the cell -> the hidden state and cell.

    tanh(x) is 2 sigmoid(2x) - 1, which is quicker on a CPU. The candidate's weights hold the 2 of
    2x, and the cell is kept doubled. The backward pass is written out because autograd's would
    join the four gates' gradients in new memory, at a fifth of the time of training.
    """

    @staticmethod
    def forward(context: Any, sums: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        gates = sums.detach().sigmoid_()
        admit, keep, emit, candidate = gates.chunk(4)
        kept = keep * cell
        cell = torch.addcmul(kept, admit, candidate.sub_(0.5), value=4)
        squashed = cell.sigmoid().mul_(2).sub_(1)
        context.parts = gates, kept, squashed
        return emit * squashed, cell

    @staticmethod
    def backward(context: Any, of_hidden: Tensor, of_cell: Tensor) -> tuple[Tensor, Tensor]:
        """Each gate's memory takes that gate's gradient, so this can run only once."""
        (gates, kept, squashed), context.parts = context.parts, None
        admit, keep, emit, centred = gates.chunk(4)
        through = of_hidden * emit
        of_sum = through * squashed
        of_cell = torch.add(of_cell, through.addcmul_(of_sum, squashed, value=-1), alpha=0.5)
        torch.addcmul(of_sum, of_sum, emit, value=-1, out=emit)
        of_earlier_cell = of_cell * keep
        torch.addcmul(kept, kept, keep, value=-1, out=keep).mul_(of_cell)
        through = torch.mul(of_cell, admit, out=through)
        of_sum = torch.mul(through, centred, out=of_sum).mul_(4)
        torch.addcmul(of_sum, of_sum, admit, value=-1, out=admit)
        torch.addcmul(through, of_sum, centred, value=-1, out=centred)
        return gates, of_earlier_cell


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
        """The indices of the inputs that are on, where summing their rows is the quickest way."""
        on_cpu = observations.device.type == "cpu" and not torch.compiler.is_exporting()
        if not (on_cpu and working_type(observations) == torch.float32):
            return self.one_hots(observations)
        seen, cells = observations.numpy().astype(np.int16), self.grid_inputs // KINDS
        span, coins = self.role.span, self.rules.coins_per_colour
        things = np.hstack([seen[:, span(name)] for name in ("cell", "partner_cell", "coin_cells")])
        kinds = np.repeat([ME, PARTNER, *range(FIRST_COIN, KINDS)], [1, 1, coins, coins, coins])
        colours = np.hstack([seen[:, span("colour")], seen[:, self.role.size :]])
        walls = [
            WALL * cells + row * self.rules.columns + column
            for row, column in set(self.rules.walls)
        ]
        indices = [
            (things + (kinds * cells).astype(np.int16)) * (things >= 0),  # a gathered coin is 0
            colours + self.grid_inputs + 3 * np.arange(self.colours),
            np.broadcast_to(np.array(walls, np.int16), (len(seen), len(walls))),
        ]
        return torch.from_numpy(np.hstack(indices).astype(np.int16))

    def one_hots(self, observations: Tensor) -> Tensor:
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
        if features.is_floating_point():
            return self.recur([by_unit(self.dense, each.T) for each in features.unbind()], state)
        # Input 0 lies in the plane of empty cells, whose weights are all 0.
        rows = self.dense.weight.T.contiguous()
        sums = _SumOfRows.apply(rows, features.flatten(0, 1))  # type: ignore[no-untyped-call]
        sums = (sums + self.dense.bias).unflatten(0, features.shape[:2])
        return self.recur([each.T for each in sums.unbind()], state)

    def recur(self, sums: list[Tensor], state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The rest of the network, from the dense layer's (width, n) sums at each time.

        The LSTM is spelled out because torch's own takes three times as long on a CPU. With units
        first, each gate is one block of memory.
        """
        hidden, cell = state.T.to(sums[0].dtype).chunk(2)
        of_inputs, of_hidden = self.gates.weight.chunk(2, 1)
        outputs = []
        for inputs in sums:
            gates = torch.addmm(self.gates.bias[:, None], of_inputs, inputs.relu())
            gates = gates.addmm_(of_hidden.to(gates.dtype), hidden)
            hidden, cell = _LstmCell.apply(gates, cell)  # type: ignore[no-untyped-call]
            outputs.append(by_unit(self.heads, hidden).T)
        every = torch.stack(outputs).float()
        return every[..., :-1], every[..., -1], torch.cat([hidden, cell]).T


def by_unit(layer: nn.Linear, inputs: Tensor) -> Tensor:
    """(inputs, n) -> (outputs, n)"""
    return torch.addmm(layer.bias[:, None], layer.weight, inputs)
