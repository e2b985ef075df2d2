"""Proximal policy optimisation (Schulman et al. 2017). A departure from Uwano (2023), who uses A3C.

Each update collects a segment, estimates its advantages (GAE), and optimises the clipped objective
on shuffled minibatches of it. Workers average each gradient, so one seed gives one policy.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from icl_robot.settings.base import Settings
from icl_robot.training.distributions import masked
from icl_robot.training.metrics import Row, merged
from icl_robot.training.muon import muon_step
from icl_robot.training.network import ActorCritic
from icl_robot.training.on_policy import OnPolicyLearner, Worker, adam_step, clip
from icl_robot.training.rollout import NONE, Segment

MAX_GRAD_NORM = 1.0
LEAST_VARIANCE_SHARE = 0.25
"""Advantages are normalised as if their variance were at least this share of recent returns'."""


class Options(Settings):
    learning_rate: float = Field(4e-3, gt=0)
    """Annealed linearly to 0 over the run."""
    optimizer: Literal["adam", "muon"] = "adam"
    """Muon learns from fewer steps in large batches, but each of its updates takes longer."""
    entropy: float = Field(0.02, ge=0)
    """The coefficient of the entropy bonus at the start."""
    final_entropy: float = Field(0.0, ge=0)
    """The same at the end of the run. It changes linearly in between."""
    discount: float = Field(0.95, gt=0, le=1)
    """Gamma."""
    trace: float = Field(0.8, ge=0, le=1)
    """Lambda of the generalised advantage estimate."""
    clip: float = Field(0.2, gt=0)
    epochs: int = Field(4, ge=1, le=100)
    minibatches: int = Field(4, ge=1, le=1024)
    segment: int | None = Field(32, ge=2, le=100_000)
    """The moves that each agent makes on each board between updates. None is a whole episode."""


class Targets(NamedTuple):
    """A row for each move. Both losses are scaled by their spread, to suit rewards of any size."""

    advantages: Tensor
    """With mean 0 and deviation 1."""
    returns: Tensor
    value_weight: float
    explained_variance: float


def targets(network: ActorCritic, segment: Segment, discount: float, trace: float) -> Targets:
    """Generalised advantage estimation: equations 11 and 12."""
    values, complete = segment.moves.values.detach().cpu().numpy(), segment.complete
    deltas = (segment.rewards + discount * segment.next_values - values) * complete
    advantages = np.zeros(len(deltas) + 1)  # the last is that of NONE, and stays 0
    for moves in reversed(segment.rounds):
        advantages[moves] = deltas[moves] + discount * trace * advantages[segment.following[moves]]
    advantages = advantages[:-1]
    returns = advantages + values
    mean, variance = advantages[complete].mean(), advantages[complete].var()
    spread = returns[complete].var()

    # Where rewards are rare, a segment without one holds only the critic's noise. Scaled to
    # deviation 1 by itself, that noise would undo what the rare rewards have taught.
    least = LEAST_VARIANCE_SHARE * network.return_variance()

    def tensor(array: Any) -> Tensor:
        return torch.from_numpy(array).to(segment.moves.values)

    network.note_returns(tensor(returns[complete]))
    return Targets(
        tensor((advantages - mean) / (np.sqrt(max(variance, least)) + 1e-8)),
        tensor(returns),
        value_weight=float(1 / (max(spread + variance + mean**2, least) + 1e-8)),
        explained_variance=float(1 - variance / spread) if spread else 0.0,
    )


class _Batch(NamedTuple):
    network: ActorCritic
    segment: Segment
    targets: Targets
    old_log_probs: Tensor
    sequences: Tensor
    """(time, n) moves, padded with NONE. Without a recurrent state each move stands alone."""
    first_states: Tensor


