"""Shows how far a training run has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from icl_robot.cli.output import console

LINE_EVERY_S = 10.0


@contextmanager
def training_progress(title: str, total: int) -> Iterator[Callable[[dict[str, float]], None]]:
    """A bar on a terminal and a line now and then elsewhere, both on standard error."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    screen = console(sys.stderr)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn()
    printed = time.monotonic()
    with Progress(*columns, console=screen, disable=not screen.is_terminal) as bar:
        task = bar.add_task(title, total=total)

        def report(row: dict[str, float]) -> None:
            nonlocal printed
            text = f"{title}: {row['steps']:,} of {total:,} steps"
            text += f", reward {row['reward']:.2f}" if "reward" in row else ""
            bar.update(task, completed=row["steps"], description=text)
            if not screen.is_terminal and time.monotonic() - printed > LINE_EVERY_S:
                screen.print(text, soft_wrap=True)
                printed = time.monotonic()

        try:
            yield report
        except KeyboardInterrupt:
            screen.print("Stopped. The same command resumes.")
            raise
