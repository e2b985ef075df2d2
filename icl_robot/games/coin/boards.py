"""Coin Game boards as text: one JSON object a line, such as

{"board": "..ca..c./.b...b../1..a...c/...", "colours": ["a", "c"]}
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from icl_robot.errors import UserError
from icl_robot.games.coin.game import FIRST_COIN, ME, PARTNER, WALL, CoinGame, CoinOptions
from icl_robot.settings.base import parse_json

SYMBOLS = ".#01abc"
"""In the order of the codes in agent 0's view of the grid."""
MAX_LINE = 1_000_000


class Board(BaseModel):
    """Further keys are let be, so that a trace can be read as boards."""

    board: str
    colours: tuple[Literal["a", "b", "c"], Literal["a", "b", "c"]]

    def fault(self, rules: CoinOptions) -> str | None:
        rows = self.board.split("/")
        if unknown := sorted(set(self.board) - set(SYMBOLS + "/")):
            return f"the board has {unknown[0]!r}; its symbols are {' '.join(SYMBOLS)}"
        if len(rows) != rules.rows or {len(row) for row in rows} != {rules.columns}:
            return (
                f"the board has rows of {[len(row) for row in rows]} cells; the game has "
                f"{rules.rows} rows of {rules.columns}"
            )
        if (self.board.count("0"), self.board.count("1")) != (1, 1):
            return "the board needs exactly one 0 and one 1, for the agents"
        if max(map(self.board.count, "abc")) > rules.coins_per_colour:
            return f"the game has at most {rules.coins_per_colour} coins of a colour"
        return "the agents need different colours" if len(set(self.colours)) < 2 else None


def read_boards(path: Path, rules: CoinOptions) -> Iterator[Board]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
                if line.strip():
                    board = parse_json(Board, line, source := f"{path}, line {number}")
                    if fault := board.fault(rules):
                        raise UserError(f"{source}: {fault}.")
                    yield board
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def place(game: CoinGame, boards: list[Board]) -> None:
    grid = np.array([[SYMBOLS.index(x) for x in each.board.replace("/", "")] for each in boards])
    is_coin = grid[:, None, :] == FIRST_COIN + np.arange(3)[:, None]
    cells = np.argsort(~is_coin, axis=2, kind="stable")[:, :, : game.options.coins_per_colour]
    game.place(
        agents=np.stack([(grid == code).argmax(axis=1) for code in (ME, PARTNER)], axis=1),
        coins=np.where(np.take_along_axis(is_coin, cells, 2), cells, -1),
        colours=np.array([["abc".index(colour) for colour in each.colours] for each in boards]),
        walls=grid == WALL,
    )


def describe(game: CoinGame) -> list[dict[str, object]]:
    """Each board as it stands."""
    grids = game.observe(0)[:, game.roles[0].span("grid")].reshape(-1, game.rows, game.columns)
    return [
        {"board": "/".join(map("".join, rows)), "colours": ["abc"[each] for each in colours]}
        for rows, colours in zip(np.array(list(SYMBOLS))[grids].tolist(), game.colours, strict=True)
    ]
