"""Muon (Jordan et al. 2024), on a model's flat weights: hidden layers take orthogonalised steps.

torch's own needs version 2.9, and keeps its state by parameter where workers share one tensor.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from icl_robot.training.on_policy import adam_step

LEAST_SIDE = 16
"""A narrower matrix, such as a head, takes Adam's step, as vectors do."""
MOMENTUM = 0.9
"""Adam's, whose mean of the gradients serves both."""
ADAM_RMS = 0.2
"""The typical size of Adam's step. Matching it lets both share a rate (Liu et al. 2025)."""


def muon_step(
    shared: dict[str, Tensor], gradient: Tensor, rate: float, shapes: Iterable[torch.Size]
) -> None:
    """`shapes` are those of the parameters, in the order of the weights."""
    before, start = shared["weights"].clone(), 0
    adam_step(shared, gradient, rate)
    for shape in shapes:
        span, start = slice(start, start + shape.numel()), start + shape.numel()
        if len(shape) == 2 and min(shape) >= LEAST_SIDE:
            step = orthogonalised(gradient[span].lerp(shared["mean"][span], MOMENTUM).view(shape))
            size = rate * ADAM_RMS * math.sqrt(max(shape))
            shared["weights"][span] = before[span] - size * step.flatten()


def orthogonalised(matrix: Tensor) -> Tensor:
    """With all singular values near 1, by five Newton-Schulz iterations."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix
