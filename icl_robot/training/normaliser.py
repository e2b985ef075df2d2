"""Running normalisation, of observations and of returns. It is part of the exported graph."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

CLIP = 10.0
"""In deviations, so that a value which training seldom saw cannot swamp the others."""
LEAST_VARIANCE = 1e-12


class Normaliser(nn.Module):
    """Scales each element by its own mean and deviation over all that training has seen.

    Until `use` is called it scales elements with both `bounds` to [-1, 1]. `moments` are
    (3, size): the count, the mean and the variance.
    """

    centre: Tensor
    gain: Tensor

    def __init__(self, bounds: NDArray[np.float64], forgetting: float = 1.0):
        super().__init__()
        low, high = torch.from_numpy(bounds)
        bounded = (high > low) & (high - low < 1e6)
        centre, reach = ((low + high) / 2).where(bounded, 0), ((high - low) / 2).where(bounded, 1)
        self.register_buffer("centre", centre.float(), persistent=False)
        self.register_buffer("gain", 1 / reach.float(), persistent=False)
        self.moments = torch.zeros(3, len(low), dtype=torch.float64)
        self.forgetting, self.fitted = forgetting, False
        self.ignored = slice(0)
        """Elements that always come out as 0."""
        self.stride = 1
        """The moments are those of one row in so many."""
        self.noted: list[Tensor] | None = None
        """In a worker, the values seen since `take_moments`."""

    def ignore(self, elements: slice) -> None:
        self.ignored = elements
        self.gain[elements] = 0

    def forward(self, values: Tensor) -> Tensor:
        self.note(values)
        scaled = (values - self.centre) * self.gain
        return scaled.clamp(-CLIP, CLIP) if self.fitted else scaled

    def restore(self, scaled: Tensor) -> Tensor:
        return scaled / self.gain + self.centre

    def note(self, values: Tensor) -> None:
        if self.noted is not None:
            self.noted.append(values[:: self.stride])

    def take_moments(self) -> NDArray[np.float64]:
        if not self.noted:
            return np.zeros(self.moments.shape)
        values, self.noted = torch.cat(self.noted).cpu().numpy().astype(np.float64), []
        return np.stack([np.full(values.shape[1], len(values)), values.mean(0), values.var(0)])

    def merged(self, batches: list[NDArray[np.float64]]) -> NDArray[np.float64]:
        """The moments so far and those of the batches, as one (Chan, Golub and LeVeque 1979)."""
        counts, means, variances = np.stack([self.moments.numpy(), *batches], axis=1)
        counts[0] *= self.forgetting
        shares = counts / np.maximum(counts.sum(0), 1e-9)
        mean = (shares * means).sum(0)
        return np.stack([counts.sum(0), mean, (shares * (variances + (means - mean) ** 2)).sum(0)])

    def use(self, moments: NDArray[np.float64]) -> None:
        self.moments = torch.tensor(moments)
        if moments[0].any():
            _, mean, variance = self.moments
            self.centre.copy_(mean)
            # What has never varied is left at its size, should it vary on a robot.
            self.gain.copy_(variance.rsqrt().where(variance > LEAST_VARIANCE * (1 + mean**2), 1))
            self.gain[self.ignored], self.fitted = 0, True
