"""Action spaces, in torch: the distribution that a network's scores describe.

games/actions.py is the same in numpy, for robots, and says what the scores mean.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor

from icl_robot.games.actions import MASKED_SCORE, ActionSpace, Box, MultiDiscrete


class Distribution(ABC):
    """Scores are (n, score_size), and actions (n, *the space's shape)."""

    @abstractmethod
    def sample(self, scores: Tensor, rng: np.random.Generator) -> Tensor: ...

    @abstractmethod
    def log_prob_and_entropy(self, scores: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Each (n,)."""


class Categorical(Distribution):
    """It puts the actions first, so that reductions over those few run vectorised across rows."""

    def sample(self, scores: Tensor, rng: np.random.Generator) -> Tensor:
        running = scores.T.contiguous().softmax(0).cumsum(0)
        draws = torch.from_numpy(rng.random(len(scores), np.float32)).to(scores.device)
        # Scaled to the sum as rounded, so that no draw falls on a masked last action.
        return (running[:-1] <= draws * running[-1]).sum(0)

    def log_prob_and_entropy(self, scores: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        log_probs = scores.T.contiguous().log_softmax(0)
        return log_probs.gather(0, actions[None])[0], -(log_probs.exp() * log_probs).sum(0)


class MultiCategorical(Distribution):
    def __init__(self, sizes: tuple[int, ...]):
        self._sizes, self._one = list(sizes), Categorical()

    def sample(self, scores: Tensor, rng: np.random.Generator) -> Tensor:
        return torch.stack(
            [self._one.sample(part, rng) for part in scores.split(self._sizes, 1)], 1
        )

    def log_prob_and_entropy(self, scores: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        each = map(self._one.log_prob_and_entropy, scores.split(self._sizes, 1), actions.unbind(1))
        log_probs, entropies = zip(*each, strict=True)
        return torch.stack(log_probs).sum(0), torch.stack(entropies).sum(0)


class DiagonalGaussian(Distribution):
    """A sample is learned from as drawn. Only the copy that goes to the game is clipped."""

    def sample(self, scores: Tensor, rng: np.random.Generator) -> Tensor:
        means, log_stds = scores.chunk(2, 1)
        noise = torch.from_numpy(rng.standard_normal(means.shape, np.float32)).to(scores.device)
        return means + log_stds.exp() * noise

    def log_prob_and_entropy(self, scores: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        means, log_stds = scores.chunk(2, 1)
        log_scales = log_stds.sum(1) + 0.5 * math.log(2 * math.pi) * means.shape[1]
        squares = ((actions - means) * (-log_stds).exp()).square().sum(1)
        return -0.5 * squares - log_scales, log_scales + 0.5 * means.shape[1]


def distribution_of(space: ActionSpace) -> Distribution:
    if isinstance(space, Box):
        return DiagonalGaussian()
    return MultiCategorical(space.sizes) if isinstance(space, MultiDiscrete) else Categorical()


def masked(scores: Tensor, mask: Tensor | None) -> Tensor:
    """Scores under which no action is picked whose flag in `mask` is 0."""
    return scores if mask is None else scores.masked_fill(mask == 0, MASKED_SCORE)
