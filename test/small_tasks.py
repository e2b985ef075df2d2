"""Small PettingZoo tasks, each of which needs one ability of the trainer."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Task(ParallelEnv):
    """Two agents, who see `show()` and are paid `pay(actions)` on each of `length` steps."""

    possible_agents = ("agent_0", "agent_1")
    observed, acted = spaces.Box(0, 1, (1,)), spaces.Discrete(2)
    length, truncates = 1, False

    def observation_space(self, agent):
        return self.observed

    def action_space(self, agent):
        return self.acted

    def reset(self, seed=None, options=None):
        self.rng, self.time, self.agents = np.random.default_rng(seed), 0, self.possible_agents
        self.bit = int(self.rng.integers(2))
        return self.each(np.float32(self.show())), self.each(self.info())

    def step(self, actions):
        paid = dict(zip(self.agents, self.pay(*actions.values()), strict=True))
        self.time += 1
        over = self.time >= self.length
        ends = self.each(over and not self.truncates), self.each(over and self.truncates)
        return self.each(np.float32(self.show())), paid, *ends, self.each(self.info())

    def each(self, value):
        return dict.fromkeys(self.agents, value)

    def show(self):
        return [0]

    def info(self):
        return {}


class Helping(Task):
    def pay(self, first, second):
        return 3 * second + 1 - first, 3 * first + 1 - second


class BitBesideALargeConstant(Task):
    observed = spaces.Box(np.float32([0, 0]), np.float32([1, 1000]))

    def show(self):
        return [self.bit, 500]

    def pay(self, *actions):
        return [action == self.bit for action in actions]


class Masked(Task):
    """Five of 50 actions are allowed, and a higher one pays more: 0.85 at best, in the mean."""

    acted = spaces.Discrete(50)

    def info(self):
        self.allowed = self.rng.permutation(50) < 5
        return {"action_mask": self.allowed.astype(np.int8)}

    def pay(self, *actions):
        assert self.allowed[list(actions)].all()
        return [action / 49 for action in actions]


class Differ(Task):
    def pay(self, first, second):
        return [first != second] * 2


class Recall(Task):
    observed, length = spaces.Box(-1, 1, (1,)), 4

    def show(self):
        return [(2 * self.bit - 1) * (self.time == 0)]

    def pay(self, *actions):
        return [self.time == 3 and action == self.bit for action in actions]


class PaidEarly(Task):
    length = 5

    def show(self):
        return [self.time / 5]

    def pay(self, *actions):
        return [action * (self.time < 4) for action in actions]


class CutOff(Task):
    """Quitting pays 2. Going on pays 1 a step for ever, but a time limit cuts that to one step."""

    def pay(self, first, _):
        self.truncates = bool(first)
        return [2 - first] * 2


class Aim(Task):
    acted = spaces.Box(np.float32([0, -100]), np.float32([1, 100]))

    def show(self):
        return [self.bit]

    def pay(self, *actions):
        assert all(self.acted.contains(action) for action in actions)
        target = [1, 50] if self.bit else [0.25, -20]
        return [1 - np.abs((action - target) / [1, 200]).sum() for action in actions]


class Switches(Task):
    """The best that the masks allow is to copy the bit twice."""

    acted = spaces.MultiDiscrete([3, 2], start=[10, 0])

    def show(self):
        return [self.bit]

    def info(self):
        return {"action_mask": (np.int8([1, 1, 0]), np.int8([1, 1]))}

    def pay(self, *actions):
        assert all(self.acted.contains(action) and action[0] < 12 for action in actions)
        return [action.tolist() == [10 + self.bit, self.bit] for action in actions]
