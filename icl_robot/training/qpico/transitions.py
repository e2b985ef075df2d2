"""Turns one agent's turns into transitions, when the two agents move on clocks of their own."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from icl_robot.games.base import NO_ACTION, Ints
from icl_robot.training.qpico.shaping import RewardShaping


class Transitions(NamedTuple):
    situations: Tensor
    actions: Tensor
    rewards: Tensor
    """(n, agents)"""
    discounts: Tensor
    """(n, agents): 0 after the last turn of an episode."""
    next_situations: Tensor


class TransitionBuffer:
    """One agent's transitions, each from a turn of its own to its next."""

    def __init__(self, shaping: RewardShaping, situation_size: int):
        self._shaping, boards = shaping, len(shaping.totals)
        self._situations = np.zeros((boards, situation_size), np.float16)
        self._actions = np.full(boards, NO_ACTION)
        self._weights, self._totals = shaping.weights.copy(), shaping.totals.copy()
        self.parts: list[tuple[NDArray[Any], ...]] = []

    def turn(self, boards: Ints, situations: Tensor, actions: Ints) -> None:
        self._close(boards, situations.numpy(), goes_on=True)
        self._situations[boards], self._actions[boards] = situations.numpy(), actions
        self._weights[boards] = self._shaping.weights[boards]
        self._totals[boards] = self._shaping.totals[boards]

    def end(self) -> None:
        """The episodes are over. The last turn is paid whatever the partner earned after it."""
        self._close(np.arange(len(self._actions)), self._situations, goes_on=False)

    def _close(self, boards: Ints, after: NDArray[Any], goes_on: bool) -> None:
        begun = self._actions[boards] != NO_ACTION
        boards, shaping = boards[begun], self._shaping
        rewards = (shaping.totals[boards] - self._totals[boards]) / self._weights[boards]
        discounts = goes_on * shaping.weights[boards] / self._weights[boards]
        self.parts.append(
            (
                self._situations[boards],
                self._actions[boards],
                rewards.astype(np.float32),
                discounts.astype(np.float32),
                after[begun].astype(np.float16),
            )
        )


def joined(buffers: list[TransitionBuffer]) -> Transitions:
    columns = zip(*(part for buffer in buffers for part in buffer.parts), strict=True)
    return Transitions(*(torch.from_numpy(np.concatenate(each)) for each in columns))
