"""A run's metrics over time: metrics.jsonl, and the same for TensorBoard."""

import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

from icl_robot.settings.files import write_atomically

Row = dict[str, float]
_GROUPS = {"reward": "rollout", "evaluation_reward": "eval", "seconds": "time"}
"""TensorBoard's groups, named as Stable-Baselines3 does. Any other metric is under `train`."""


def merged(figures: list[Row]) -> Row:
    """Steps added up, and the mean of everything else over those that have it."""
    columns: dict[str, list[float]] = {}
    for each in figures:
        for name, value in each.items():
            columns.setdefault(name, []).append(value)
    return {name: sum(v) / (1 if name == "steps" else len(v)) for name, v in columns.items()}


def read_rows(path: Path) -> list[Row]:
    """Without any line that a crash or a full disk has damaged."""
    rows = []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValueError, RecursionError):
            if _is_row(row := json.loads(line)):
                rows.append(row)
    return rows


def _is_row(row: Any) -> bool:
    if not isinstance(row, dict) or not {"steps", "seconds"} <= row.keys():
        return False
    return all(isinstance(each, int | float) and math.isfinite(each) for each in row.values())


class MetricsLog:
    """Appends to both. They first lose what came after the checkpoint that the run resumes from."""

    def __init__(self, path: Path, steps: int):
        from tensorboardX.event_file_writer import EventsWriter  # the one with no thread

        self.path, rows = path, [row for row in read_rows(path) if row["steps"] <= steps]
        write_atomically(path, "".join(json.dumps(row) + "\n" for row in rows).encode())
        (folder := path.parent / "tensorboard").mkdir(exist_ok=True)
        for old in folder.glob("events.out.tfevents.*"):
            old.unlink()
        self._events = EventsWriter(str(folder / "events"))
        for row in rows:
            self._write_event(row)

    def add(self, row: Row) -> None:
        with self.path.open("a") as file:
            file.write(json.dumps(row) + "\n")
        self._write_event(row)
        self._events.flush()

    def close(self) -> None:
        with suppress(OSError):  # `add` has reported it
            self._events.close()

    def _write_event(self, row: Row) -> None:
        from tensorboardX.proto.event_pb2 import Event

        event = Event(step=int(row["steps"]), wall_time=row["seconds"])
        for name in sorted(row.keys() - {"steps"}):
            event.summary.value.add(
                tag=f"{_GROUPS.get(name, 'train')}/{name}", simple_value=row[name]
            )
        self._events.write_event(event)
