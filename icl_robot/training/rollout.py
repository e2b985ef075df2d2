"""Collects rollouts: segments of fixed length, played by the networks that are being trained.

A move is one agent's action on one board. Agents need not move together or equally often, so a
segment is a flat list of moves with links between them, and not a (time, agent) array.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from icl_robot.estimator import Floats
from icl_robot.games.actions import Box, JointActions
from icl_robot.games.base import Bools, Game, Ints
from icl_robot.games.schedule import Schedule, random_speeds
from icl_robot.settings.training import TrainingConfig
from icl_robot.training.distributions import masked
from icl_robot.training.learner import TrainingError
from icl_robot.training.network import ActorCritic, OpponentModel
from icl_robot.training.rewards import Reward

NONE = -1


class Moves(NamedTuple):
    """A row for each move, in the order made."""

    features: Tensor
    """Empty where the scores and values carry gradients, so that no second pass is needed."""
    masks: Tensor
    """Empty for a role without a mask."""
    scores: Tensor
    actions: Tensor
    values: Tensor


@dataclass
class Segment:
    """What the agents of one network did between two updates. Arrays have a row for each move.

    Agents move at their own pace, so each move names the one that followed it. An agent's last
    move in an unfinished episode is held over to the next segment, as its reward is not known yet.
    Here it serves only to bootstrap from.
    """

    moves: Moves
    rewards: Floats
    following: Ints
    """The same agent's next move in the episode, or NONE."""
    next_values: Floats
    """The value of the next move, or of a truncated episode's last observation, or else 0."""
    complete: Bools
    """False for a move that is held over."""
    rounds: list[slice]
    """The moves that were made together, in order. No move follows one of its own round."""
    first_states: Tensor
    """The recurrent state before each of the first rows, which were held over from before."""

    def sequences(self) -> tuple[Ints, Tensor]:
        """(time, n): the complete moves of each agent and episode in order, padded with NONE.

        Also the (n, state_size) recurrent state that each of those sequences starts from.
        """
        first = self.complete.copy()
        first[self.following[self.following != NONE]] = False
        onward = np.where(self.complete[self.following], self.following, NONE)
        rows = [np.flatnonzero(first)]
        while ((row := np.where(rows[-1] == NONE, NONE, onward[rows[-1]])) != NONE).any():
            rows.append(row)
        states = self.first_states.new_zeros((len(rows[0]), self.first_states.shape[1]))
        resumed = rows[0][rows[0] < len(self.first_states)]
        states[: len(resumed)] = self.first_states[resumed]
        return np.stack(rows), states


def agent_groups(game: Game, shared: bool) -> list[list[int]]:
    """The agents that each network plays."""
    groups: dict[object, list[int]] = {}
    for agent, role in enumerate(game.roles):
        groups.setdefault(role.layout if shared else agent, []).append(agent)
    return list(groups.values())


