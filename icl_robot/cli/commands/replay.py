import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from icl_robot.cli.output import console, json_option, print_json
from icl_robot.errors import UserError

if TYPE_CHECKING:
    from icl_robot.recording.bag.reader import Bag
    from icl_robot.recording.replay.check import Replay
    from icl_robot.recording.replay.film import Frame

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
    from icl_robot.recording.bag.reader import Bag

    if play or gif or episode:
        if policy or (as_json and (play or not gif)):
            given = "--policy" if policy else "--json"
            raise UserError(f"{given} does not go with showing an episode. Leave one of them out.")
        _show(Bag(bag), run, episode, play or not gif, gif, as_json)
        return

    from icl_robot.policy.file import Policy
    from icl_robot.recording.replay.check import Replay

    opened = Bag(bag)
    replay = Replay(opened, [Policy.load(name) for name in policy])
    compared = not all(player.own for player in replay.players)
    if as_json:
        print_json(_as_json(opened, replay) | {"compared": compared})
    else:
        console().print("\n".join(_describe(opened, replay, compared)), soft_wrap=True)
    context.exit(0 if compared else EXIT_STATUS[replay.findings.verdict])


def _as_json(bag: "Bag", replay: "Replay") -> dict[str, Any]:
    from typing import get_args

    from icl_robot.recording.replay.findings import Verdict

    findings = replay.findings
    firsts = {
        f"first_{verdict}": [
            {name: value for name, value in each._asdict().items() if name != "place"}
            for each in first
        ]
        for verdict, first in findings.first.items()
    }
    return {
        "verdict": findings.verdict,
        **bag.score().model_dump(),
        "checked": {
            subject: {verdict: counts[verdict] for verdict in get_args(Verdict)}
            for subject, counts in findings.counts.items()
        },
        **firsts,
        "policies": [
            {"robot": each.robot, "path": str(each.policy.path), "sha256": each.policy.sha256}
            for each in replay.players
        ],
        "people": replay.people,
        "losses": bag.losses(),
    }


def _describe(bag: "Bag", replay: "Replay", compared: bool) -> list[str]:
    findings, score = replay.findings, bag.score()
    lines = [f"{bag.path}: {score if score.episodes else 'No episode was played to its end'}."]
    for player in replay.players:
        path, role = player.policy.path, "ran" if player.own else "is compared with"
        lines.append(f"{player.robot} {role} {path} ({player.policy.sha256[:12]}).")
    lines += [
        f"{name} named no policy, as a person does, and is left out." for name in replay.people
    ]
    lines += bag.losses()
    for subject, counts in sorted(findings.counts.items(), key=lambda item: item[0] != "moves"):
        words = {"confirmed": "the same"} if compared else {}
        parts = (f"{n:,} {words.get(v, v.replace('_', ' '))}" for v, n in counts.items() if n)
        lines.append(f"  {subject:11}{', '.join(parts)}")
    different, unverifiable = findings.first["different"], findings.first["unverifiable"]
    if unverifiable:
        lines.append(f"A gap leaves part of it unverifiable. The first: {unverifiable[0]}")
    if compared and different:
        lines += ["It would first have acted differently here:", *(f"  {x}" for x in different)]
    elif different:
        lines.append(f"The first difference: {different[0]}")
    elif not unverifiable:
        lines.append(
            "It would have acted the same." if compared else "Every decision is confirmed."
        )
    return lines


def _show(
    bag: "Bag", run: int, numbers: tuple[int, ...], play: bool, path: Path | None, as_json: bool
) -> None:
    from icl_robot.recording.replay.film import find_episodes, frames
    from icl_robot.settings.storing import write_atomically

    if path and path.suffix.lower() != ".gif":
        raise UserError(f"--gif is {path}, but should be a file whose name ends in .gif.")
    film = [frame for episode in find_episodes(bag, run, numbers) for frame in frames(episode)]
    if path:
        from icl_robot.recording.replay.gif import gif

        write_atomically(path, gif(film))
        if as_json:
            print_json({"gif": str(path), "frames": len(film)})
        else:
            click.echo(f"Wrote {path}.")
    if play:
        _play(film)


def _play(film: "list[Frame]") -> None:
    """Where the output is no terminal, the pictures follow each other without a pause."""
    from rich.console import Group
    from rich.live import Live
    from rich.panel import Panel
    from rich.text import Text

    from icl_robot.cli.view import drawing

    def render(frame: "Frame") -> Group:
        board = Panel.fit(drawing.board(frame.picture))
        return Group(Text(frame.title, "bold"), board, *map(Text, frame.lines))

    screen = console()
    if not screen.is_terminal:
        screen.print(*map(render, film))
        return
    with Live(console=screen, auto_refresh=False) as view:
        for frame in film:
            view.update(render(frame), refresh=True)
            time.sleep(frame.seconds)
