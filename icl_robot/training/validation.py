"""Evaluation during training: scores the current networks in torch, with no policy file."""

from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from icl_robot.evaluation.play import batches, play
from icl_robot.games.actions import Actions, Choose
from icl_robot.games.base import Game
from icl_robot.games.catalogue import make_game
from icl_robot.games.players import Player, Turn
from icl_robot.runtime.running_score import RunningScore
from icl_robot.training.learner import BaseLearner, Deployable

SEED = 2**32 - 2
"""Differs from the seeds of `evaluate` and export, so that selecting on it biases no score."""


class TorchPlayer(Player):
    def __init__(self, deployable: Deployable, choose: Choose):
        self.module, self.metadata, self.choose = deployable.module, deployable.metadata, choose
        self.device = next(self.module.parameters()).device

    def begin(self, game: Game, agent: int) -> None:
        super().begin(game, agent)
        self.state = torch.zeros(game.boards, self.metadata.state_size, device=self.device)

    @torch.no_grad()
    def scores(self, turn: Turn) -> NDArray[np.float32]:
        tensor = partial(torch.tensor, device=self.device)
        inputs = [tensor(turn.observations).float(), self.state[turn.boards], tensor(turn.goals)]
        if self.metadata.agent_count:
            inputs.append(torch.full_like(inputs[-1], self.agent))
        scores, self.state[turn.boards], *_ = self.module(*inputs)
        values: NDArray[np.float32] = scores.cpu().numpy()
        return values[:, : self.metadata.role.action_space.score_size(self.choose)]

    def act(self, turn: Turn) -> Actions:
        return self.metadata.role.action_space.pick(self.scores(turn), self.choose, turn.draws)


def ways_to_choose(learner: BaseLearner) -> list[Choose]:
    choose = learner.config.choose
    return ["argmax", "sample"] if choose == "best" else [choose]


def validate(learner: BaseLearner, episodes: int) -> tuple[float, Choose]:
    """The mean return by sampling or by argmax, whichever allowed way is better, and that way."""
    policies = {agent: each for each in learner.deployables() for agent in each.agents}
    tallies = {choose: RunningScore() for choose in ways_to_choose(learner)}
    for game, first in batches(partial(make_game, learner.config.game), episodes):
        for choose, tally in tallies.items():
            game.seeded_reset(SEED, first)
            play(
                game,
                [TorchPlayer(policies[agent], choose) for agent in sorted(policies)],
                SEED,
                first,
            )
            tally.add(game.rewards().mean(axis=1))
    rewards = [(tally.score().mean_reward, choose) for choose, tally in tallies.items()]
    return max(rewards, key=lambda pair: pair[0])
