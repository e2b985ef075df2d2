"""What commands print with: one JSON object, or a console that keeps names plain text."""

import json
from typing import IO, TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from rich.console import Console

STDOUT = "icl_robot.stdout"
"""Where a command's context keeps the real standard output under `--json`."""


def print_json(result: dict[str, Any]) -> None:
    context = click.get_current_context(silent=True)
    click.echo(json.dumps(result, allow_nan=False), context.meta[STDOUT] if context else None)


def console(file: IO[str] | None = None) -> "Console":
    from rich.console import Console

    return Console(file=file, markup=False, highlight=False, emoji=False)
