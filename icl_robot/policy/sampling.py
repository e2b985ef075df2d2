"""Reproducible random numbers. An action space turns one into an action."""

from typing import Any

from icl_robot.games.actions import mix


def draw(seed: int, robot: int, episode: Any, step: Any) -> Any:
    """A number in [0, 1) that depends on these four alone: SplitMix64's mixer over each in turn.

    `episode` and `step` are both Python ints, or both uint64 arrays for a batch of draws.
    """
    bits: Any = 0
    for part in (seed << 16 | robot, episode, step):
        bits = mix(bits ^ part)
    return (bits >> 11) / 2**53
