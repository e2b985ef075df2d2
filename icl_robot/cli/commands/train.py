from pathlib import Path
from typing import Any

import click

from icl_robot.cli.options import count, device_option, json_option
from icl_robot.cli.output import print_json


@click.command()
@click.argument("config")
@click.option("--out", type=Path, required=True, metavar="DIR", help="The folder for the run.")
@click.option("--seed", type=int, help="Instead of the config's.")
@click.option("--steps", type=count, metavar="N", help="Instead of the config's, such as 2e6.")
@click.option("--workers", type=int, help="Instead of the config's.")
@device_option
@json_option
def command(config: str, out: Path, device: str, as_json: bool, **changes: Any) -> None:
    """Train a policy, and leave it in DIR/policy.onnx.

    CONFIG is a YAML file, or the name of a shipped one such as coin_quick. The same command
    resumes a run that was interrupted.
    """
    from icl_robot.cli.progress import training_progress
    from icl_robot.settings.base import changed
    from icl_robot.settings.shipped import find_config
    from icl_robot.settings.training import TrainingConfig
    from icl_robot.settings.yaml_file import load

    path = find_config(config)
    settings = changed(load(TrainingConfig, path), **changes)

    from icl_robot.training.export import export
    from icl_robot.training.run import make_learner, train

    learner = make_learner(settings, device)
    with training_progress(path.stem, settings.steps) as report:
        row = train(learner, out, report)
    speed = row["steps"] / max(row["seconds"], 1e-3)
    result: dict[str, Any] = {
        "steps": row["steps"],
        "seconds": row["seconds"],
        "steps_per_second": speed,
        "training_reward": row["reward"],
        "policies": [],
    }
    lines = [f"Trained {row['steps']:,} steps in {row['seconds']:.0f} s ({speed:,.0f} a second)."]
    if learner.torch_only:
        lines.append(f"Reward {row['reward']:.2f}. There is no policy file: {learner.torch_only}.")
    else:
        paths = {each.stem: out / f"{each.stem}.onnx" for each in learner.deployables()}
        score = export(learner, paths)["policy"].card.score
        assert score
        result |= score.model_dump() | {"policies": [str(path) for path in paths.values()]}
        lines += [f"{score}.", *(f"Wrote {path}" for path in paths.values())]
    if as_json:
        print_json(result)
    else:
        click.echo("\n".join(lines))
