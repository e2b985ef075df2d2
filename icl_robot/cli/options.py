"""The options that several commands share."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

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
    "--namespace", metavar="NS", help="The namespace above the robots' own, if there is one."
)
use_sim_time_option = click.option(
    "--use-sim-time", is_flag=True, help="Pace the agents and drives by /clock."
)
verbose_option = click.option(
    "--verbose", is_flag=True, help="Log each node's settings, and not only its warnings."
)
record_option = click.option("--record", metavar="DIR", help="Write a rosbag2 directory.")


_FORCE, _OUTPUTS = "icl_robot.force", "icl_robot.outputs"


def output_option(name: str, *endings: str, **settings: Any) -> Callable[[Any], Any]:
    """An option that names a file to write. It also gives the command `--force`, once.

    Before the command does any work, it refuses a name without one of the `endings`, a folder, a
    file that another output names too, and without `--force` a file that exists. A pipe or a
    device, such as /dev/stdout, always passes.
    """

    def check(context: click.Context, _: click.Parameter, path: Path | None) -> Path | None:
        if path is None or (path.exists() and not (path.is_file() or path.is_dir())):
            return path
        if path.is_dir():
            raise UserError(f"{name} is {path}, a folder. Give the name of a file.")
        if endings and path.suffix.lower() not in endings:
            expected = " or ".join(endings)
            raise UserError(f"{name} is {path}, but should be a file that ends in {expected}.")
        other = context.meta.setdefault(_OUTPUTS, {}).setdefault(path.resolve(), name)
        if other != name:
            raise UserError(f"{other} and {name} are both {path}. Give each a file of its own.")
        if path.exists() and not context.meta[_FORCE]:
            raise UserError(f"{path} exists. Choose another name, or replace it with --force.")
        return path

    def add(command: Any) -> Any:
        if all(each.name != "force" for each in getattr(command, "__click_params__", ())):
            click.option(
                "--force",
                is_flag=True,
                is_eager=True,
                expose_value=False,
                callback=lambda context, _, force: context.meta.update({_FORCE: force}),
                help="Replace output files that exist.",
            )(command)
        return click.option(name, type=Path, metavar="FILE", callback=check, **settings)(command)

    return add


def count(text: str | int) -> int:
    """The type of an option that takes a whole number, also written as 2e6."""
    number = float(text)
    if not number.is_integer() or number < 1:
        raise click.BadParameter(f"{text} is not a whole number above 0, such as 20000 or 2e4.")
    return int(number)
