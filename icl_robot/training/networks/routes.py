"""A Coin Game network with a route search built in. A departure from Uwano (2023).

For each guess at the partner's colour and each action, a fixed part of the graph counts the routes
that end with i coins of my colour and j of the guessed one: mine alone, my partner's alone, and
both together. It knows nothing of the reward, and ignores walls, blocking and coins of the third
colour on the way. Dense layers, shared between guesses and actions, learn what to make of that.
"""

from itertools import combinations
from math import comb

import torch
from pydantic import Field
from torch import Tensor, nn

from icl_robot.errors import UserError
from icl_robot.games.base import Game
from icl_robot.games.coin.game import ACTIONS, CoinGame
from icl_robot.games.grid import DIRECTIONS
from icl_robot.settings.base import Settings
from icl_robot.training.coin_network import CoinNetwork
from icl_robot.training.network import dense_layers, working_type

MAX_COINS = 4
"""For each colour. The work doubles with every coin."""
LONGEST_ROUTE = 5
"""In coins. One agent seldom reaches more."""
FAR = 40
"""Beyond any route. Six legs of this length still fit in a byte."""
CHUNK = 128
"""Observations planned at once in training, so that the tables stay in the processor's cache."""


class Options(Settings):
    width: int = Field(64, ge=1, le=1024)
    belief: bool = True
    """Weigh the two guesses by a learned probability, and add the inputs that it needs: for which
    colours the partner's moves so far, and each of my actions, lie on a shortest route."""


class _Lengths(nn.Module):
    """The shortest route through each subset of the coins (Held and Karp 1962).

    The batch comes last here, so that every operation is vectorised across it.
    """

    order: Tensor

    def __init__(self, coins: int):
        super().__init__()
        self.levels = min(coins, LONGEST_ROUTE)
        rows: dict[tuple[tuple[int, ...], int], int] = {}
        masks = [0]
        for size in range(1, self.levels + 1):
            subsets = list(combinations(range(coins), size))
            routes = [(subset, subset[first]) for first in range(size) for subset in subsets]
            rests = [tuple(coin for coin in subset if coin != first) for subset, first in routes]
            onward = [
                (rows[rest, rest[second]], first * coins + rest[second])
                for second in range(size - 1)
                for rest, (_, first) in zip(rests, routes, strict=True)
            ]
            firsts = torch.tensor([first for _, first in routes])
            self.register_buffer(f"firsts{size}", firsts, persistent=False)
            table = torch.tensor(onward, dtype=torch.int64).view(-1, 2).T.contiguous()
            self.register_buffer(f"rests{size}", table[0], persistent=False)
            self.register_buffer(f"legs{size}", table[1], persistent=False)
            rows = {route: row for row, route in enumerate(routes)}
            masks += [sum(1 << coin for coin in subset) for subset in subsets]
        order = torch.full((2**coins,), len(masks))
        order[masks] = torch.arange(len(masks))
        self.register_buffer("order", order, persistent=False)

    def forward(self, between: Tensor, to_first: Tensor) -> Tensor:
        """(coins * coins, n) and (coins, starts, n) distances -> (2 ** coins, starts, n)."""
        nothing = to_first[:1] * 0
        lengths, through = [nothing, to_first], to_first[:, 0] * 0
        for size in range(2, self.levels + 1):
            rests, legs, firsts = (
                self.get_buffer(f"{x}{size}") for x in ("rests", "legs", "firsts")
            )
            onward = through.index_select(0, rests) + between.index_select(0, legs)
            through = onward.unflatten(0, (size - 1, -1)).amin(0)
            whole = to_first.index_select(0, firsts) + through[:, None]
            lengths.append(whole.unflatten(0, (size, -1)).amin(0))
        return torch.cat([*lengths, nothing + FAR]).index_select(0, self.order)


