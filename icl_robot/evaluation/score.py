"""Scores a lineup, on dealt boards or on a user's, and can write down every move."""

import json
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from icl_robot.errors import UserError
from icl_robot.evaluation import boards as board_files
from icl_robot.evaluation.coin_yardsticks import ceiling
from icl_robot.evaluation.lineup import Lineup
from icl_robot.evaluation.named import CEILING
from icl_robot.evaluation.play import Batch, Conditions, batches, play
from icl_robot.games.coin import CoinGame
from icl_robot.policy.card import Score
from icl_robot.runtime.tally import Tally

DEFAULT_EPISODES = 2000


def count_episodes(lineup: Lineup, episodes: int | None, boards: Path | None) -> int:
    """How many to play. This reads a file of boards through, so its faults show before any play."""
    if boards is None:
        return episodes or DEFAULT_EPISODES
    with closing(lineup.game(1)) as game:
        if not isinstance(game, CoinGame):
            raise UserError(f"--boards takes Coin Game boards, and this game is {game.name}.")
    available = sum(1 for _ in board_files.read_boards(boards, game.options))
    if available < (episodes or 1):
        raise UserError(f"{boards} holds {available} boards, not the {episodes or 1} needed.")
    return episodes or available


def check_replaceable(trace: Path, boards: Path | None) -> None:
    """A trace may take the place of an earlier trace, and of nothing else."""
    if trace.is_file():
        with trace.open("rb") as file:
            first = file.readline(board_files.MAX_LINE)
        earlier = not first or (first.startswith(b"{") and b'"reward": ' in first)
        if not earlier or (boards and boards.resolve() == trace.resolve()):
            raise UserError(f"--trace {trace} would overwrite other data. Name a new file.")


def score(
    lineup: Lineup,
    episodes: int,
    seed: int = 0,
    conditions: Conditions | None = None,
    boards: Path | None = None,
    trace: BinaryIO | None = None,
) -> Score:
    tally, source = Tally(), None
    for game, first in batches(lineup.game, episodes):
        game.deal(seed, first)
        starts: list[dict[str, object]] = [{}] * game.boards
        moves = starts
        if isinstance(game, CoinGame):
            if boards:
                source = source or board_files.read_boards(boards, game.options)
                board_files.place(game, list(islice(source, game.boards)))
            starts = board_files.describe(game) if trace else starts
        if isinstance(game, CoinGame) and lineup.names == [CEILING]:
            rewards = ceiling(game)
        else:
            batch = play(game, lineup.players(), seed, first, conditions)
            rewards, moves = game.rewards().mean(axis=1), _moves(batch) if trace else []
        tally.add(rewards)
        if trace:
            for start, made, reward in zip(starts, moves, rewards.tolist(), strict=True):
                trace.write(json.dumps(start | made | {"reward": reward}).encode() + b"\n")
    return tally.score()


def _moves(batch: Batch) -> list[dict[str, object]]:
    roles = batch.game.roles
    return [
        {
            "moves": [
                [agent, roles[agent].actions[action]]
                for step in steps
                for agent, action in enumerate(step)
                if action >= 0
            ]
        }
        for steps in np.stack(batch.steps, axis=1).tolist()
    ]
