"""Action spaces, in numpy: a choice of one, several choices, or a bounded vector.

A policy gives `scores`, and the space turns them into an action. training/distributions.py is the
same in torch.
"""

import math
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from icl_robot.errors import UserError

NO_ACTION = -1
"""Stands for an agent that does not act in a step. Unlike an idle action, it uses up no move."""
MASKED_SCORE = -1e30
"""The score of a forbidden action. It stands for minus infinity, which JSON cannot hold."""

Choose = Literal["sample", "argmax"]
ActionValue = int | tuple[float, ...]
"""One action as messages hold it: an index, or else one number for each element."""
Actions = NDArray[Any]
"""(batch, *space.shape)"""

_BITS = 2**64 - 1


def mix(bits: Any) -> Any:
    """One round of SplitMix64, on a Python int or a uint64 array."""
    bits = (bits + 0x9E3779B97F4A7C15) & _BITS
    bits = ((bits ^ bits >> 30) * 0xBF58476D1CE4E5B9) & _BITS
    bits = ((bits ^ bits >> 27) * 0x94D049BB133111EB) & _BITS
    return bits ^ bits >> 31


def _more_draws(draws: Any, count: int) -> NDArray[np.float64]:
    """(batch, count) independent numbers in [0, 1), fixed by one such number for each row."""
    seeds = mix((np.atleast_1d(draws) * 2**53).astype(np.uint64))
    more: NDArray[np.float64] = mix(seeds[:, None] ^ np.arange(count, dtype=np.uint64)) >> 11
    return more / 2**53


class ActionSpace(ABC):
    """`draws` are numbers in [0, 1): one for each row of a batch, or one for all."""

    names: tuple[str, ...]
    """Of the actions in a choice of one, and otherwise of an action's elements."""
    shape: tuple[int, ...]
    """Of one action."""
    layout: str
    """The space in one line, as part of `Role.layout`."""
    mask_size: int
    """How many flags an action mask has. 0 where nothing can be masked."""

    @abstractmethod
    def score_size(self, choose: Choose) -> int:
        """How many scores a policy gives for one observation."""

    @abstractmethod
    def pick(self, scores: NDArray[Any], choose: Choose, draws: Any) -> Actions:
        """Sample from (batch, score_size) scores, or take the most likely action."""

    @abstractmethod
    def log_prob(self, scores: NDArray[Any], actions: Actions) -> NDArray[np.float64]:
        """(batch,): the log-probability of each action under `choose: sample`."""

    @abstractmethod
    def contains(self, action: ActionValue) -> bool: ...

    @abstractmethod
    def could_pick(
        self, scores: NDArray[Any], slack: NDArray[Any], choose: Choose, draw: float, action: Any
    ) -> bool:
        """Whether one row of scores, each moved by up to its `slack`, can lead to this action."""

    def random(self, draws: Any, mask: NDArray[Any] | None = None) -> Actions:
        """Uniform among the allowed actions."""
        scores = np.zeros((np.size(draws), self.mask_size), np.float32)
        return self.pick(scores if mask is None else masked(scores, mask), "sample", draws)

    def value(self, action: Any) -> ActionValue:
        """One row of a batch of actions, as messages hold it."""
        return tuple(map(float, action)) if self.shape else int(action)

    def check(self, action: ActionValue) -> None:
        if not self.contains(action):
            raise UserError(f"It is {reprlib.repr(action)}; the actions are {self}.")

    def describe(self, action: ActionValue) -> str:
        """Such as `left`, or `linear.x=0.2 angular.z=-1`. Any other value is shown as it is."""
        if not self.contains(action):
            return reprlib.repr(action)
        if not isinstance(action, tuple):
            return self.names[action]
        return " ".join(f"{name}={each:.6g}" for name, each in zip(self.names, action, strict=True))

    def __str__(self) -> str:
        return self.layout.replace(",", ", ")


def masked(scores: NDArray[Any], mask: NDArray[Any]) -> NDArray[Any]:
    """Scores under which no action is picked whose flag in `mask` is 0."""
    return np.where(mask != 0, scores, np.float32(MASKED_SCORE))


