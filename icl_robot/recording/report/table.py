"""The table of episodes, a row each, as CSV or JSON."""

import csv
import json
import math
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import IO, Any

from icl_robot.recording.grid.episode import RecordedEpisode

FORMAT_VERSION = 1
Row = dict[str, Any]


def utc(time_ns: int) -> str:
    return datetime.fromtimestamp(time_ns / 1e9, timezone.utc).isoformat(timespec="milliseconds")


def row_of(episode: RecordedEpisode) -> Row:
    result = episode.result
    rewards = dict(zip(episode.robots, result.rewards, strict=False)) if result else {}
    robots = {}
    for name, messages in sorted(episode.messages.items()):
        reward = (
            messages.final.reward
            if messages.final
            else rewards.get(name)
            if episode.floor
            else None
        )
        figures: dict[str, float | None] = {"reward": reward, "moves": len(messages.actions)}
        if messages.estimator_update:
            figures |= messages.estimator_update.estimate._asdict()
        robots[name] = {k: v for k, v in figures.items() if v is not None and math.isfinite(v)}
    return {
        "run": episode.run,
        "episode": episode.number,
        "start": utc(episode.received_ns),
        "end": episode.end,
        "reward": episode.reward,
        "robots": robots,
    }


class EpisodeTable:
    """Rows wait in `spool`, because the columns are known only when the last robot has appeared."""

    def __init__(self, spool: IO[str]):
        self._spool = spool
        self._columns: dict[tuple[str, str], None] = {}

    def add(self, row: Row) -> None:
        self._spool.write(json.dumps(row, allow_nan=False) + "\n")
        for name, figures in row["robots"].items():
            self._columns.update(((name, figure), None) for figure in figures)

    def write_json(self, file: IO[str]) -> None:
        file.write(f'{{"format_version": {FORMAT_VERSION}, "episodes": [')
        for index, line in enumerate(self._lines()):
            file.write(("," if index else "") + "\n" + line.rstrip())
        file.write("\n]}\n")

    def write_csv(self, file: IO[str]) -> None:
        """A name never starts a cell, so no spreadsheet takes it for a formula."""
        shared = ["run", "episode", "start", "end", "reward"]
        columns = sorted(self._columns, key=lambda column: column[0])
        writer = csv.writer(file)
        writer.writerow(shared + [f"{figure}:{name}" for name, figure in columns])
        for row in map(json.loads, self._lines()):
            figures = (row["robots"].get(name, {}).get(figure) for name, figure in columns)
            writer.writerow([*(row[key] for key in shared), *figures])

    def _lines(self) -> Iterator[str]:
        self._spool.seek(0)
        return iter(self._spool)
