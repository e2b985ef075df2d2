"""The networks of Lim et al. (2020, Figure 1), and the two agents that are made of them."""

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from icl_robot.games.juiced.entities import (
    ACTIONS,
    FACINGS,
    HUMAN,
    LOADS,
    ORDERS,
    POSES,
    ROBOT,
    SYMBOLS,
)
from icl_robot.games.juiced.game import JuicedGame
from icl_robot.training.network import dense_layers, multi_hot

CHANNELS = 32
MEMORY = 64
DEED_GAIN = 8
"""Lets the two inputs of a move weigh as much as the grid's hundreds."""
THETA, OWN_CLOCK = slice(-4, -2), -2
"""Where a situation holds the order or the belief, and the agent's moves left."""


def _traits() -> Tensor:
    """(entities, traits). Poses share weights, so a walk is not learned anew for each facing."""
    pose = torch.arange(POSES)
    load, facing = one_hot(pose // len(FACINGS)), one_hot(pose % len(FACINGS))
    agent = torch.cat([torch.full((POSES, 1), 0.7), 0.7 * load, 0.5 * facing], 1)
    traits: Tensor = torch.block_diag(torch.eye(len(SYMBOLS)), agent, agent)
    return traits


class GridEncoder(nn.Module):
    """A 1x1 convolution of the one-hot entity planes, then a 3x3 one: (n, cells) -> (n, size)."""

    def __init__(self, game: JuicedGame):
        super().__init__()
        self.shape = rows, columns = game.rows, game.columns
        kernel = min(rows, 3), min(columns, 3)
        places = (rows - kernel[0] + 1) * (columns - kernel[1] + 1)
        # A small level leaves the 3x3 kernel few places, so it gets more channels instead.
        channels = max(CHANNELS, 128 // places)
        self.size = channels * places
        self.traits: Tensor
        self.register_buffer("traits", _traits(), persistent=False)
        self.each_cell = nn.Parameter(torch.randn(self.traits.shape[1], CHANNELS))
        self.around = nn.Conv2d(CHANNELS, channels, kernel)
        self.around.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.furniture: Tensor
        self.register_buffer("furniture", torch.tensor(game.furniture), persistent=False)

    def forward(self, grid: Tensor) -> Tensor:
        table = self.traits @ self.each_cell  # on one-hot planes, a 1x1 convolution is a look-up
        cells = table.index_select(0, grid.long().flatten()).view(-1, *self.shape, CHANNELS)
        # Most cells never change. Left in, they swamp the few that do, and learning crawls.
        changes = cells - table[self.furniture].view(*self.shape, CHANNELS)
        hidden: Tensor = self.around(changes.permute(0, 3, 1, 2))
        return hidden.permute(0, 2, 3, 1).flatten(1).relu()


class QNetwork(nn.Module):
    """Q(s, a, theta). A situation is a row of the grid, theta, and the two agents' moves left."""

    def __init__(self, game: JuicedGame, width: int):
        super().__init__()
        self.cells, self.moves = game.rows * game.columns, game.level.moves
        self.situation_size = self.cells + len(ORDERS) + 2
        self.encoder = GridEncoder(game)
        self.body = dense_layers(self.encoder.size + len(ORDERS) + 2 * self.moves, width, width)
        self.head = nn.Linear(width, 2 * (1 + len(ACTIONS)))
        with torch.no_grad():  # rewards are rare at first, and any initial noise would bury them
            self.head.weight *= 0.01
            self.head.bias.zero_()

    def forward(self, situations: Tensor) -> Tensor:
        """(n, situation_size) -> (n, actions)"""
        return self.shares(situations).sum(1)

    def shares(self, situations: Tensor) -> Tensor:
        """(n, agents, actions): what each agent will earn, as a value and advantages."""
        grid, theta, clocks = situations.split([self.cells, len(ORDERS), 2], dim=1)
        seen = self.encoder(grid)
        left = (clocks[..., None] > torch.arange(self.moves, device=clocks.device)).flatten(1)
        inputs = seen, (2 * theta - 1).to(seen.dtype), (left / self.moves**0.5).to(seen.dtype)
        outputs: Tensor = self.head(self.body(torch.cat(inputs, 1))).float().unflatten(1, (2, -1))
        value, gains = outputs[..., :1], outputs[..., 1:]
        return value + gains - gains.mean(-1, keepdim=True)


class BeliefNetwork(nn.Module):
    """The private-information network (PIN). It takes one step for each move of the human's."""

    def __init__(self, game: JuicedGame):
        super().__init__()
        self.encoder = GridEncoder(game)
        self.gru = nn.GRUCell(self.encoder.size + len(ACTIONS) + len(LOADS), MEMORY)
        self.head = nn.Sequential(dense_layers(MEMORY, 32), nn.Linear(32, len(ORDERS)))

    def inputs(self, grids: Tensor, moves: Tensor, loads: Tensor) -> Tensor:
        """(n, cells), (n,), (n,) -> (n, the GRU's input size).

        The load after the move is on the grid too, unless the human has moved again since.
        """
        deeds = torch.stack([moves.clamp(min=0), len(ACTIONS) + loads.clamp(min=0)], 1)
        marks = DEED_GAIN * multi_hot(deeds, len(ACTIONS) + len(LOADS))
        return torch.cat([self.encoder(grids), marks], 1)

    def belief(self, memory: Tensor) -> Tensor:
        logits: Tensor = self.head(memory)
        return logits.float().softmax(-1)

    def forward(self, grids: Tensor, moves: Tensor, loads: Tensor) -> Tensor:
        """(n, time, ...) -> (n, 1 + time, orders): at first, and after each move."""
        inputs = self.inputs(grids.flatten(0, 1), moves.flatten(), loads.flatten())
        memories = [torch.zeros(len(moves), MEMORY, device=moves.device)]
        for each in inputs.unflatten(0, moves.shape).unbind(1):
            memories.append(self.gru(each, memories[-1]))
        return self.belief(torch.stack(memories, 1))


class Human(nn.Module):
    """The surrogate, as it is exported: a Q-network that is given the true order."""

    def __init__(self, game: JuicedGame, width: int):
        super().__init__()
        self.role = game.roles[HUMAN]
        self.q = QNetwork(game, width)

    def situation(self, observations: Tensor) -> Tensor:
        grid, order, mine, theirs = (
            observations[:, self.role.span(name)]
            for name in ("grid", "order", "moves_left", "partner_moves_left")
        )
        return torch.cat([grid, one_hot(order[:, 0].long(), len(ORDERS)), mine, theirs], 1)

    def forward(self, observations: Tensor, state: Tensor, goals: Tensor) -> tuple[Tensor, Tensor]:
        return self.q(self.situation(observations)), state


class Robot(nn.Module):
    """The robot, as it is exported. The ablation has no PIN, and so no belief and no state.

    The state is the GRU's memory and the number of the human's moves that it has read. Each turn
    reads the oldest unread move, if there is one: the belief changes only on what the human does,
    and a robot that is slower than the human misses nothing, but catches up while it waits.
    """

    def __init__(self, game: JuicedGame, width: int, predicts: bool):
        super().__init__()
        self.role = game.roles[ROBOT]
        self.q = QNetwork(game, width)
        self.pin = BeliefNetwork(game) if predicts else None
        self.state_size = (MEMORY + 1) * predicts

    def watch(self, observations: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The next state, and the belief."""
        assert self.pin
        grid, left, moves, loads = (
            observations[:, self.role.span(name)]
            for name in ("grid", "partner_moves_left", "partner_moves", "partner_loads")
        )
        memory, read = state.split([MEMORY, 1], dim=1)
        news = read < self.q.moves - left
        oldest = read.clamp(max=self.q.moves - 1).long()
        inputs = self.pin.inputs(grid, moves.gather(1, oldest)[:, 0], loads.gather(1, oldest)[:, 0])
        memory = torch.where(news, self.pin.gru(inputs, memory), memory)
        return torch.cat([memory, read + news.float()], 1), self.pin.belief(memory)

    def situation(self, observations: Tensor, belief: Tensor, read: Tensor) -> Tensor:
        """A move of the human's that is unread counts as still to come."""
        grid, mine = (observations[:, self.role.span(name)] for name in ("grid", "moves_left"))
        return torch.cat([grid, belief, mine, self.q.moves - read], 1)

    def forward(self, observations: Tensor, state: Tensor, goals: Tensor) -> tuple[Tensor, ...]:
        if self.pin is None:
            made = self.q.moves - observations[:, self.role.span("partner_moves_left")]
            unsure = torch.full_like(made, 1 / len(ORDERS)).repeat(1, len(ORDERS))
            return self.q(self.situation(observations, unsure, made)), state
        state, belief = self.watch(observations, state)
        return self.q(self.situation(observations, belief, state[:, MEMORY:])), state, belief
