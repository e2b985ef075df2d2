"""Scores players on random boards or on those in a file, and can write a trace of every move."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice, repeat
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydantic import Field, model_serializer

from icl_robot.errors import UserError
from icl_robot.evaluation.lineup import CEILING, Lineup
from icl_robot.evaluation.play import Batch, Conditions, batches, play
from icl_robot.games.base import Game, HasBoardFiles, HasCeiling
from icl_robot.policy.metadata import Score
from icl_robot.runtime.running_score import RunningScore

Lines = list[dict[str, object]]
"""A part of each episode's line in a trace."""


class LineupScore(Score):
    agents: tuple[Score, ...] = ()
    """Of each agent's own reward."""
    metrics: dict[str, float | None] = Field({}, exclude=True)
    """The game's own, such as a success rate. None for a mean of nothing."""

    @model_serializer(mode="wrap")
    def _with_metrics(self, dump: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        return dump(self) | self.metrics


def count_episodes(lineup: Lineup, episodes: int | None, boards: Path | None) -> int:
    """How many to play. This reads a file of boards through, so its faults show before any play."""
    with closing(lineup.game(1)) as game:
        if boards is None:
            return episodes or game.evaluation_episodes
        if not isinstance(game, HasBoardFiles):
            raise UserError(f"The game {game.name} has no board files. Leave out --boards.")
    available = sum(1 for _ in game.read_boards(boards))
    if available < (episodes or 1):
        raise UserError(f"{boards} holds {available} boards, not the {episodes or 1} needed.")
    return episodes or available


def score(
    lineup: Lineup,
    episodes: int,
    seed: int = 0,
    conditions: Conditions | None = None,
    boards: Path | None = None,
    trace: BinaryIO | None = None,
) -> LineupScore:
    tally = RunningScore()
    by_agent: defaultdict[int, RunningScore] = defaultdict(RunningScore)
    sums: defaultdict[str, Any] = defaultdict(float)
    for game, first in _reset_batches(lineup, episodes, seed, boards):
        starts = game.describe_boards() if trace and isinstance(game, HasBoardFiles) else None
        if isinstance(game, HasCeiling) and lineup.names == [CEILING]:
            rewards, batch = game.ceiling(), None
        else:
            batch = play(game, lineup.players(), seed, first, conditions, bool(trace))
            rewards = game.rewards().mean(axis=1)
            for agent, own in enumerate(game.rewards().T):
                by_agent[agent].add(own)
            for name, total_and_count in game.metrics().items():
                sums[name] += np.array(total_and_count)
        tally.add(rewards)
        if trace:
            _write_trace(trace, starts, _moves(batch) if batch else None, rewards.tolist())
    return LineupScore(
        **dict(tally.score()),
        agents=[each.score() for each in by_agent.values()],
        metrics={name: total / count if count else None for name, (total, count) in sums.items()},
    )


def _reset_batches(
    lineup: Lineup, episodes: int, seed: int, boards: Path | None
) -> Iterator[tuple[Game, int]]:
    """Batches that are ready to play, each with the number of its first episode."""
    source = None
    for game, first in batches(lineup.game, episodes):
        game.seeded_reset(seed, first)
        if boards and isinstance(game, HasBoardFiles):
            source = source or game.read_boards(boards)
            game.set_boards(list(islice(source, game.boards)))
        yield game, first


def _write_trace(
    trace: BinaryIO, starts: Lines | None, moves: Lines | None, rewards: list[float]
) -> None:
    for start, made, reward in zip(
        starts or repeat({}), moves or repeat({}), rewards, strict=False
    ):
        trace.write(json.dumps(start | made | {"reward": reward}).encode() + b"\n")


def _moves(batch: Batch) -> Lines:
    """A choice of one is written by name, and any other action as its numbers."""
    roles = batch.game.roles
    return [
        {
            "moves": [
                [agent, action if isinstance(action, tuple) else roles[agent].actions[action]]
                for step in batch.steps
                for agent, action in step.moves(board)
            ]
        }
        for board in range(batch.game.boards)
    ]
