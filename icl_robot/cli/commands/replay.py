from pathlib import Path

import click

from icl_robot.cli.options import json_option
from icl_robot.cli.output import console, print_json
from icl_robot.errors import UserError

EXIT_STATUS = {"confirmed": 0, "different": 1, "unverifiable": 3}


@click.command()
@click.argument("bag", type=Path)
@click.option(
    "--policy",
    multiple=True,
    metavar="FILE",
    help="The file that a robot ran, if it has moved; or another, to see where it would differ.",
)
@click.option("--play", is_flag=True, help="Show an episode in the terminal instead.")
@click.option("--gif", type=Path, metavar="FILE", help="Save an episode as a GIF instead.")
@click.option(
    "--episode", type=int, multiple=True, help="To show, or several. By default the first."
)
@click.option("--run", type=int, default=1, help="Of the episode, if the floor was restarted.")
@json_option
@click.pass_context
def command(
    context: click.Context,
    bag: Path,
    policy: tuple[str, ...],
    play: bool,
    gif: Path | None,
    episode: tuple[int, ...],
    run: int,
    as_json: bool,
) -> None:
    """Repeat every decision in a bag, or watch an episode. It needs no ROS.

    BAG is a rosbag2 directory. The exit status is 1 if a decision differs from what the robot's
    own policy gives, and 3 if a gap leaves one unverifiable.
    """
    if play or gif or episode:
        if policy or (as_json and (play or not gif)):
            given = "--policy" if policy else "--json"
            raise UserError(f"{given} does not go with showing an episode. Leave one of them out.")
        _show(bag, run, episode, play or not gif, gif, as_json)
        return

    from icl_robot.policy.file import Policy
    from icl_robot.recording.bag.reader import Bag
    from icl_robot.recording.replay import verdict
    from icl_robot.recording.replay.check import Replay

    replay = Replay(Bag(bag), [Policy.load(name) for name in policy])
    if as_json:
        print_json(verdict.as_json(replay))
    else:
        console().print(verdict.in_words(replay), soft_wrap=True)
    context.exit(0 if replay.compared else EXIT_STATUS[replay.findings.verdict])


def _show(
    bag: Path, run: int, numbers: tuple[int, ...], play: bool, path: Path | None, as_json: bool
) -> None:
    from icl_robot.recording.bag.reader import Bag
    from icl_robot.recording.replay.film import find_episodes, frames
    from icl_robot.settings.files import write_atomically

    if path and path.suffix.lower() != ".gif":
        raise UserError(f"--gif is {path}, but should be a file whose name ends in .gif.")
    film = [frame for episode in find_episodes(Bag(bag), run, numbers) for frame in frames(episode)]
    if path:
        from icl_robot.recording.replay.gif import gif

        write_atomically(path, gif(film))
        if as_json:
            print_json({"gif": str(path), "frames": len(film)})
        else:
            click.echo(f"Wrote {path}.")
    if play:
        from icl_robot.cli.view import playback

        playback.play(film)
