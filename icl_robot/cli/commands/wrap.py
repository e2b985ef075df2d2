from pathlib import Path

import click

from icl_robot.cli.options import check_free, force_option


@click.command()
@click.argument("model", type=Path)
@click.argument("description", type=Path)
@click.option("--out", type=Path, required=True, metavar="FILE", help="The policy file to write.")
@force_option
def command(model: Path, description: Path, out: Path, force: bool) -> None:
    """Make a policy file from an ONNX MODEL that was trained elsewhere.

    DESCRIPTION is a few lines of YAML that name the game and the model's tensors.
    """
    check_free(out, force)

    from icl_robot.policy.wrapping import NEWEST_PORTABLE_OPSET, Wrapping, wrap
    from icl_robot.settings.yaml_file import load

    policy, opset = wrap(model, load(Wrapping, description), out)
    click.echo(f"Wrote {out}, which plays {policy.role.layout}")
    if opset > NEWEST_PORTABLE_OPSET:
        click.echo(
            f"It has opset {opset}, which onnxruntime 1.16 cannot load. For a robot with that "
            f"version, export the model with opset {NEWEST_PORTABLE_OPSET} at most.",
            err=True,
        )