class _Worker(Worker):
    options: Options

    @torch.no_grad()
    def collect(self, steps: int) -> Row:
        self.model.use(self.shared["weights"])
        segments, figures = self.play(steps, self.options.segment)
        self.batches = [self._prepare(network, segment) for network, segment in segments]
        explained = [
            {"explained_variance": each.targets.explained_variance} for each in self.batches
        ]
        return figures | merged(explained)

    def _prepare(self, network: ActorCritic, segment: Segment) -> _Batch:
        moves, options = segment.moves, self.options
        estimates = targets(network, segment, options.discount, options.trace)
        log_probs, _ = network.distribution.log_prob_and_entropy(moves.scores, moves.actions)
        if network.state_size:
            sequences, states = segment.sequences()
        else:
            sequences = np.flatnonzero(segment.complete)[None]
            states = moves.values.new_zeros((sequences.shape[1], 0))
        return _Batch(network, segment, estimates, log_probs, self.tensor(sequences), states)

    def gradient(self, minibatch: int, entropy_bonus: float) -> Row:
        """Leave the gradient of one minibatch in shared memory. The first starts an epoch."""
        if minibatch == 0:
            sizes = [batch.sequences.shape[1] for batch in self.batches]
            self.orders = [self.tensor(self.rng.permutation(size)) for size in sizes]
        losses, figures = [], []
        for batch, order in zip(self.batches, self.orders, strict=True):
            chosen = order[minibatch % len(order) :: self.options.minibatches]
            loss, more = self._loss(batch, chosen, entropy_bonus)
            losses.append(loss)
            figures.append(more)
        self.model.gradient(losses, out=self.shared["gradients"][self.index])
        return merged(figures)

    def _loss(self, batch: _Batch, chosen: Tensor, entropy_bonus: float) -> tuple[Tensor, Row]:
        network, moves, epsilon = batch.network, batch.segment.moves, self.options.clip
        sequences = batch.sequences.index_select(1, chosen)
        rows = sequences.flatten()
        features = moves.features.index_select(0, rows.clamp(min=0)).unflatten(0, sequences.shape)
        with self.precision():
            scores, values, _ = network(features, batch.first_states.index_select(0, chosen))
        scores, values = scores.flatten(0, 1), values.flatten()
        if network.state_size:
            made = rows != NONE
            rows, scores, values = rows[made], scores[made], values[made]
        masks, actions, old_log_probs, advantages, returns = (
            part.index_select(0, rows)
            for part in (moves.masks, moves.actions, batch.old_log_probs, *batch.targets[:2])
        )
        scores = masked(scores, masks if network.role.mask_field else None)
        log_probs, entropies = network.distribution.log_prob_and_entropy(scores, actions)

        log_ratio = log_probs - old_log_probs
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - epsilon, 1 + epsilon)
        policy_loss = -torch.min(ratio * advantages, clipped * advantages).mean()  # equation 7
        value_loss, entropy = (values - returns).square().mean(), entropies.mean()
        # Equation 9.
        loss = policy_loss + batch.targets.value_weight * value_loss - entropy_bonus * entropy

        with torch.no_grad():
            figures = {
                "loss": loss,
                "policy_loss": policy_loss,
                "value_loss": value_loss,
                "entropy": entropy,
                "approx_kl": (ratio - 1 - log_ratio).mean(),
                "clip_fraction": (ratio != clipped).float().mean(),
            }
        return loss, {name: value.item() for name, value in figures.items()}


class Learner(OnPolicyLearner):
    worker, title = _Worker, "PPO"
    options: Options

    def update(self) -> Row:
        options, left = self.options, 1 - self.progress
        learning_rate = options.learning_rate * left
        entropy = options.entropy * left + options.final_entropy * self.progress
        played = merged(self.call("collect", self.steps))
        figures = []
        for minibatch in list(range(options.minibatches)) * options.epochs:
            figures += self.call("gradient", minibatch, entropy)
            gradient = clip(self.shared["gradients"].mean(0), MAX_GRAD_NORM)
            if options.optimizer == "muon":
                muon_step(self.shared, gradient, learning_rate, self.model.shapes)
            else:
                adam_step(self.shared, gradient, learning_rate)
        return played | merged(figures) | {"learning_rate": learning_rate}
