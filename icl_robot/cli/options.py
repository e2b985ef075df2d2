"""The options that several commands share."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from icl_robot.cli.output import STDOUT
from icl_robot.errors import UserError


def _keep_stdout_clean(context: click.Context, _: click.Parameter, as_json: bool) -> bool:
    if as_json:  # a user's game may print
        context.meta[STDOUT] = sys.stdout
        context.with_resource(redirect_stdout(sys.stderr))
    return as_json


json_option = click.option(
    "--json",
    "as_json",
    is_flag=True,
    callback=_keep_stdout_clean,
    help="Print one JSON object and nothing else.",
)
device_option = click.option(
    "--device", type=click.Choice(["cpu", "cuda"]), default="cpu", show_default=True
)
namespace_option = click.option(
    "--namespace", metavar="NS", help="The floor's, if it has one. Each robot's is below it."
)
record_option = click.option("--record", metavar="DIR", help="Write a rosbag2 directory.")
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
