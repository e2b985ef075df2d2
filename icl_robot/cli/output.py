"""What the commands share: options such as `--json`, and consoles that keep names plain text."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from icl_robot.errors import UserError

if TYPE_CHECKING:
    from rich.console import Console

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object and nothing else."
)
device_option = click.option(
    "--device", type=click.Choice(["cpu", "cuda"]), default="cpu", show_default=True
)
force_option = click.option("--force", is_flag=True, help="Replace FILE if it exists.")


def check_free(path: Path, force: bool) -> None:
    if path.exists() and not force:
        raise UserError(f"{path} exists. Choose another name, or replace it with --force.")


def count(text: str | int) -> int:
    """The type of an option that takes a whole number, also written as 2e6."""
    number = float(text)
    if not number.is_integer() or number < 1:
        raise ValueError(f"{text} is not a whole number above 0, such as 20000 or 2e4.")
    return int(number)


def print_json(result: dict[str, Any]) -> None:
    click.echo(json.dumps(result, allow_nan=False))


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)
