"""Proximal policy optimisation (Schulman et al. 2017). A departure from Uwano (2023), who uses A3C.

Workers take each gradient together, so the same seed gives the same policy.
"""

import torch
from pydantic import Field
from torch import Tensor

from icl_robot.settings.base import Settings
from icl_robot.training.on_policy import OnPolicyLearner, Worker, adam_step, clip, judge, merged
from icl_robot.training.rewards import advantages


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


class _Worker(Worker):
    options: Options

    @torch.no_grad()
    def collect(self, steps: int) -> dict[str, float]:
        self.team.use(self.shared["weights"])
        self.played, paid, figures = self.play(steps)
        self.targets = []
        for episodes, rewards in zip(self.played, paid, strict=True):
            gains = advantages(rewards, episodes, self.options.discount, self.options.trace)
            returns, moved = gains + episodes.values, episodes.moved > 0
            spread, mean = torch.std_mean(gains[moved], correction=0)
            # Both are scaled by their spread, so that the rule suits rewards of any size.
            weight = 1 / (returns[moved].var(correction=0) + gains[moved].square().mean() + 1e-8)
            order = torch.from_numpy(self.rng.permutation(moved.shape[1])).to(self.device)
            before = judge(episodes.logits, episodes.actions)[0]
            self.targets.append(((gains - mean) / (spread + 1e-8), returns, before, weight, order))
        return figures

    def gradient(self, minibatch: int, entropy_bonus: float) -> float:
        loss, limit = torch.zeros((), device=self.device), self.options.clip
        for network, episodes, (gains, returns, before, weight, order) in zip(
            self.team.networks, self.played, self.targets, strict=True
        ):
            chosen = order[minibatch % len(order) :: self.options.minibatches]

            def part(whole: Tensor, chosen: Tensor = chosen) -> Tensor:
                return whole.index_select(1, chosen)

            state = torch.zeros(len(chosen), network.state_size, device=self.device)
            with self.precision():
                logits, values, _ = network(part(episodes.features), state)
            logs, entropy = judge(logits, part(episodes.actions))
            ratio, gain = (logs - part(before)).exp(), part(gains)
            surrogate = torch.min(ratio * gain, ratio.clamp(1 - limit, 1 + limit) * gain)
            each = weight * (values - part(returns)) ** 2 - surrogate - entropy_bonus * entropy
            moved = part(episodes.moved)
            loss = loss + (each * moved).sum() / moved.sum().clamp(min=1)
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
