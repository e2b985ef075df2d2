from pathlib import Path
from typing import Any

import click

from icl_robot.cli.options import count, device_option, json_option
from icl_robot.cli.output import print_json

PERSON = "direct_person"


@click.group()
def command() -> None:
    """Rerun a paper's experiment, and draw its figure."""


@command.command()
@click.option("--out", type=Path, required=True, metavar="DIR", help="For the runs and the figure.")
@click.option("--seeds", type=count, default=3, show_default=True, metavar="N")
@click.option("--steps", type=count, default="20e6", show_default=True, metavar="N")
@click.option(
    "--long-steps", type=count, default="200e6", show_default=True, metavar="N",
    help="The steps of one longer ICL run.",
)  # fmt: skip
@click.option("--som-minutes", type=click.FloatRange(0), default=60.0, show_default=True)
@click.option("--workers", type=int, help="Training processes. The paper's 16 need as many cores.")
@click.option("--no-training", is_flag=True, help="Only report on the runs that DIR holds.")
@device_option
@json_option
def figure6(
    out: Path, som_minutes: float, no_training: bool, device: str, as_json: bool, **plan: Any
) -> None:
    """ICL, A3C, TOG and SOM on the Coin Game (Uwano 2023). It resumes where it stopped."""
    from statistics import fmean

    from icl_robot.cli.progress import training_progress
    from icl_robot.errors import UserError
    from icl_robot.training.papers import figure6 as paper
    from icl_robot.training.run import make_learner, train
    from icl_robot.training.run_folder import RunFolder

    for run in [] if no_training else paper.runs(out, **plan):
        limit_s = 60 * som_minutes if run.method == "som" else float("inf")
        with training_progress(run.folder.name, run.config.steps) as report:
            learner = make_learner(RunFolder(run.folder).continuing(run.config), device)
            train(learner, run.folder, report, lambda row, s=limit_s: row["seconds"] >= s)  # type: ignore[misc]
    if not (curves := paper.read_curves(out)):
        raise UserError(f"{out} holds no runs yet. Leave out --no-training.")

    ends = {int(rows[-1]["steps"]) for seeds in curves.values() for rows in seeds}
    marks = sorted({min(*ends, plan["steps"]), plan["steps"], min(max(ends), plan["long_steps"])})
    rewards = {
        method: {mark: values for mark in marks if (values := paper.at_steps(seeds, mark))}
        for method, seeds in curves.items()
    }
    som = curves.get("som")
    right = paper.at_steps(som[:1], som[0][-1]["steps"], "estimate_right")[0] if som else None
    decision_ms = {method: 1e3 * paper.decision_seconds(method) for method in ("icl", "som")}
    paper.draw_figure_6(curves, plan["steps"], figure := out / "figure6.png")
    if as_json:
        more = {"som_estimate_right": right, "decision_ms": decision_ms, "figure": str(figure)}
        print_json({"rewards": rewards} | more)
        return
    for method, by_steps in rewards.items():
        for steps, values in by_steps.items():
            each = ", ".join(f"{value:.2f}" for value in values)
            click.echo(f"{method.upper()} at {steps:>12,} steps: {fmean(values):5.2f}  ({each})")
    if right is not None:
        click.echo(
            f"SOM ends {right:.0%} of episodes with the partner's colour right (chance: 50%)."
        )
    click.echo("One decision in torch: ICL {icl:.2f} ms, SOM {som:.2f} ms.".format(**decision_ms))
    click.echo(f"Drew {figure}")


@command.command(short_help="Q-PICo and its ablation on Juiced (Lim et al. 2020).")
@click.option("--out", type=Path, required=True, metavar="DIR", help="For the runs and the figure.")
@click.option(
    "--level", type=click.Choice(["standin", "memory"]), default="standin", show_default=True
)
@click.option("--seeds", type=count, default=1, show_default=True, metavar="N")
@click.option("--steps", type=count, metavar="N", help="Override the configs' steps.")
@json_option
def figure3(out: Path, level: str, seeds: int, steps: int | None, as_json: bool) -> None:
    """Q-PICo and its ablation on Juiced (Lim et al. 2020). It resumes where it stopped."""
    from statistics import fmean

    from icl_robot.cli.progress import training_progress
    from icl_robot.training.papers import figure3 as paper

    runs = {
        method: [paper.Run.plan(f"juice_{level}{end}", seed, out, steps) for seed in range(seeds)]
        for method, end in paper.METHODS.items()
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
    whole, ablation = paper.METHODS
    phases = [paper.belief_phase(run) for run in runs[whole]]
    figure = out / f"figure3-{level}.png"
    paper.draw(runs, phases, fmean(rewards[ablation]["surrogate"]), figure)
    if as_json:
        print_json({"rewards": rewards, "belief_phases": phases, "figure": str(figure)})
        return
    for method, partners in rewards.items():
        for partner, values in partners.items():
            listed = ", ".join(f"{value:.2f}" for value in values)
            by_seed = f" (by seed: {listed})" if seeds > 1 else ""
            click.echo(f"{method}, with {partner}: {fmean(values):.2f}{by_seed}")
    click.echo(f"Drew {figure}")
