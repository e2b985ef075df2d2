from pathlib import Path

import click

from icl_robot.cli.options import output_option
from icl_robot.errors import UserError


@click.command()
@click.argument("run", type=Path)
@output_option("--out", required=True, help="The policy file to write.")
@click.option("--agent", type=int, help="Whose policy, if the run trained several networks.")
@click.option(
    "--last", is_flag=True, help="The last checkpoint, even if an earlier one was better."
)
def command(run: Path, out: Path, agent: int | None, last: bool) -> None:
    """Write a policy file from RUN: its best checkpoint if it evaluated, or else its last.

    onnxruntime is checked against torch over whole episodes first.
    """
    from icl_robot.training.export import export
    from icl_robot.training.run import make_learner
    from icl_robot.training.run_folder import RunFolder

    folder = RunFolder(run)
    learner = make_learner(folder.config())
    folder.restore(learner, folder.best if folder.best.exists() and not last else None)
    stems = {agent: each.stem for each in learner.deployables() for agent in each.agents}
    if agent is not None and agent not in stems:
        raise UserError(f"--agent is {agent}, but this run has the agents {sorted(stems)}.")
    stem = "policy" if agent is None else stems[agent]
    policy = export(learner, {stem: out})[stem]
    click.echo(f"{policy.metadata.score}.\nWrote {out}, the {policy.role.name}'s policy.")
