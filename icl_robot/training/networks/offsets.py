"""Sees each coin and the partner as an offset from the robot. A departure from Uwano (2023).

The board is first mirrored so that the robot stands in its top left eighth, and the colours are
put in one order. Whatever is learned for one position then holds for all 48 that are alike.
"""

from collections.abc import Callable
from functools import partial

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from icl_robot.games.base import Game
from icl_robot.settings.base import Settings
from icl_robot.training.coin_network import CoinNetwork
from icl_robot.training.network import Heads, dense_layers, multi_hot

MOST_DENSE_INPUTS = 1024
"""Up to here, one product with all the inputs is faster than picking out those that are on."""


class Options(Settings):
    width: int = Field(128, ge=1, le=4096)
    layers: int = Field(3, ge=1, le=16)


class _SummedRows(nn.Module):
    """A dense layer and a ReLU on the inputs that are on, at no cost for those that are off."""

    def __init__(self, inputs: int, width: int):
        super().__init__()
        self.rows = nn.Parameter(torch.empty(inputs, width))

    def forward(self, inputs: Tensor) -> Tensor:
        there = (inputs > 0).float()
        if torch.compiler.is_exporting():  # a bag of embeddings would be exported as a loop
            return (there[:, None] @ self.rows[inputs])[:, 0].relu()
        return embedding_bag(inputs, self.rows, mode="sum", per_sample_weights=there).relu()


class Network(CoinNetwork):
    frames: Tensor
    actions: Tensor
    starts: Tensor

    def __init__(self, game: Game, agent: int, options: Options):
        super().__init__(game)
        rules, coins = self.rules, self.rules.coins_per_colour
        row, column = self.row_and_column(torch.arange(rules.rows * rules.columns).float())
        symmetric = not rules.walls
        flip_rows = (2 * row >= rules.rows) & symmetric
        flip_columns = (2 * column >= rules.columns) & symmetric
        new_row = torch.where(flip_rows, rules.rows - 1 - row, row)
        new_column = torch.where(flip_columns, rules.columns - 1 - column, column)
        swap = (new_row > new_column) & (symmetric and rules.rows == rules.columns)
        new_row, new_column = new_row.where(~swap, new_column), new_column.where(~swap, new_row)

        # Seen from a cell, the thing at (r, c) has the offset numbered a * r + b * c + origin.
        above, left = int(new_row.max()), int(new_column.max())
        stride = left + rules.columns
        offsets = (above + rules.rows) * stride
        a = (1 - 2 * flip_rows) * torch.where(swap, 1, stride)
        b = (1 - 2 * flip_columns) * torch.where(swap, stride, 1)
        origin = above * stride + left - a * row - b * column
        place = new_row * (left + 1) + new_column
        self.register_buffer("frames", torch.stack([a, b, origin, place], 1), persistent=False)
        up, leftwards = flip_rows + 2 * swap, flip_columns + 2 * ~swap
        mirrored = [up, up ^ 1, leftwards, leftwards ^ 1, torch.full_like(up, 4)]
        self.register_buffer("actions", torch.stack(mirrored, 1), persistent=False)

        sizes = [offsets] * 4 + [(above + 1) * (left + 1)] + [coins + 1] * 6 + [rules.moves + 1] * 2
        starts = torch.tensor([1, *sizes]).cumsum(0)  # input 0 stands for a gathered coin
        self.inputs = -(-int(starts[-1]) // 32) * 32  # whole vector registers
        repeats = torch.tensor([coins] * 3 + [1] * 10)
        self.register_buffer("starts", starts[:-1].repeat_interleave(repeats), persistent=False)
        layers = [options.width] * options.layers
        if self.inputs <= MOST_DENSE_INPUTS:
            self.spread: Callable[[Tensor], Tensor] = partial(multi_hot, size=self.inputs)
            self.body = dense_layers(self.inputs, *layers)
        else:
            self.spread, self.body = _SummedRows(self.inputs, options.width), dense_layers(*layers)
        nn.init.normal_(next(self.parameters()), std=0.1)
        self.heads = Heads(options.width, len(self.role.actions))

    def features(self, observations: Tensor, goals: Tensor) -> Tensor:
        """The inputs that are on, and last the place of each action among the mirrored ones."""
        seen = observations.float()
        order = self.colour_order(seen)
        me = self.field(seen, "cell")[:, 0].long()
        a, b, origin, place = self.frames.index_select(0, me).split(1, dim=1)
        coins = self.by_colour(seen, "coin_cells", order).flatten(1)
        things = torch.cat([coins, self.field(seen, "partner_cell")], 1)
        row, column = self.row_and_column(things)
        numbers = [
            place,
            self.by_colour(seen, "gathered", order).flatten(1),
            self.by_colour(seen, "partner_gathered", order).flatten(1),
            self.field(seen, "moves_left"),
            self.field(seen, "partner_moves_left"),
        ]
        inputs = torch.cat([a * row + b * column + origin, *numbers], 1) + self.starts
        there = (torch.cat([things, *numbers], 1) + 1).clamp(max=1)
        return torch.cat([(inputs * there).long(), self.actions.index_select(0, me)], 1)

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        inputs, actions = features.flatten(0, 1).split([len(self.starts), 5], dim=1)
        logits, values = self.heads.split(self.body(self.spread(inputs)))
        shape = features.shape[:2]
        return logits.gather(1, actions).unflatten(0, shape), values.unflatten(0, shape), state
