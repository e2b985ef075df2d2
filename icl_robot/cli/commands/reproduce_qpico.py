from pathlib import Path

import click

from icl_robot.cli.options import count, json_option
from icl_robot.cli.output import print_json

PERSON = "direct_person"


@click.command("figure3", short_help="Q-PICo and its ablation on Juiced (Lim et al. 2020).")
@click.option("--out", type=Path, required=True, metavar="DIR", help="For the runs and the figure.")
@click.option(
    "--level", type=click.Choice(["standin", "memory"]), default="standin", show_default=True
)
@click.option("--seeds", type=count, default=1, show_default=True, metavar="N")
@click.option("--steps", type=count, metavar="N", help="Instead of the configs'.")
@json_option
def command(out: Path, level: str, seeds: int, steps: int | None, as_json: bool) -> None:
    """Q-PICo and its ablation on Juiced (Lim et al. 2020). It resumes where it stopped."""
    from statistics import fmean

    from icl_robot.cli.progress import training_progress
    from icl_robot.training.papers import figure3

    runs = {
        method: [figure3.Run.plan(f"juice_{level}{end}", seed, out, steps) for seed in range(seeds)]
        for method, end in figure3.METHODS.items()
    }
    for pair in zip(*runs.values(), strict=True):
        for run in pair:
            with training_progress(run.folder.name, run.config.steps) as report:
                run.finish(report)
    rewards = {
        method: {
            "surrogate": [run.reward() for run in each],
            PERSON: [run.reward(PERSON) for run in each],
        }
        for method, each in runs.items()
    }
    whole, ablation = figure3.METHODS
    phases = [figure3.belief_phase(run) for run in runs[whole]]
    figure = out / f"figure3-{level}.png"
    figure3.draw(runs, phases, fmean(rewards[ablation]["surrogate"]), figure)
    if as_json:
        print_json({"rewards": rewards, "belief_phases": phases, "figure": str(figure)})
        return
    for method, partners in rewards.items():
        for partner, values in partners.items():
            listed = ", ".join(f"{value:.2f}" for value in values)
            by_seed = f" (by seed: {listed})" if seeds > 1 else ""
            click.echo(f"{method}, with {partner}: {fmean(values):.2f}{by_seed}")
    click.echo(f"Drew {figure}")
