"""The interface of whatever plays one agent in an evaluation: a policy, or a scripted baseline."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from icl_robot.games.actions import Actions
from icl_robot.games.base import Game, Ints


class Turn(NamedTuple):
    """The n boards on which a player acts now, with a row for each."""

    boards: Ints
    observations: NDArray[Any]
    goals: Ints
    draws: NDArray[np.float64]
    """Random numbers in [0, 1): those that a robot with the same seed would use for this move."""


class Player(ABC):
    def begin(self, game: Game, agent: int) -> None:
        """A new episode has started on every board."""
        self.game, self.agent = game, agent

    @abstractmethod
    def act(self, turn: Turn) -> Actions:
        """An action for each of the n boards."""


class RandomPlayer(Player):
    def act(self, turn: Turn) -> Actions:
        role = self.game.roles[self.agent]
        return role.action_space.random(turn.draws, role.mask(turn.observations))
