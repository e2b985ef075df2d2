"""Plays episodes, optionally with unequal speeds, delayed observations and lost actions."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from icl_robot.games.actions import Actions, JointActions
from icl_robot.games.base import Game, Ints
from icl_robot.games.players import Player, Turn
from icl_robot.games.schedule import Schedule
from icl_robot.policy.file import Policy
from icl_robot.policy.sampling import draw
from icl_robot.settings.base import Settings

BATCH = 500
"""Boards played at once. Memory depends on this, not on the number of episodes."""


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


class Conditions(Settings):
    speed_ratio: float = Field(1.0, ge=1e-3, le=1e3)
    """Agent 0's speed over that of the others."""
    delay: int = Field(0, ge=0, le=100)
    """How many moves old each observation is, counting every agent's moves."""
    loss: float = Field(0.0, ge=0, le=1)
    """The chance that an action is lost, so that the agent spends the move idle."""


class Batch(NamedTuple):
    """Episodes just played. The game still holds their final state."""

    game: Game
    goals: Ints
    """(boards, agents)"""
    steps: list[JointActions]
    """The actions of each step, as applied, if they were traced."""


def batches(make_game: Callable[[int], Game], episodes: int) -> Iterator[tuple[Game, int]]:
    """Splits `episodes` into batches. Yields a game for each, and its first episode's number."""
    whole, rest = divmod(episodes, BATCH)
    for size, firsts in ((BATCH, range(0, whole * BATCH, BATCH)), (rest, [whole * BATCH])):
        if size and firsts:
            with closing(make_game(size)) as game:
                yield from ((game, first) for first in firsts)


def play(
    game: Game,
    players: Sequence[Player],
    seed: int,
    first_episode: int = 0,
    conditions: Conditions | None = None,
    traced: bool = False,
) -> Batch:
    """Play a game that has just been reset to its end, on every board."""
    conditions = conditions or Conditions()
    rng = np.random.default_rng([seed, first_episode, 1])
    goals = game.assign_goals(rng)
    for agent, player in enumerate(players):
        player.begin(game, agent)
    speeds = [conditions.speed_ratio] + [1.0] * (game.agents - 1)
    schedule = Schedule(game.boards, game.agents, speeds, together=game.joint)
    episodes = np.arange(first_episode, first_episode + game.boards, dtype=np.uint64)
    moves = np.zeros((game.agents, game.boards), np.uint64)
    past: deque[list[NDArray[Any]]] = deque(maxlen=conditions.delay + 1)
    steps = []
    while (can_act := game.can_act()).any():
        acting = schedule.next(can_act)
        if conditions.delay:
            past.append([game.observe(agent).copy() for agent in range(game.agents)])
        actions = game.no_actions()
        for agent in np.flatnonzero(acting.any(axis=0)).tolist():
            boards = np.flatnonzero(acting[:, agent])
            seen = (
                past[0][agent][boards]
                if past
                else game.observe_at(boards, np.full_like(boards, agent))
            )
            draws = draw(seed, agent, episodes[boards], moves[agent, boards])
            chosen = players[agent].act(Turn(boards, seen, goals[boards, agent], draws))
            actions.put(boards, agent, chosen)
            if conditions.loss:
                lost = rng.random(len(boards)) < conditions.loss
                actions.put(boards[lost], agent, game.idle_action(agent))
            moves[agent, boards] += np.uint64(1)
        game.step(actions.array)
        if traced:
            steps.append(actions)
    return Batch(game, goals, steps)