class _Actor:
    """One network acting for its agents. A column is one of them on one board, agent by agent."""

    def __init__(
        self, network: ActorCritic, agents: list[int], reward: Reward, game: Game, stale: int
    ):
        """On the first `stale` boards, an agent acts on what it observed after its last move."""
        self.network, self.reward, self.game, self.stale = network, reward, game, stale
        self.group, self.device = np.array(agents), next(network.parameters()).device
        slots, self.boards = np.divmod(np.arange(len(agents) * game.boards), game.boards)
        self.agents = self.group[slots]
        self.goals = np.zeros_like(self.boards)
        self.state = torch.zeros(len(self.boards), network.state_size, device=self.device)
        self.state_before = self.state
        """As it was before each column's last move."""
        self.views: NDArray[Any] | None = None
        """Each column's observation, as its last move left it."""
        self.last = np.full(len(self.boards), NONE)
        """Each column's last move in its episode."""
        self._clear()

    def _clear(self) -> None:
        self.records: list[Moves] = []
        self.earned: list[Floats] = []
        self.links: list[tuple[Ints, Ints]] = []
        self.endings: list[tuple[Ints, Floats, Floats]] = []
        self.count, self.first_states = 0, self.state[:0].detach()

    def begin(self, fresh: Bools, goals: Ints) -> None:
        """An episode has started on the `fresh` boards."""
        (columns,) = np.nonzero(fresh[self.boards])
        self.goals = goals[self.boards, self.agents]
        self.state = self.state.detach().index_fill(0, self._tensor(columns), 0)
        if self.stale and self.views is None:
            self.views = self._read(columns)
        elif self.views is not None:
            self.views[columns] = self._read(columns)

    def act(self, acting: Bools, actions: JointActions, rng: np.random.Generator) -> None:
        network, space = self.network, self.network.role.action_space
        (columns,) = np.nonzero(acting.T[self.group].ravel())
        if not len(columns):
            return
        boards, agents, seen = self.boards[columns], self.agents[columns], self._read(columns)
        if self.views is not None:
            seen[boards < self.stale] = self.views[columns[boards < self.stale]]
        features = network.features(self._tensor(seen), self._tensor(self.goals[columns]))
        scores, values = self._forward(features, columns)
        mask = network.role.mask(seen)
        masks = self._tensor(seen[:, :0].copy() if mask is None else mask != 0)
        scores = masked(scores, None if mask is None else masks)
        chosen = network.distribution.sample(scores.detach(), rng)
        taken = chosen.cpu().numpy()
        actions.put(boards, agents, space.clip(taken) if isinstance(space, Box) else taken)
        kept = features[:, :0] if scores.requires_grad else features
        earned = self.reward.earned(self.game.rewards(), boards, agents)
        self._record(columns, Moves(kept, masks, scores, chosen, values), earned)

    def refresh_views(self, acted: Bools) -> None:
        if self.views is not None:
            (columns,) = np.nonzero(acted.T[self.group].ravel() & (self.boards < self.stale))
            if len(columns):
                self.views[columns] = self._read(columns)

    def end(self, over: Bools) -> None:
        """The episode on these boards is over."""
        self._finish(over[self.boards])

    def _finish(self, ended: Bools) -> None:
        (columns,) = np.nonzero(ended & (self.last != NONE))
        if not len(columns):
            return
        game, boards, agents = self.game, self.boards[columns], self.agents[columns]
        paid = self.reward.final(game, boards, agents, self.goals[columns])
        values = np.zeros(len(columns))
        if self.reward.as_earned and (cut := game.truncated()[boards, agents]).any():
            seen, goals = self._read(columns[cut]), self.goals[columns[cut]]
            with torch.no_grad():
                features = self.network.features(self._tensor(seen), self._tensor(goals))
                state = self.state[self._tensor(columns[cut])]
                values[cut] = self.network(features[None], state)[1][0].cpu().numpy()
        self.endings.append((self.last[columns], paid, values))
        self.last[columns] = NONE

    def segment(self) -> Segment | None:
        """What has been played since the last call, if anything."""
        if not self.records:
            return None
        if self.reward.own:  # so that the moves before a collision learn of it in this update
            self._finish(self.game.terminated()[self.boards, self.agents])
        moves = Moves(*(torch.cat(parts) for parts in zip(*self.records, strict=True)))
        earned, following = np.concatenate(self.earned), np.full(self.count, NONE)
        for earlier, later in self.links:
            following[earlier] = later
        paid = self.reward.so_far(earned)
        paid_next = paid[following]
        next_values = moves.values.detach().cpu().numpy().astype(np.float64)[following]
        for last, final, value in self.endings:
            paid_next[last], next_values[last] = final, value
        (columns,) = np.nonzero(self.last != NONE)
        held, complete = self.last[columns], np.ones(self.count, bool)
        complete[held] = False
        ends = np.cumsum([len(each) for each in self.earned]).tolist()
        rounds = [slice(end - len(each), end) for each, end in zip(self.earned, ends, strict=True)]
        segment = Segment(
            moves, paid_next - paid, following, next_values, complete, rounds, self.first_states
        )
        self._clear()
        if len(held):
            self.last[columns] = NONE
            self._record(
                columns, Moves(*(part[self._tensor(held)] for part in moves)), earned[held]
            )
            self.first_states = self.state_before[self._tensor(columns)]
        return segment if complete.any() else None

    def _record(self, columns: Ints, moves: Moves, earned: Floats) -> None:
        rows, earlier = np.arange(self.count, self.count + len(columns)), self.last[columns]
        self.links.append((earlier[earlier != NONE], rows[earlier != NONE]))
        self.records.append(moves)
        self.earned.append(earned)
        self.last[columns], self.count = rows, self.count + len(columns)

    def _forward(self, features: Tensor, columns: Ints) -> tuple[Tensor, Tensor]:
        """Run the network, and advance the recurrent state of those who move."""
        if not self.network.state_size:
            scores, values, _ = self.network(features[None], self.state[: len(columns)])
        elif len(columns) == len(self.state):  # all of them: nothing to gather or scatter
            self.state_before = self.state
            scores, values, self.state = self.network(features[None], self.state)
        else:
            rows = self._tensor(columns)
            old = self.state.index_select(0, rows)
            scores, values, new = self.network(features[None], old)
            self.state_before = self.state_before.detach().to(old).index_copy(0, rows, old.detach())
            self.state = self.state.to(new.dtype).index_copy(0, rows, new)
        return scores.squeeze(0), values.squeeze(0)

    def _read(self, columns: Ints) -> NDArray[Any]:
        return self.network.read(self.game, self.boards[columns], self.agents[columns])

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)


