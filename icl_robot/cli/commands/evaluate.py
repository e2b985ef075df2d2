from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from icl_robot.cli.options import count, json_option, output_option
from icl_robot.cli.output import print_json
from icl_robot.errors import UserError


@click.command()
@click.argument("players", nargs=-1, required=True, metavar="POLICY...")
@click.option(
    "--episodes", type=count, metavar="N", help="By default 2000 in most games, or all of --boards."
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N")
@click.option("--config", metavar="FILE", help="Play this config's game, not the policy's own.")
@click.option(
    "--boards", type=Path, metavar="FILE", help="Coin Game boards, one JSON object a line."
)
@output_option("--trace", help="Write each episode's actions as a line of JSON.")
@click.option(
    "--speed-ratio", type=float, metavar="R", help="Agent 0 moves R times as often as the others."
)
@click.option("--delay", type=int, metavar="N", help="Observations are N moves old.")
@click.option("--loss", type=float, metavar="P", help="The chance that an action is lost.")
@click.option("--sweep", is_flag=True, help="Score a range of speed ratios, delays and losses.")
@output_option("--plot", ".png", ".svg", ".pdf", help="Sweep, and draw it as PNG, SVG or PDF.")
@click.option("--cross-play", is_flag=True, help="Score every pair of the policies together.")
@json_option
def command(
    players: tuple[str, ...],
    episodes: int | None,
    seed: int,
    config: str | None,
    boards: Path | None,
    trace: Path | None,
    sweep: bool,
    plot: Path | None,
    cross_play: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Score policies, with no ROS and no torch.

    Name one POLICY for all agents, or one for each. Each is a file, a shipped policy such as
    coin_icl, a baseline (random, own_colour, ceiling), or a scripted person for the juice bar
    such as pausing_person.
    """
    from functools import cache
    from itertools import product

    from icl_robot.evaluation import sweep as sweeping
    from icl_robot.evaluation.lineup import Lineup
    from icl_robot.evaluation.play import Conditions
    from icl_robot.evaluation.score import count_episodes, score
    from icl_robot.settings.base import changed
    from icl_robot.settings.choice import game_of
    from icl_robot.settings.files import replacing

    conditions, game = changed(Conditions(), **given), game_of(config) if config else None
    if trace and boards and trace.resolve() == boards.resolve():
        raise UserError(f"--trace and --boards are both {trace}. Give the trace a file of its own.")
    lineup = Lineup(players[:2] if cross_play else players, game, players)
    total = count_episodes(lineup, episodes, boards)
    with replacing(trace) if trace else nullcontext() as file:
        overall = score(lineup, total, seed, conditions, boards, file)
    result: dict[str, Any] = overall.model_dump() | {"players": lineup.names} | dict(conditions)
    lines = [f"{overall}."]
    lines += [f"  {name}: {v:.4g}" for name, v in overall.metrics.items() if v is not None]
    alike = overall.metrics and len(players) == 1
    if len({each.mean_reward for each in overall.agents}) > 1 and not alike:
        lines += [
            f"  agent {agent}: {each.mean_reward:.2f} ± {each.ci95:.2f}  {name}"
            for agent, (name, each) in enumerate(zip(lineup.names, overall.agents, strict=True))
        ]
    if lineup.has_goals:
        lines.append("Goals were handed out, and all were open. In `icl-robot sim` robots choose.")
    if sweep or plot:
        scored = cache(lambda each: score(lineup, total, seed, each, boards))
        results = sweeping.sweep(scored, conditions, lineup.untestable)
        result["sweep"] = [
            dict(conditions) | {name: value} | each.model_dump()
            for name, points in results.items()
            for value, each in points
        ]
        for name, points in results.items():
            lines += ["", f"{name:>12}  reward"]
            lines += [f"{v:12g}  {each.mean_reward:6.2f} ± {each.ci95:.2f}" for v, each in points]
        if lineup.untestable:
            left_out = " and ".join(lineup.untestable)
            lines += ["", f"To vary {left_out} as well, set the game's idle_action."]
        if plot:
            sweeping.plot(results, " with ".join(dict.fromkeys(players)), plot)
    if cross_play:
        pairs = {
            pair: score(Lineup(pair, game, players), total, seed, conditions, boards)
            for pair in product(players, repeat=2)
        }
        result["cross_play"] = [
            {"players": pair} | each.model_dump() for pair, each in pairs.items()
        ]
        lines += ["", "      reward  players"]
        lines += [
            f"{s.mean_reward:6.2f} ± {s.ci95:.2f}  {a} with {b}" for (a, b), s in pairs.items()
        ]
    if as_json:
        print_json(result)
    else:
        click.echo("\n".join(lines))
