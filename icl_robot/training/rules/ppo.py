"""Proximal policy optimisation (Schulman et al. 2017). A departure from Uwano (2023), who uses A3C.

Workers take each gradient together, so the same seed gives the same policy.
"""

from typing import NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from icl_robot.settings.base import Settings
from icl_robot.training.network import ActorCritic
from icl_robot.training.on_policy import OnPolicyLearner, Worker, adam_step, clip, judge, merged
from icl_robot.training.rewards import targets
from icl_robot.training.rollout import Episodes


class Options(Settings):
    learning_rate: float = Field(1e-3, gt=0)
    """It falls in a straight line to 0 over the run, and so does the entropy bonus."""
    entropy: float = Field(0.02, ge=0)
    discount: float = Field(0.99, gt=0, le=1)
    trace: float = Field(0.9, ge=0, le=1)
    """Lambda of the generalised advantage estimate."""
    clip: float = Field(0.2, gt=0)
    epochs: int = Field(1, ge=1, le=100)
    minibatches: int = Field(4, ge=1, le=1024)


class _Batch(NamedTuple):
    parts: list[Tensor]
    """Each (time, n, ...)."""
    order: Tensor
    """The columns to learn from, shuffled."""
    value_weight: Tensor


class _Worker(Worker):
    options: Options

    @torch.no_grad()
    def collect(self, steps: int) -> dict[str, float]:
        self.team.use(self.shared["weights"])
        played, paid, figures = self.play(steps)
        self.batches = [
            self._prepare(*each) for each in zip(self.team.networks, played, paid, strict=True)
        ]
        return figures

    def _prepare(self, network: ActorCritic, episodes: Episodes, rewards: Tensor) -> _Batch:
        options, moved = self.options, episodes.moved
        gains, returns, value_weight = targets(rewards, episodes, options.discount, options.trace)
        before = judge(episodes.logits, episodes.actions)[0]
        parts = [episodes.features, episodes.actions, before, gains, returns, moved]
        columns = torch.arange(moved.shape[1], device=self.device)
        if not network.state_size:  # then each move stands alone, and the padding can be left out
            parts, columns = [part.flatten(0, 1)[None] for part in parts], moved.flatten().nonzero()
        order = torch.from_numpy(self.rng.permutation(len(columns))).to(self.device)
        return _Batch(parts, columns.flatten()[order], value_weight)

    def gradient(self, minibatch: int, entropy_bonus: float) -> float:
        loss, limit = torch.zeros((), device=self.device), self.options.clip
        for network, batch in zip(self.team.networks, self.batches, strict=True):
            chosen = batch.order[minibatch % len(batch.order) :: self.options.minibatches]
            features, actions, before, gains, returns, moved = (
                part.index_select(1, chosen) for part in batch.parts
            )
            state = torch.zeros(len(chosen), network.state_size, device=self.device)
            with self.precision():
                logits, values, _ = network(features, state)
            logs, entropy = judge(logits, actions)
            ratio = (logs - before).exp()
            surrogate = torch.min(ratio * gains, ratio.clamp(1 - limit, 1 + limit) * gains)
            each = (
                batch.value_weight * (values - returns) ** 2 - surrogate - entropy_bonus * entropy
            )
            loss = loss + (each * moved).sum() / moved.sum()
        self.team.gradient(loss, out=self.shared["gradients"][self.index])
        return loss.item()


class Learner(OnPolicyLearner):
    worker, title = _Worker, "PPO"
    options: Options

    def advance(self) -> dict[str, float]:
        options, left = self.options, 1 - self.progress
        figures = merged(self.call("collect", self.steps))
        losses = []
        for minibatch in list(range(options.minibatches)) * options.epochs:
            losses += self.call("gradient", minibatch, options.entropy * left)
            gradient = clip(self.shared["gradients"].mean(0), 1.0)
            adam_step(self.shared, gradient, options.learning_rate * left)
        self.steps += int(figures.pop("steps"))
        return figures | {"loss": sum(losses) / len(losses)}
