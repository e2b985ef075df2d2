"""Asynchronous advantage actor-critic: Algorithm 1 of Uwano (2023), after Mnih et al. (2016).

Each worker plays a batch of boards where the paper's plays one, and t_max is the whole episode.
The paper does not weigh equation 2 against equation 1. Here both are scaled by the spread over
the batch, so that the internal reward and the game's, ten times larger, are treated alike.
Workers update the shared weights whenever they are ready, so no two runs of several are equal.
"""

from pydantic import Field

from icl_robot.settings.base import Settings
from icl_robot.training.metrics import Row, merged
from icl_robot.training.on_policy import OnPolicyLearner, Worker, adam_step, clip
from icl_robot.training.rollout import NONE
from icl_robot.training.rules.ppo import targets

CRITIC_WEIGHT = 0.5
UPDATES_BETWEEN_REPORTS = 32
"""Or four a worker, if more. They pause together only so that a checkpoint is consistent."""


class Options(Settings):
    learning_rate: float = Field(0.0007, gt=0)
    """Alpha."""
    discount: float = Field(0.99, gt=0, le=1)
    """Gamma."""
    entropy: float = Field(0.01, ge=0)
    """Beta."""


class _Worker(Worker):
    options: Options

    def work(self, updates: int) -> list[Row]:
        options, shared, reports = self.options, self.shared, []
        gradient = shared["gradients"][self.index]
        while (steps := int(shared["steps"].sum())) < self.config.steps:  # line 1
            if shared["updates"].sum() >= updates:
                break
            shared["updates"][self.index] += 1
            self.model.weights.copy_(shared["weights"])  # line 3
            segments, figures = self.play(steps, None)  # lines 5 to 11
            shared["steps"][self.index] += int(figures["steps"])
            losses = []
            for network, segment in segments:
                moves = segment.moves
                # Lines 12 to 15.
                advantages, returns, weight, _ = targets(network, segment, options.discount, 1)
                log_probs, entropy = network.distribution.log_prob_and_entropy(
                    moves.scores, moves.actions
                )
                actor = log_probs * advantages + options.entropy * entropy  # line 16, equation 1
                critic = (returns - moves.values) ** 2  # line 17, equation 2
                episodes = int((segment.following == NONE).sum())
                losses.append((CRITIC_WEIGHT * weight**0.5 * critic - actor).sum() / episodes)
            self.model.gradient(losses, out=gradient)
            adam_step(shared, clip(gradient, 40.0), options.learning_rate)  # line 19
            reports.append(figures | {"loss": sum(loss.item() for loss in losses)})
        return reports


class Learner(OnPolicyLearner):
    worker, title = _Worker, "A3C"

    def update(self) -> Row:
        config = self.config
        self.shared["steps"].zero_()[0] = self.steps
        self.shared["updates"].zero_()
        reports = self.call("work", max(UPDATES_BETWEEN_REPORTS, 4 * config.workers))
        return merged([report for each in reports for report in each])
