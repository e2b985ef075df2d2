from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from icl_robot.cli.options import count, device_option, json_option
from icl_robot.cli.output import print_json

if TYPE_CHECKING:
    from icl_robot.settings.training import TrainingConfig

Report = tuple[dict[str, Any], list[str]]
"""For `--json`, and for a person."""


@click.command()
@click.argument("config")
@click.option("--out", type=Path, required=True, metavar="DIR", help="The folder for the run.")
@click.option(
    "--set", "assignments", multiple=True, metavar="KEY=VALUE",
    help="Override a setting, such as rule.learning_rate=1e-3. May be repeated.",
)  # fmt: skip
@click.option("--seed", type=int, metavar="N", help="Override the config's seed.")
@click.option("--steps", type=count, metavar="N", help="Environment steps to train, such as 2e6.")
@click.option("--workers", type=int, metavar="N", help="Training processes, each on one core.")
@click.option(
    "--seeds", type=count, metavar="N", help="Train N seeds in DIR/seed_*, and plot their curves."
)
@click.option("--start-from", type=Path, metavar="RUN", help="Start from that run's weights.")
@device_option
@json_option
def command(
    config: str,
    out: Path,
    assignments: tuple[str, ...],
    seeds: int | None,
    device: str,
    as_json: bool,
    **changes: Any,
) -> None:
    """Train a policy, and leave it in DIR/policy.onnx.

    CONFIG is a YAML file, or the name of a shipped one such as coin_quick. The same command
    resumes a run that was interrupted.
    """
    from icl_robot.settings.shipped import find_config
    from icl_robot.settings.training import load_config

    path = find_config(config)
    settings = load_config(path, assignments, **changes)
    if seeds:
        result, lines = _train_seeds(settings, seeds, path.stem, out, device)
    else:
        result, lines = _train(settings, path.stem, out, device)
    if as_json:
        print_json(result)
    else:
        click.echo("\n".join(lines))


def _train(settings: "TrainingConfig", title: str, out: Path, device: str) -> Report:
    from icl_robot.cli.progress import training_progress
    from icl_robot.training.export import export
    from icl_robot.training.run import make_learner, train
    from icl_robot.training.run_folder import RunFolder

    folder = RunFolder(out)
    learner = make_learner(folder.continuing(settings), device)
    with training_progress(title, settings.steps) as report:
        row = train(learner, out, report)
    speed = row["steps"] / max(row["seconds"], 1e-3)
    result: dict[str, Any] = {
        "steps": row["steps"],
        "seconds": row["seconds"],
        "steps_per_second": speed,
        "training_reward": row.get("reward"),
        "policies": [],
    }
    lines = [f"Trained {row['steps']:,} steps in {row['seconds']:.0f} s ({speed:,.0f} a second)."]
    if learner.torch_only:
        reward = f"Reward {row['reward']:.2f}. " if "reward" in row else ""
        return result, [*lines, f"{reward}There is no policy file: {learner.torch_only}."]
    if folder.best.exists():
        folder.restore(learner, folder.best)
        result["best_steps"] = learner.steps
        lines.append(f"The best evaluation was at step {learner.steps:,}, and that policy is kept.")
    paths = {each.stem: out / f"{each.stem}.onnx" for each in learner.deployables()}
    score = export(learner, paths)["policy"].metadata.score
    assert score
    result |= score.model_dump() | {"policies": [str(path) for path in paths.values()]}
    return result, [*lines, f"{score}.", *(f"Wrote {path}" for path in paths.values())]


def _train_seeds(settings: "TrainingConfig", n: int, title: str, out: Path, device: str) -> Report:
    from icl_robot.settings.base import changed
    from icl_robot.training import seeds
    from icl_robot.training.run_folder import RunFolder

    changed(settings, seed=settings.seed + n - 1)  # refuses a last seed that is too large
    folders = seeds.folders(out, range(settings.seed, settings.seed + n))
    runs, rewards, lines = [], [], []
    for seed, folder in folders.items():
        config = settings.model_copy(update={"seed": seed})
        run = _train(config, f"{title}, seed {seed}", folder, device)[0]
        runs.append({"seed": seed} | run)
        rewards.append(float(run.get("mean_reward", run["training_reward"]) or 0))
        lines.append(f"Seed {seed}: reward {rewards[-1]:.3f}, in {folder}")
    mean, half = map(float, seeds.interval(rewards))
    seeds.plot([RunFolder(each).rows() for each in folders.values()], title, out / seeds.PLOT)
    if n > 1:
        lines.append(f"Mean reward {mean:.3f} ± {half:.3f} (95%) over {n} seeds.")
    result = {"seeds": runs, "mean_reward": mean, "ci95": half, "plot": str(out / seeds.PLOT)}
    return result, [*lines, f"Drew {out / seeds.PLOT}"]
