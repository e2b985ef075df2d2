"""The `icl-robot` command, and how it reports mistakes."""

import errno
from importlib import import_module
from typing import Any

import click

from icl_robot import __version__
from icl_robot.errors import BAD_PATH, RunError, UserError, missing_module, os_error
from icl_robot.ros.deadline import leave_ros

COMMANDS = (
    "sim", "train", "export", "evaluate", "inspect", "reproduce", "wrap", "replay", "report",
    "robot", "floor", "arm", "stop", "reset", "status", "swap", "rollback", "doctor",
)  # fmt: skip


class _Mistake(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Each name is a module here with a `command`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"icl_robot.cli.commands.{cmd_name}").command
        return command

    def main(self, *args: Any, **options: Any) -> Any:
        try:
            return super().main(*args, **options)
        except SystemExit as end:
            leave_ros(int(end.code or 0))
            raise

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise _Mistake(str(error)) from None
        except RunError as error:
            raise click.ClickException(str(error)) from None
        except ModuleNotFoundError as error:
            raise _Mistake(missing_module(error, ctx.invoked_subcommand)) from None
        except OSError as error:
            if error.errno == errno.EPIPE:  # as under `| head`, which click ends quietly
                raise
            kind = _Mistake if error.errno in BAD_PATH else click.ClickException
            raise kind(os_error(error)) from None
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Train cooperative policies, and run them on robots over ROS 2."""
