"""Turns scores into an action, with draws that anyone can repeat."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from icl_robot.games.base import Ints

_MASK = 2**64 - 1


def draw(seed: int, robot: int, episode: Any, step: Any) -> Any:
    """A number in [0, 1) that depends on these four alone: SplitMix64's mixer over each in turn.

    `episode` and `step` are both Python ints, or both uint64 arrays for a batch of draws.
    """
    bits: Any = 0
    for part in (seed << 16 | robot, episode, step):
        bits = ((bits ^ part) + 0x9E3779B97F4A7C15) & _MASK
        bits = ((bits ^ bits >> 30) * 0xBF58476D1CE4E5B9) & _MASK
        bits = ((bits ^ bits >> 27) * 0x94D049BB133111EB) & _MASK
        bits ^= bits >> 31
    return (bits >> 11) / 2**53


def pick(scores: NDArray[np.float32], choose: str, draws: Any) -> Ints:
    """(batch,) actions from (batch, actions) scores and a draw for each, or one for all."""
    if choose == "argmax":
        best: Ints = scores.argmax(axis=1)
        return best
    # Logs of the running sums of the softmax, which no size of score overflows.
    running = np.logaddexp.accumulate(scores.T, dtype=np.float64)
    sampled: Ints = (np.exp(running - running[-1]) > draws).argmax(axis=0)
    return sampled