class Network(CoinNetwork):
    neighbours: Tensor
    counts: Tensor
    disjoint: Tensor
    by_size: Tensor
    by_union_size: Tensor
    steps: Tensor
    sized: Tensor

    def __init__(self, game: Game, agent: int, options: Options):
        super().__init__(game)
        assert isinstance(game, CoinGame)
        coins = self.rules.coins_per_colour
        if coins > MAX_COINS or self.rules.moves >= FAR:
            raise UserError(
                f"The routes network plans for at most {MAX_COINS} coins a colour and {FAR - 1} "
                f"moves, not {coins} and {self.rules.moves}. Use `offsets`."
            )
        self.lengths = _Lengths(2 * coins)
        neighbours = torch.from_numpy(game.neighbours(ACTIONS))
        stopped = torch.from_numpy(game.walls)[neighbours]
        size = torch.tensor([subset.bit_count() for subset in range(2**coins)])
        subset, count = torch.arange(2**coins), torch.arange(coins + 1)
        of_size = (size == count[:, None]).float()
        # [k, subset]: the weight of the routes that avoid a subset, in the count of those that
        # leave exactly `coins - k` coins.
        left = range(coins, -1, -1)
        signed = torch.tensor([[(-1) ** (s + k) * comb(s, k) for s in size.tolist()] for k in left])
        buffers = {
            "neighbours": neighbours.where(~stopped, neighbours[:, -1:]),
            "counts": count,
            "disjoint": subset[:, None] & subset == 0,
            "by_size": torch.kron(of_size, of_size),
            "by_union_size": torch.kron(signed, signed),
            "steps": torch.tensor([(0, 0), *(DIRECTIONS.get(each, (0, 0)) for each in ACTIONS)]),
        }
        for name, values in buffers.items():
            self.register_buffer(name, values.float(), persistent=False)
        width = options.width
        self.action_features, self.guess_features = (80, 144) if options.belief else (64, 96)
        self.guess = dense_layers(self.guess_features, width)
        self.both = dense_layers(2 * width, 2 * width)
        self.context = nn.Linear(2 * width, width)
        self.action = nn.Linear(self.action_features, width, bias=False)
        self.worth = dense_layers(width, width)
        self.heads = nn.Linear(width, 2)
        with torch.no_grad():
            self.heads.weight[0] *= 0.01
        self.belief = nn.Linear(2 * width, 1) if options.belief else None
        self.colour_lengths = _Lengths(coins)
        # [k - 1]: the subsets of k coins of one colour, repeated to fill the row.
        sized = [subset[size == k].repeat(6)[:6] for k in range(1, coins + 1)]
        self.register_buffer("sized", torch.stack(sized), persistent=False)

    def features(self, observations: Tensor, goals: Tensor) -> Tensor:
        """(n, guesses, 5 * action_features + guess_features)"""
        if torch.compiler.is_exporting():
            return self._features(observations, torch.float32)  # old onnxruntimes lack byte sums
        parts = observations.float().split(CHUNK)
        return torch.cat([self._features(part, torch.uint8) for part in parts])

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        of_actions, of_guess = features.flatten(0, 1).split(
            [5 * self.action_features, self.guess_features], 2
        )
        guess = self.guess(of_guess)
        both = self.both(torch.cat([guess, guess.roll(1, 1)], 2))
        context = self.context(both)
        hidden = self.action(of_actions.unflatten(2, (5, -1))) + context[:, :, None]
        outputs = self.heads(self.worth(hidden.relu_())).float()
        if self.belief:
            evidence = self.belief(both).float()
            outputs = outputs * (2 * (evidence - evidence.roll(1, 1)).sigmoid()[..., None])
        logits, values = (outputs[:, 0] + outputs[:, 1]).unflatten(0, features.shape[:2]).unbind(3)
        return logits, (values * logits.detach().softmax(2)).sum(2) * 4, state

    def _features(self, seen: Tensor, length_type: torch.dtype) -> Tensor:
        order = self.colour_order(seen)
        coins = self.by_colour(seen, "coin_cells", order).permute(1, 2, 0).contiguous()
        partner, left, partner_left = (
            self.field(seen, name).T
            for name in ("partner_cell", "moves_left", "partner_moves_left")
        )
        after = self.neighbours.index_select(0, self.field(seen, "cell")[:, 0].long()).T
        after = torch.where(after == partner, after[-1:], after)
        row, column = self.row_and_column(coins)
        start_row, start_column = self.row_and_column(torch.cat([after, partner]))
        gone = (coins < 0) * float(FAR)

        def distance(from_row: Tensor, from_column: Tensor) -> Tensor:
            """(3, coins, starts, n)"""
            steps = (row[:, :, None] - from_row).abs() + (column[:, :, None] - from_column).abs()
            return (steps + gone[:, :, None]).clamp(max=FAR)

        to_coins = distance(start_row, start_column)
        pair_row, pair_column, pair_gone = map(_paired, (row, column, gone))
        between = (pair_row[:, None] - pair_row).abs() + (pair_column[:, None] - pair_column).abs()
        between = (between + pair_gone).clamp(max=FAR).flatten(0, 1)
        lengths = self.lengths(between.to(length_type), _paired(to_coins).to(length_type))
        moves = torch.cat([(left - 1).clamp(min=0).expand(5, -1), partner_left]).repeat(1, 2)
        within = (lengths <= moves.to(length_type)).float()
        mine, theirs = (
            self.by_colour(seen, each, order) for each in ("gathered", "partner_gathered")
        )
        ways = self._route_counts(within, _paired((mine + theirs).permute(1, 2, 0)).long())

        # Has the partner been walking straight at the coins of a colour?
        walked = self.steps[self.field(seen, "partner_moves").long() + 1].sum(1).T
        came_from = distance(start_row[5:] - walked[:1], start_column[5:] - walked[1:])
        nearer, pull = came_from - to_coins[:, :, 5:], (-0.4 * to_coins).exp()
        straight = (nearer == self.rules.moves - partner_left) * pull[:, :, 5:]
        approach = [straight.amax(1), straight.sum(1), (nearer * pull[:, :, 5:]).sum(1) / 2]
        nearest = [came_from.amin(1).clamp(max=8) / 4, to_coins[:, :, 5:].amin(1).clamp(max=8) / 4]
        held = torch.cat([mine, theirs], 2).permute(1, 2, 0)
        of_colours = torch.cat([*approach, *nearest, held / 2, held.clamp(max=1)], 1)
        clocks = torch.cat([left, partner_left]).repeat(1, 2)
        thresholds = torch.arange(8, device=seen.device)[:, None, None]
        clocks = torch.cat([clocks / self.rules.moves, (clocks > thresholds).flatten(0, 1)])
        of_guess = torch.cat([_guessed(of_colours).flatten(0, 1), clocks])

        close = [(1 - (to_coins[:, :, :5] - k).abs()).relu().sum(1) for k in range(3)]
        around = _guessed(torch.stack([*close, pull[:, :, :5].sum(1)], 1)).flatten(0, 1)
        apart = (start_row[:5] - start_row[5:]).abs() + (start_column[:5] - start_column[5:]).abs()
        body = torch.stack([(-0.5 * apart).exp(), (after == after[-1:]).float()]).repeat(1, 1, 2)
        of_actions = torch.cat([around, body]).permute(2, 1, 0).to(ways.dtype)

        if self.belief:
            starts = torch.cat([to_coins, came_from], 2)
            mine_on, theirs_on = self._on_route(row, column, gone, starts, left, partner_left)
            of_actions = torch.cat([of_actions, mine_on.permute(2, 1, 0).to(ways.dtype)], 2)
            of_guess = torch.cat([of_guess, theirs_on])

        of_actions = _padded([ways[:, :5], ways[:, 5:10], of_actions], self.action_features)
        of_guess = _padded(
            [ways[:, 9], ways[:, 10], of_guess.T.to(ways.dtype)], self.guess_features
        )
        rows = torch.cat([of_actions.flatten(1), of_guess], 1)
        return torch.unflatten(rows, 0, (2, -1)).transpose(0, 1)

    def _on_route(
        self,
        row: Tensor,
        column: Tensor,
        gone: Tensor,
        to_coins: Tensor,
        left: Tensor,
        partner_left: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """For each colour and each k: whether moves lie on a shortest route to k of its coins.

        to_coins is (3, coins, 7, n), from my cell after each action, my partner's cell, and the
        cell where it began. Returns (features, 5, 2 n) for my actions, and (features, 2 n) for my
        partner's moves so far.
        """
        between = (row[:, None] - row[:, :, None]).abs() + gone[:, None]
        between = between + (column[:, None] - column[:, :, None]).abs()
        lengths = self.colour_lengths(
            between.permute(1, 2, 0, 3).flatten(0, 1).flatten(1),
            to_coins.permute(1, 2, 0, 3).flatten(2),
        )
        shortest = lengths.index_select(0, self.sized.flatten()).unflatten(0, self.sized.shape)
        shortest = shortest.amin(1).unflatten(2, (3, -1)).permute(2, 0, 1, 3)
        after, now, at_first = shortest.split([5, 1, 1], 2)
        mine = (after < after[:, :, 4:]) & (after < left)
        could, made = at_first <= self.rules.moves, self.rules.moves - partner_left
        theirs = torch.cat([could, could & (now + made == at_first), now <= partner_left], 2)
        return _guessed(mine.float()).flatten(0, 1), _guessed(theirs.float()).flatten(0, 2)

    def _route_counts(self, within: Tensor, held: Tensor) -> Tensor:
        """How many routes reach each pair of totals, squashed into [0, 1).

        within is (subsets, 6, n): which subsets of the coins I can gather after each action, and
        which my partner can. held is (2, n). Returns (n, 11, totals): mine alone after each action,
        ours together after each action, and my partner's alone.

        Pairs of routes are counted by inclusion and exclusion: the pairs that both avoid a set of
        coins are a product of two counts. float32 holds every sum exactly.
        """
        counts, side = len(self.counts), len(self.disjoint)
        with torch.autocast(within.device.type, enabled=False):
            avoiding = self.disjoint @ torch.unflatten(within.flatten(1), 0, (side, side))
            avoiding = (self.disjoint @ avoiding.flatten(1)).view(side * side, 6, -1)
            pairs = (avoiding[:, :5] * avoiding[:, 5:]).flatten(1)
            together = (self.by_union_size @ pairs).view(counts * counts, 5, -1)
            alone = (self.by_size @ within.flatten(1)).view(counts * counts, 6, -1)
        routes = torch.cat([alone[:, :5], together, alone[:, 5:]], 1)
        routes = (routes / (routes + 0.5)).to(working_type(within)).permute(2, 1, 0)
        to_come = (self.counts.long() - held[:, :, None]).clamp(min=0)
        place = (to_come[1][:, :, None] * counts + to_come[0][:, None]).flatten(1)
        return torch.gather(routes, 2, place[:, None].expand(-1, 11, -1))


def _guessed(by_colour: Tensor) -> Tensor:
    """(3, ..., n) -> (3, ..., 2 n): my colour, the guessed one and the other, for both guesses."""
    swapped = torch.cat([by_colour[:1], by_colour[2:], by_colour[1:2]])
    return torch.cat([by_colour, swapped], -1)


def _paired(by_colour: Tensor) -> Tensor:
    """(3, k, ..., n) -> (2 k, ..., 2 n): my colour and the guessed one, for both guesses."""
    return _guessed(by_colour)[:2].flatten(0, 1)


def _padded(parts: list[Tensor], size: int) -> Tensor:
    joined = torch.cat(parts, -1)
    return nn.functional.pad(joined, (0, size - joined.shape[-1]))
