"""Anything that can play one agent on a batch of boards."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from icl_robot.games.actions import Actions
from icl_robot.games.base import Game, Ints
from icl_robot.policy.file import Policy


class Turn(NamedTuple):
    """The n boards on which a player is to act now."""

    boards: Ints
    observations: NDArray[Any]
    goals: Ints
    draws: NDArray[np.float64]
    """One number in [0, 1) a board, the same that a robot would draw for this move."""


class Player(ABC):
    def begin(self, game: Game, agent: int) -> None:
        """A new episode has started on every board."""
        self.game, self.agent = game, agent

    @abstractmethod
    def act(self, turn: Turn) -> Actions:
        """An action for each of the n boards."""


class PolicyPlayer(Player):
    def __init__(self, policy: Policy):
        self.policy = policy

    def begin(self, game: Game, agent: int) -> None:
        super().begin(game, agent)
        self.state = self.policy.initial_state(game.boards)

    def scores(self, turn: Turn) -> NDArray[np.float32]:
        state = self.state[turn.boards]
        outputs = self.policy.run(turn.observations, state, turn.goals, self.agent)
        self.policy.check_scores(outputs.scores)
        self.state[turn.boards] = outputs.state
        return outputs.scores

    def act(self, turn: Turn) -> Actions:
        return self.policy.pick(self.scores(turn), turn.draws)


class RandomPlayer(Player):
    def act(self, turn: Turn) -> Actions:
        role = self.game.roles[self.agent]
        return role.action_space.random(turn.draws, role.mask(turn.observations))