class Discrete(ActionSpace):
    """A choice of one. The scores are logits or Q-values, and an action is an index."""

    def __init__(self, names: Sequence[str]):
        self.names, self.shape = tuple(names), ()
        self.layout, self.mask_size = ",".join(names), len(names)

    def score_size(self, choose: Choose) -> int:
        return self.mask_size

    def pick(self, scores: NDArray[Any], choose: Choose, draws: Any) -> Actions:
        return _pick_one(scores, choose, draws)

    def log_prob(self, scores: NDArray[Any], actions: Actions) -> NDArray[np.float64]:
        return _log_prob_of_one(scores, actions)

    def could_pick(
        self, scores: NDArray[Any], slack: NDArray[Any], choose: Choose, draw: float, action: Any
    ) -> bool:
        return _could_pick_one(scores, slack, choose, draw, action)

    def contains(self, action: ActionValue) -> bool:
        return not isinstance(action, tuple) and 0 <= action < self.mask_size

    def __str__(self) -> str:
        return str(dict(enumerate(self.names)))


class MultiDiscrete(ActionSpace):
    """Several choices at once. The scores are each choice's, joined, and so is a mask."""

    def __init__(self, names: Sequence[str], sizes: Sequence[int]):
        self.names, self.shape, self.sizes = tuple(names), (len(names),), tuple(sizes)
        self.layout = ",".join(f"{name}[{size}]" for name, size in zip(names, sizes, strict=True))
        self.mask_size = sum(sizes)
        self.spans = [slice(*edges) for edges in pairwise(accumulate(sizes, initial=0))]

    def score_size(self, choose: Choose) -> int:
        return self.mask_size

    def pick(self, scores: NDArray[Any], choose: Choose, draws: Any) -> Actions:
        each = zip(self.spans, _more_draws(draws, len(self.spans)).T, strict=True)
        return np.stack([_pick_one(scores[:, span], choose, draw) for span, draw in each], axis=1)

    def log_prob(self, scores: NDArray[Any], actions: Actions) -> NDArray[np.float64]:
        each = zip(self.spans, actions.T, strict=True)
        total: NDArray[np.float64] = np.sum(
            [_log_prob_of_one(scores[:, span], chosen) for span, chosen in each], axis=0
        )
        return total

    def could_pick(
        self, scores: NDArray[Any], slack: NDArray[Any], choose: Choose, draw: float, action: Any
    ) -> bool:
        each = zip(self.spans, _more_draws(draw, len(self.spans))[0], action, strict=True)
        return all(
            _could_pick_one(scores[span], slack[span], choose, own_draw, int(taken))
            for span, own_draw, taken in each
        )

    def contains(self, action: ActionValue) -> bool:
        if not isinstance(action, tuple) or len(action) != len(self.sizes):
            return False
        return all(
            0 <= x < size and x == int(x) for x, size in zip(action, self.sizes, strict=True)
        )


class Box(ActionSpace):
    """A bounded vector. An action is clipped to the bounds, of which None leaves a side open.

    With `choose: argmax` the scores are the vector itself. With `choose: sample` they are the means
    of a Gaussian, followed by the logs of its standard deviations.
    """

    mask_size = 0

    def __init__(self, names: Sequence[str], bounds: Sequence[tuple[float | None, float | None]]):
        self.names, self.shape = tuple(names), (len(names),)
        self.low = np.array([-math.inf if low is None else low for low, _ in bounds])
        self.high = np.array([math.inf if high is None else high for _, high in bounds])
        elements = zip(names, self.low, self.high, strict=True)
        self.layout = ",".join(f"{name}[{low:g}..{high:g}]" for name, low, high in elements)
        closed = np.isfinite(self.low) & np.isfinite(self.high)
        low, high = np.where(closed, self.low, -1), np.where(closed, self.high, 1)
        self.centre, self.radius = ((low + high) / 2).clip(self.low, self.high), (high - low) / 2
        """The middle of each range and half its width. An open range counts as 2 wide."""

    def score_size(self, choose: Choose) -> int:
        return len(self.names) * (2 if choose == "sample" else 1)

    def pick(self, scores: NDArray[Any], choose: Choose, draws: Any) -> Actions:
        size = len(self.names)
        values = scores[:, :size]
        if choose == "sample":
            first, second = np.split(_more_draws(draws, 2 * size), 2, axis=1)
            noise = np.sqrt(-2 * np.log1p(-first)) * np.cos(2 * np.pi * second)  # Box-Muller
            values = values + np.exp(scores[:, size:]) * noise
        return self.clip(values)

    def clip(self, values: NDArray[Any]) -> Actions:
        clipped: Actions = np.minimum(np.maximum(values, self.low), self.high)
        return clipped

    def log_prob(self, scores: NDArray[Any], actions: Actions) -> NDArray[np.float64]:
        """The Gaussian's density, before clipping."""
        means, log_stds = np.split(scores.astype(np.float64), 2, axis=1)
        each = -0.5 * ((actions - means) / np.exp(log_stds)) ** 2 - log_stds
        total: NDArray[np.float64] = (each - 0.5 * math.log(2 * math.pi)).sum(axis=1)
        return total

    def could_pick(
        self, scores: NDArray[Any], slack: NDArray[Any], choose: Choose, draw: float, action: Any
    ) -> bool:
        of_means = np.arange(len(scores)) < len(self.names)
        signs = np.array([np.where(of_means, mean, std) for mean in (-1, 1) for std in (-1, 1)])
        extremes = self.pick(scores + signs * slack, choose, draw)
        return bool(((extremes.min(axis=0) <= action) & (action <= extremes.max(axis=0))).all())

    def random(self, draws: Any, mask: NDArray[Any] | None = None) -> Actions:
        return self.clip(self.centre + self.radius * (2 * _more_draws(draws, len(self.names)) - 1))

    def contains(self, action: ActionValue) -> bool:
        if not isinstance(action, tuple) or len(action) != len(self.names):
            return False
        return bool((np.isfinite(action) & (self.low <= action) & (action <= self.high)).all())


