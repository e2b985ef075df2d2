"""The two losses of Lim et al. (2020, section 3), each with its replay and its optimiser."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from icl_robot.games.juiced.entities import ORDERS
from icl_robot.training.network import precision
from icl_robot.training.qpico.episodes import Watched
from icl_robot.training.qpico.networks import BeliefNetwork, QNetwork
from icl_robot.training.qpico.replay import Replay
from icl_robot.training.qpico.transitions import Transitions

BATCH_TRANSITIONS = 256
BATCH_EPISODES = 64
RATED_AT_ONCE = 2048
MOST_PRIORITY = 0.4
BELIEF_HASTE = 2
"""On the learning rate: the squared error of a softmax is slow to become sure."""
TARGET_EVERY = 8
"""Updates between copies to the target network."""


class Trainer:
    def __init__(self, network: nn.Module, capacity: int, number_type: str):
        self.replay = Replay(capacity)
        self._device = next(network.parameters()).device
        self._number_type = number_type
        self._optimiser = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), fused=True)

    def state_dict(self) -> dict[str, Any]:
        return {"replay": self.replay.state_dict(), "optimiser": self._optimiser.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.replay.load_state_dict(state["replay"])
        self._optimiser.load_state_dict(state["optimiser"])

    def _precision(self) -> torch.autocast:
        return precision(self._number_type, self._device)

    def _descend(self, loss: Tensor, rate: float) -> float:
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        return loss.item()


class QTrainer(Trainer):
    def __init__(self, q: QNetwork, capacity: int, number_type: str):
        super().__init__(q, capacity, number_type)
        self._q, self._target = q, copy.deepcopy(q)

    @torch.no_grad()
    def remember(self, new: Transitions) -> None:
        """There is time to replay only a few of them, so each is rated by its error first."""
        for part in zip(*(each.split(RATED_AT_ONCE) for each in new), strict=True):
            errors = self._errors(Transitions(*(each.to(self._device) for each in part)), self._q)
            self.replay.add(list(part), _priorities(errors))

    def train(self, rng: np.random.Generator, updates: int, rate: float, progress: float) -> float:
        """Descend L_i, and return its mean. The bias of the priorities is gone by the end."""
        losses = []
        for update in range(updates):
            if update % TARGET_EVERY == 0:
                self._target.load_state_dict(self._q.state_dict())
            batch = self.replay.sample(rng, BATCH_TRANSITIONS, self._device)
            errors = self._errors(Transitions(*batch.columns), self._target)
            self.replay.rate(batch.rows, _priorities(errors))
            loss = (batch.rarity**progress * errors.square().sum(1)).mean()
            losses.append(self._descend(loss, rate))
        return float(np.mean(losses))

    def _errors(self, batch: Transitions, target: QNetwork) -> Tensor:
        """(n, agents), with the double DQN's target (van Hasselt et al. 2016)."""
        q, rows = self._q, torch.arange(len(batch.actions))
        with torch.no_grad(), self._precision():
            future = target.shares(batch.next_situations)
            best = (future.sum(1) if target is q else q(batch.next_situations)).argmax(1)
        with self._precision():
            values = q.shares(batch.situations)[rows, :, batch.actions]
        return values - (batch.rewards + batch.discounts * future[rows, :, best])


class BeliefTrainer(Trainer):
    def __init__(self, pin: BeliefNetwork, capacity: int, number_type: str):
        super().__init__(pin, capacity, number_type)
        self._pin = pin

    def remember(self, new: Watched) -> None:
        self.replay.add(list(new), torch.ones(len(new.orders)))

    def train(self, rng: np.random.Generator, updates: int, rate: float) -> float:
        """Descend L_theta over every belief of whole episodes, and return its mean."""
        losses = []
        for _ in range(updates):
            batch = self.replay.sample(rng, BATCH_EPISODES, self._device)
            grids, moves, loads, orders = batch.columns
            with self._precision():
                beliefs: Tensor = self._pin(grids, moves, loads)
            errors = (beliefs - one_hot(orders, len(ORDERS))[:, None]).square().sum(-1)
            loss = torch.cat([errors[:, 0], errors[:, 1:][moves >= 0]]).mean()
            losses.append(self._descend(loss, BELIEF_HASTE * rate))
        return float(np.mean(losses))


def _priorities(errors: Tensor) -> Tensor:
    """Capped, so that lucky and unlucky guesses do not crowd out what can be learned."""
    return errors.abs().sum(1).clamp(max=MOST_PRIORITY)
