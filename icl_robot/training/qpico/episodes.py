"""Plays a batch of episodes with the networks as they are, and keeps what each learns from."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from icl_robot.games.base import NO_ACTION, Ints
from icl_robot.games.juiced.entities import ACTIONS, HUMAN, INTERACT, ORDERS, ROBOT
from icl_robot.games.schedule import Schedule
from icl_robot.training.qpico.habits import Habits
from icl_robot.training.qpico.networks import Human, QNetwork, Robot
from icl_robot.training.qpico.shaping import RewardShaping
from icl_robot.training.qpico.starts import scatter, skip_ahead, useful_sides
from icl_robot.training.qpico.transitions import TransitionBuffer

PLAIN, PEOPLE, MOVED, EXPLORING = range(4)
"""The kinds of episode.

PLAIN is the game as it is scored. In PEOPLE the surrogate has a person's habits. MOVED is the same
from other cells, where real robots are left by their last episode. EXPLORING starts in mid-episode
with both agents exploring; as it has no past to read, the robot is told the order.
"""

EXPLORATION = np.array([(0, 0), (0, 0.3), (0, 0.3), (1, 1)])
"""[kind, agent]: a factor on epsilon. A surrogate that took the wrong fruit by chance would teach
the PIN to doubt its eyes."""

CURIOSITY = 0.4
"""The chance that an exploring agent interacts with what it faces, besides picking any action."""


class Watched(NamedTuple):
    """What the PIN read in each episode."""

    grids: Tensor
    """(boards, moves, cells): the grid when it read each move."""
    moves: Tensor
    """(boards, moves): -1 for those that it never read."""
    loads: Tensor
    orders: Tensor


class Episodes:
    """One episode on every board of the shaping's game, each of the kind that `kinds` gives it."""

    def __init__(
        self,
        shaping: RewardShaping,
        human: Human,
        robot: Robot,
        kinds: Ints,
        rng: np.random.Generator,
    ):
        self.game = game = shaping.game
        self.kinds, self.turns = kinds, 0
        self.buffers = [TransitionBuffer(shaping, robot.q.situation_size) for _ in game.roles]
        self._shaping, self._human, self._robot, self._rng = shaping, human, robot, rng
        self._device = robot.q.head.weight.device
        game.reset(rng)
        scatter(game, np.flatnonzero(kinds == MOVED), rng)
        skip_ahead(game, np.flatnonzero(kinds == EXPLORING), rng)
        self._people = (kinds == PEOPLE) | (kinds == MOVED)
        self._habits = Habits(game, self._people, rng)
        self._state = torch.zeros(game.boards, robot.state_size, device=self._device)
        self._grids = np.zeros((*game.human_moves.shape, game.grid.shape[1]), np.uint8)
        self._read = np.zeros(game.boards, np.int64)

    @torch.no_grad()
    def play(self, schedule: Schedule, exploration: float, steps: float = math.inf) -> None:
        """To the end, or for some steps. Each agent's epsilon lies between 0 and `exploration`."""
        game, rng = self.game, self._rng
        epsilons = exploration * rng.random((game.boards, 2)) * EXPLORATION[self.kinds]
        while (can_act := game.can_act()).any():
            if (steps := steps - 1) < 0:
                return
            acting = schedule.next(can_act)
            actions = np.full(acting.shape, NO_ACTION)
            for agent, decide in ((HUMAN, self._human_turn), (ROBOT, self._robot_turn)):
                if len(boards := np.flatnonzero(acting[:, agent])):
                    seen = torch.from_numpy(game.observe(agent)[boards]).float()
                    situations, chosen = decide(boards, seen)
                    explores = rng.random(len(boards)) < epsilons[boards, agent]
                    chosen[explores] = self._try(agent, boards[explores])
                    self.buffers[agent].turn(boards, situations, chosen)
                    actions[boards, agent] = chosen
                    self.turns += len(boards)
            self._shaping.step(actions)
        for buffer in self.buffers:
            buffer.end()

    def mean_reward(self, kind: int) -> float:
        return float(self.game.rewards()[self.kinds == kind].mean())

    def watched(self) -> Watched:
        """From the episodes with people."""
        game = self.game
        moves = np.where(np.arange(game.level.moves) < self._read[:, None], game.human_moves, -1)
        parts = self._grids, moves, game.human_loads, game.orders
        return Watched(*(torch.from_numpy(each[self._people]) for each in parts))

    def _human_turn(self, boards: Ints, seen: Tensor) -> tuple[Tensor, Ints]:
        situations, q = self._human.situation(seen), self._human.q
        return situations, self._habits.act(boards, situations, lambda rows: self._best(q, rows))

    def _robot_turn(self, boards: Ints, seen: Tensor) -> tuple[Tensor, Ints]:
        game, robot = self.game, self._robot
        belief = torch.eye(len(ORDERS))[game.orders[boards]]
        read = torch.from_numpy(game.level.moves - game.moves_left[boards, HUMAN, None]).float()
        if robot.pin is None:
            belief[:] = 1 / len(ORDERS)
        elif (untold := self.kinds[boards] != EXPLORING).any():
            boards = boards[untold]
            state, guess = robot.watch(seen[untold].to(self._device), self._state[boards])
            self._state[boards], belief[untold], read[untold] = (
                state,
                guess.cpu(),
                state[:, -1:].cpu(),
            )
            fresh = boards[state[:, -1].cpu().numpy() > self._read[boards]]
            self._grids[fresh, self._read[fresh]] = game.grid[fresh]
            self._read[fresh] += 1
        situations = robot.situation(seen, belief, read)
        return situations, self._best(robot.q, situations)

    def _try(self, agent: int, boards: Ints) -> Ints:
        game, count = self.game, len(boards)
        useful = useful_sides(game, agent, boards)[np.arange(count), game.pose(agent, boards)[1]]
        curious = useful & (self._rng.random(count) < CURIOSITY)
        return np.where(curious, INTERACT, self._rng.integers(len(ACTIONS), size=count))

    def _best(self, q: QNetwork, situations: Tensor) -> Ints:
        actions: Ints = q(situations.to(self._device)).argmax(1).cpu().numpy()
        return actions