class Played(NamedTuple):
    segments: list[Segment | None]
    """For each network."""
    steps: int
    rewards: list[float]
    """The return of each episode that ended, as the mean over its agents."""
    metrics: dict[str, float]
    """The game's own, of the last episodes that ended on all boards."""


class Rollout:
    """Keeps the episodes that are under way from one segment to the next."""

    def __init__(
        self,
        game: Game,
        networks: Sequence[ActorCritic],
        rewards: Sequence[Reward],
        config: TrainingConfig,
    ):
        self.game, self.config, stale = game, config, round(config.stale * game.boards)
        each = zip(networks, agent_groups(game, config.shared), rewards, strict=True)
        self._actors = [_Actor(*three, game, stale) for three in each]
        self._opponent_models = [each for each in networks if isinstance(each, OpponentModel)]
        self._schedule = Schedule(game.boards, game.agents, together=config.together or game.joint)
        self._goals = np.zeros((game.boards, game.agents), np.int64)
        self._over = np.ones(game.boards, bool)
        """The boards that wait for a new episode."""

    def play(self, length: int | None, rng: np.random.Generator) -> Played:
        """About `length` moves by each agent on each board; with None, one whole episode on each.

        The boards of a batched game start together, so there a segment also ends with the
        episodes, unless it began mid-episode and is under half its length. Where gradients are
        enabled the scores and values carry them, which saves a second forward pass.
        """
        game, rewards, moves = self.game, [], 0
        enough = np.inf if length is None else length * game.boards * game.agents
        metrics: dict[str, float] = {}
        in_step, whole = game.batched or length is None, self._over.all()
        while moves < enough:
            if self._over.any():
                self._begin(rng)
            moves += self._step(rng)
            over = np.logical_not(game.can_act().any(axis=1))
            if over.all() if in_step else over.any():
                rewards += self._end(over)
                if in_step:
                    metrics = {k: float(total / n) for k, (total, n) in game.metrics().items() if n}
                if in_step and (whole or 2 * moves >= enough):
                    break
        segments = [actor.segment() for actor in self._actors]
        return Played(segments, max(moves // game.agents, 1), rewards, metrics)

    def _begin(self, rng: np.random.Generator) -> None:
        game, (boards,) = self.game, np.nonzero(self._over)
        if self._over.all():
            game.reset(rng)
        else:
            game.restart(boards, rng)
        self._goals[boards] = game.sample_goals(rng)[boards]
        for agent, role in enumerate(game.roles):
            if role.goals:
                game.set_goal(agent, self._goals[:, agent])
        if not game.can_act().any():
            raise TrainingError("the game's episodes are over before any agent can move")
        for model in self._opponent_models:
            model.on_reset(game)
        for actor in self._actors:
            actor.begin(self._over, self._goals)
        speeds = random_speeds(rng, len(boards), game.agents, self.config.speed_ratio)
        self._schedule.restart(boards, speeds)
        self._over = np.zeros_like(self._over)

    def _step(self, rng: np.random.Generator) -> int:
        """Returns how many moves were made."""
        game = self.game
        acting, actions = self._schedule.next(game.can_act()), game.no_actions()
        for actor in self._actors:
            actor.act(acting, actions, rng)
        with torch.no_grad():
            for model in self._opponent_models:
                model.on_actions(game, actions.array)
        game.step(actions.array)
        for actor in self._actors:
            actor.refresh_views(acting)
        return int(np.count_nonzero(acting))

    def _end(self, over: Bools) -> list[float]:
        earned = self.game.rewards()[over]
        if not np.isfinite(earned).all():
            raise TrainingError("the game paid a reward that is NaN or infinite")
        for actor in self._actors:
            actor.end(over)
        self._over = over
        return list(earned.mean(axis=1).tolist())
