import math
from collections.abc import Callable
from contextlib import ExitStack
from io import TextIOWrapper
from pathlib import Path
from typing import Any

import click

from icl_robot.cli.options import json_option, output_option
from icl_robot.cli.output import console, print_json
from icl_robot.errors import UserError

EXIT_STATUS = {"confirmed": 0, "different": 1, "unverifiable": 3}


def _numbers(count: int) -> Callable[[str], tuple[float, ...]]:
    def numbers(text: str) -> tuple[float, ...]:
        try:
            values = tuple(map(float, text.strip("[]()").split(",")))
        except ValueError:
            values = ()
        if len(values) != count or not all(map(math.isfinite, values)):
            raise click.BadParameter(f"{text} should be {count} numbers, with commas between them.")
        return values

    return numbers


def _remapping(text: str) -> tuple[str, str]:
    name, _, topic = text.replace(":=", "=").partition("=")
    if not (name and topic):
        raise click.BadParameter(f"{text} should be NAME:=TOPIC, as in scan:=/front/scan.")
    return name, topic


@click.command()
@click.argument("bag", type=Path)
@click.option(
    "--policy",
    multiple=True,
    metavar="FILE",
    help="A candidate policy to compare, or the robot's own policy if the bag lacks it.",
)
@click.option(
    "--robot",
    metavar="NS",
    help="For robots that follow their sensors: replay only this namespace.",
)
@click.option(
    "--remap",
    type=_remapping,
    multiple=True,
    metavar="NAME:=TOPIC",
    help="For a candidate: where the bag has scan, odom, goal_pose, cmd_vel or another input.",
)
@click.option(
    "--goal",
    type=_numbers(2),
    metavar="X,Y",
    help="For a candidate: its goal, in the odometry's frame.",
)
@click.option(
    "--scan-pose",
    type=_numbers(3),
    metavar="X,Y,YAW_DEG",
    help="For a candidate: the lidar's mount, if the bag has no TF.",
)
@output_option("--table", ".csv", help="For a candidate that reads sensors: each decision, as CSV.")
@click.option("--play", is_flag=True, help="Show an episode in the terminal instead.")
@output_option("--gif", ".gif", help="Save an episode, or a fleet's work, as a GIF instead.")
@click.option(
    "--episode",
    type=int,
    multiple=True,
    help="The episode to show; repeat it for several. By default the first.",
)
@click.option(
    "--run", type=int, default=1, help="Which floor run to show, if the floor was restarted."
)
@json_option
@click.pass_context
def command(
    context: click.Context,
    /,
    bag: Path,
    policy: tuple[str, ...],
    play: bool,
    gif: Path | None,
    episode: tuple[int, ...],
    run: int,
    as_json: bool,
    **of_sensors: Any,
) -> None:
    """Verify every decision in a bag, or watch an episode. It needs no ROS.

    BAG is a rosbag2 directory. The exit status is 1 if a decision differs from what the robot's own
    policy gives, and 3 if a gap leaves one unverifiable. A candidate that reads sensors also runs
    over a bag from any other recorder.
    """
    from icl_robot.policy.file import Policy
    from icl_robot.recording.sensor.bag import has_floor

    given = [Policy.load(name) for name in policy]
    of_game = has_floor(bag) and not any(each.metadata.sensors for each in given)
    used = [name for name, value in of_sensors.items() if value not in (None, ())]
    if used and of_game:
        option = f"--{used[0].replace('_', '-')}"
        raise UserError(
            f"{option} is for robots that follow their sensors, but {bag} is a recording of a game."
        )
    if play or gif or episode:
        if policy or (as_json and (play or not gif)):
            other = "--policy" if policy else "--json"
            raise UserError(f"{other} does not go with showing an episode. Leave one of them out.")
        if of_game:
            _show(bag, run, episode, play or not gif, gif, as_json)
        elif play or episode or not gif:
            raise UserError(
                f"{bag} holds no game to show. `icl-robot report` draws robots' paths, and --gif "
                "alone a working fleet."
            )
        else:
            from icl_robot.recording.sensor import fleet
            from icl_robot.recording.sensor.bag import TripBag

            _write_gif(gif, *fleet.gif(TripBag(bag)), as_json)
        return
    figures, words = _of_game(bag, given) if of_game else _of_trips(bag, given, **of_sensors)
    if as_json:
        print_json(figures)
    else:
        console().print(words, soft_wrap=True)
    context.exit(0 if figures["compared"] else EXIT_STATUS[figures["verdict"]])


def _of_game(bag: Path, given: list[Any]) -> tuple[dict[str, Any], str]:
    from icl_robot.recording.grid.bag import Bag
    from icl_robot.recording.grid.replay import Replay
    from icl_robot.recording.replay import verdict

    replay = Replay(Bag(bag), given)
    return verdict.as_json(replay), verdict.in_words(replay)


def _of_trips(
    bag: Path, given: list[Any], table: Path | None, remap: Any, **options: Any
) -> tuple[dict[str, Any], str]:
    from icl_robot.recording.sensor.bag import TripBag
    from icl_robot.recording.sensor.commands import CommandTable
    from icl_robot.recording.sensor.replay import TripReplay
    from icl_robot.recording.sensor.trial import Options
    from icl_robot.settings.files import replacing

    with ExitStack() as held:
        rows = None
        if table:
            text = TextIOWrapper(held.enter_context(replacing(table)), "utf-8", newline="")
            held.callback(text.detach)
            rows = CommandTable(text)
        replay = TripReplay(TripBag(bag), given, Options(remap=dict(remap), **options), rows)
    return replay.as_json(), replay.in_words()


def _show(
    bag: Path, run: int, numbers: tuple[int, ...], play: bool, path: Path | None, as_json: bool
) -> None:
    from icl_robot.recording.grid.bag import Bag
    from icl_robot.recording.grid.film import find_episodes, frames

    film = [frame for episode in find_episodes(Bag(bag), run, numbers) for frame in frames(episode)]
    if path:
        from icl_robot.recording.grid.gif import gif

        _write_gif(path, gif(film), len(film), as_json)
    if play:
        from icl_robot.cli.view import playback

        playback.play(film)


def _write_gif(path: Path, content: bytes, frames: int, as_json: bool) -> None:
    from icl_robot.settings.files import write_atomically

    write_atomically(path, content)
    if as_json:
        print_json({"gif": str(path), "frames": frames})
    else:
        click.echo(f"Wrote {path}.")