def _pick_one(scores: NDArray[Any], choose: Choose, draws: Any) -> Actions:
    if choose == "argmax":
        best: Actions = scores.argmax(axis=1)
        return best
    # Logs of the running sums of the softmax, which no size of score overflows.
    running = np.logaddexp.accumulate(scores.T, dtype=np.float64)
    sampled: Actions = (np.exp(running - running[-1]) > draws).argmax(axis=0)
    return sampled


def _could_pick_one(
    scores: NDArray[Any], slack: NDArray[Any], choose: Choose, draw: float, taken: int
) -> bool:
    picked = int(_pick_one(scores[None], choose, draw)[0])
    # A draw falls further along the actions when those before it lose and those after it gain.
    beyond = np.sign(taken - picked) * (np.arange(len(scores)) - taken)
    favoured = beyond >= 0 if choose == "sample" else beyond == 0
    nudged = scores + np.where(favoured, 1, -1) * slack
    return taken == picked or bool(favoured[_pick_one(nudged[None], choose, draw)[0]])


def _log_prob_of_one(scores: NDArray[Any], actions: Actions) -> NDArray[np.float64]:
    chosen = scores[np.arange(len(scores)), actions.astype(np.int64)]
    log_probs: NDArray[np.float64] = chosen - np.logaddexp.reduce(scores, axis=1, dtype=np.float64)
    return log_probs


class JointActions:
    """The actions of every agent on every board in one step: what `Game.step` takes as `array`.

    If every agent chooses one action, that is (boards, agents) indices, with NO_ACTION for an agent
    that does not act. Otherwise it is (boards, agents, the longest action) floats, with NaN there.
    """

    def __init__(self, spaces: Sequence[ActionSpace], boards: int):
        self._spaces = spaces
        self.array: NDArray[Any]
        if any(space.shape for space in spaces):
            width = max(math.prod(space.shape) for space in spaces)
            self.array = np.full((boards, len(spaces), width), np.nan)
        else:
            self.array = np.full((boards, len(spaces)), NO_ACTION)

    def put(self, boards: Any, agents: Any, actions: Any) -> None:
        """Set the actions of agents that have one action space. Indices are as in numpy."""
        if self.array.ndim == 2:
            self.array[boards, agents] = actions
        elif shape := self._spaces[np.ravel(agents)[0]].shape:
            self.array[boards, agents, : shape[0]] = actions
        else:
            self.array[boards, agents, 0] = actions

    def moves(self, board: int) -> list[tuple[int, ActionValue]]:
        """Each agent that acts on a board, with its action."""
        row = self.array[board].reshape(len(self._spaces), -1)
        moves = []
        for agent in np.flatnonzero(acting(self.array[board, None])).tolist():
            space = self._spaces[agent]
            action = row[agent, : space.shape[0]] if space.shape else row[agent, 0]
            moves.append((agent, space.value(action)))
        return moves


def acting(actions: NDArray[Any]) -> NDArray[np.bool_]:
    """(boards, agents): who acts, in the array that `Game.step` takes."""
    flags: NDArray[np.bool_] = actions >= 0 if actions.ndim == 2 else ~np.isnan(actions[..., 0])
    return flags
