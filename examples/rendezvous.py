"""A batched game of one's own: two robots on a rail are paid for ending close together."""

import numpy as np

from icl_robot import Game, ObservationField, Role, Settings


class Options(Settings):
    length: int = 9
    moves: int = 4


class Rendezvous(Game):
    Options = Options
    outcome_field = "gap"  # the estimator keeps mu and sigma for each final gap

    def __init__(self, options, boards=1):
        super().__init__(options, boards)
        fields = (
            ObservationField(name="gap", low=-options.length, high=options.length),
            ObservationField(name="way", low=-1, high=1),
        )
        cart = Role(name="cart", fields=fields, actions=("stay", "back", "on"), idle_action=0)
        self.roles = (cart, cart)

    def reset(self, rng):
        self.places = rng.integers(self.options.length, size=(self.boards, 2))
        self.moves_left = np.full((self.boards, 2), self.options.moves)

    def observe(self, agent):
        gap = self.places[:, 1 - agent] - self.places[:, agent]
        return np.stack([gap, np.sign(gap)], axis=1)

    def can_act(self):
        return self.moves_left > 0

    def step(self, actions):  # (boards, agents), and -1 for an agent that does not act
        shift = (actions == 2).astype(int) - (actions == 1)
        self.places = (self.places + shift).clip(0, self.options.length - 1)
        self.moves_left -= actions >= 0

    def rewards(self):
        met = self.places[:, :1] == self.places[:, 1:]
        return np.hstack([met, met]).astype(float)
