"""Plays one episode on every board with the networks being trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from icl_robot.games.base import NO_ACTION, Game, Ints
from icl_robot.games.schedule import Schedule, random_speeds
from icl_robot.settings.training import TrainingConfig
from icl_robot.training.learner import TrainingError
from icl_robot.training.network import ActorCritic


@dataclass
class Episodes:
    """What the agents of one network did. Time is each agent's own count of moves, and the n
    columns are its agents' boards, agent by agent."""

    features: Tensor
    """(time, n, ...). Empty where the rollout kept the graph of the logits and values instead."""
    logits: Tensor
    """(time, n, actions)"""
    actions: Tensor
    """(time, n), like all below but the last three."""
    values: Tensor
    moved: Tensor
    """1 where there was a move, 0 past the end of a shorter episode."""
    earned: Tensor
    """The game's reward so far when the move was chosen."""
    noted: Tensor
    """The element of the observation that the rollout was asked to note."""
    rewards: NDArray[np.float64]
    """(n,): the game's reward for the episode."""
    final_observations: NDArray[Any]
    goals: Ints


def teams(game: Game, shared: bool) -> list[list[int]]:
    """The agents that each network plays."""
    groups: dict[object, list[int]] = {}
    for agent, role in enumerate(game.roles):
        groups.setdefault(role.layout if shared else agent, []).append(agent)
    return list(groups.values())


class _Actor:
    """One network acting for its agents, and keeping what it did."""

    def __init__(
        self,
        network: ActorCritic,
        agents: list[int],
        game: Game,
        goals: Ints,
        stale: int,
        note: int,
    ):
        """The first `stale` boards are those on which its agents' views are out of date."""
        self.network, self.agents, self.game = network, np.array(agents), game
        self.device = next(network.parameters()).device
        self.goals = goals[:, agents].T.ravel()
        self.state = torch.zeros(len(self.goals), network.state_size, device=self.device)
        self.moves = np.zeros(len(self.goals), np.int64)
        self.places: list[Ints] = []
        self.records: list[tuple[Tensor, ...]] = []
        network.begin(game)
        self.stale, self.note = stale, note
        slots, boards = np.divmod(np.arange(len(self.moves)), game.boards)
        self.views = network.read(game, boards, self.agents[slots]) if stale else None
        """Each column's observation, as its last move left it."""

    def look_again(self, acted: NDArray[np.bool_]) -> None:
        if self.views is not None:
            slots, boards = np.nonzero(acted[: self.stale].T[self.agents])
            if len(boards):
                seen = self.network.read(self.game, boards, self.agents[slots])
                self.views[slots * self.game.boards + boards] = seen

    def act(self, acting: NDArray[np.bool_], actions: Ints, rng: np.random.Generator) -> None:
        game, network = self.game, self.network
        (columns,) = np.nonzero(acting.T[self.agents].ravel())
        if not len(columns):
            return
        slots, boards = np.divmod(columns, game.boards)
        agents = self.agents[slots]
        seen = network.read(game, boards, agents)
        if self.views is not None:
            seen[boards < self.stale] = self.views[columns[boards < self.stale]]
        features = network.features(self._tensor(seen), self._tensor(self.goals[columns]))
        logits, values = self._think(features, columns)
        # With actions first, these few-element reductions run across boards and are vectorised.
        below = logits.detach().T.contiguous().softmax(0)[:-1].cumsum(0)
        chosen = (below <= self._tensor(rng.random(len(columns), np.float32))).sum(0)
        actions[boards, agents] = chosen.cpu().numpy()
        earned = self._tensor(game.rewards()[boards, agents].astype(np.float32))
        kept = features[:, :0] if logits.requires_grad else features
        noted, moved = self._tensor(seen[:, self.note].copy()), torch.ones_like(earned)
        self.records.append((kept, logits, chosen, values, moved, earned, noted))
        self.places.append(self.moves[columns] * len(self.moves) + columns)
        self.moves[columns] += 1

    def _think(self, features: Tensor, columns: Ints) -> tuple[Tensor, Tensor]:
        """Run the network, and advance the recurrent state of those who move."""
        if len(columns) == len(self.state):  # all of them: nothing to gather or scatter
            logits, values, self.state = self.network(features[None], self.state)
        else:
            rows = self._tensor(columns)
            logits, values, new = self.network(features[None], self.state.index_select(0, rows))
            self.state = self.state.to(new.dtype).index_copy(0, rows, new)
        return logits.squeeze(0), values.squeeze(0)

    def episodes(self) -> Episodes:
        if not self.records:
            raise TrainingError(
                f"the agents {self.agents.tolist()} made no move (more boards may help)"
            )
        time, n = int(self.moves.max()), len(self.moves)
        places = np.concatenate(self.places)
        in_order = len(places) == time * n and (np.diff(places) > 0).all()

        def laid_out(parts: Sequence[Tensor]) -> Tensor:
            joined = torch.cat(list(parts))
            if not in_order:
                padded = joined.new_zeros((time * n, *joined.shape[1:]))
                joined = padded.index_copy_(0, self._tensor(places), joined)
            return torch.unflatten(joined, 0, (time, n))

        features, logits, actions, values, moved, earned, noted = map(
            laid_out, zip(*self.records, strict=True)
        )
        rewards = self.game.rewards()[:, self.agents].T.ravel()
        final = np.concatenate([self.game.observe(agent) for agent in self.agents.tolist()])
        return Episodes(
            features, logits, actions, values, moved, earned, noted, rewards, final, self.goals
        )

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def roll_out(
    game: Game,
    networks: Sequence[ActorCritic],
    notes: Sequence[int],
    config: TrainingConfig,
    rng: np.random.Generator,
) -> list[Episodes]:
    """Where gradients are enabled the logits and values carry them, which saves a second pass."""
    game.reset(rng)
    goals = game.assign_practice_goals(rng)
    actors = [
        _Actor(network, agents, game, goals, round(config.stale * game.boards), note)
        for network, agents, note in zip(networks, teams(game, config.shared), notes, strict=True)
    ]
    speeds = random_speeds(rng, game.boards, game.agents, config.speed_ratio)
    schedule = Schedule(game.boards, game.agents, speeds, config.together or game.joint)
    while (can_act := game.can_act()).any():
        acting = schedule.next(can_act)
        actions = np.full(acting.shape, NO_ACTION)
        for actor in actors:
            actor.act(acting, actions, rng)
        with torch.no_grad():
            for network in networks:
                network.watch(game, actions)
        game.step(actions)
        for actor in actors:
            actor.look_again(acting)
    return [actor.episodes() for actor in actors]
