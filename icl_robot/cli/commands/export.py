from pathlib import Path

import click

from icl_robot.cli.options import check_free, force_option
from icl_robot.errors import UserError


@click.command()
@click.argument("run", type=Path)
@click.option("--out", type=Path, required=True, metavar="FILE", help="The policy file to write.")
@click.option("--agent", type=int, help="Whose policy, if the run trained several networks.")
@force_option
def command(run: Path, out: Path, agent: int | None, force: bool) -> None:
    """Write a policy file from the last checkpoint of RUN.

    onnxruntime is checked against torch over whole episodes first.
    """
    check_free(out, force)

    from icl_robot.training.export import export
    from icl_robot.training.run import make_learner
    from icl_robot.training.run_folder import RunFolder

    folder = RunFolder(run)
    learner = make_learner(folder.config())
    folder.restore(learner)
    stems = {agent: each.stem for each in learner.deployables() for agent in each.agents}
    if agent is not None and agent not in stems:
        raise UserError(f"--agent is {agent}, but this run has the agents {sorted(stems)}.")
    stem = "policy" if agent is None else stems[agent]
    policy = export(learner, {stem: out})[stem]
    click.echo(f"{policy.card.score}.\nWrote {out}, the {policy.role.name}'s policy.")
