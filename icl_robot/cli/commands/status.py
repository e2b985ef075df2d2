import sys
from typing import TYPE_CHECKING

import click

from icl_robot.cli.options import json_option, namespace_option
from icl_robot.cli.output import console, print_json
from icl_robot.errors import UserError

if TYPE_CHECKING:
    from icl_robot.ros.console.status import Fleet

KEYS = "SPACE stops every robot, until `icl-robot reset`. q quits."
REDRAW_S = 0.25


@click.command()
@click.argument("names", nargs=-1)
@click.option("--live", is_flag=True, help="Keep watching. The space bar stops every robot.")
@namespace_option
@json_option
def command(names: tuple[str, ...], live: bool, namespace: str | None, as_json: bool) -> None:
    """Show each robot's state (armed, holding or stopped), policy and rewards.

    NAMES are the robots to show, by default all. The exit status is 1 if one does not answer.
    """
    if live and as_json:
        raise UserError("--json prints one object, and --live never ends. Leave one of them out.")

    from icl_robot.cli.view.status_table import status_table
    from icl_robot.ros.console.status import fleet

    with fleet(namespace, names) as robots:
        if live:
            _watch(robots)
        else:
            robots.await_answers()
        states = robots.states()
    if as_json:
        print_json({"robots": states})
    elif not live:
        console().print(status_table(states))
    sys.exit(not (states and all(state["answers"] for state in states.values())))


def _watch(robots: "Fleet") -> None:
    from rich.console import Group
    from rich.live import Live

    from icl_robot.cli.view.keyboard import keys_pressed, open_terminal
    from icl_robot.cli.view.status_table import status_table

    keys: list[str] = []
    with (
        open_terminal() as terminal,
        keys_pressed(terminal.fileno()) as pressed,
        Live(console=console(terminal), auto_refresh=False) as view,
    ):

        def on_keys() -> bool:
            keys.extend(new := pressed())
            if "interact" in new:  # the space bar
                robots.stop_all()
            return "quit" in keys

        while "quit" not in keys:
            view.update(Group(KEYS, status_table(robots.states())), refresh=True)
            robots.wait(on_keys, REDRAW_S)
