from pathlib import Path

import click

from icl_robot.cli.options import output_option
from icl_robot.errors import UserError

NEWEST_PORTABLE_OPSET = 19
"""The newest that onnxruntime 1.16 loads."""


@click.command()
@click.argument("model", type=Path)
@click.argument("description", type=Path)
@output_option("--out", required=True, help="The policy file to write.")
def command(model: Path, description: Path, out: Path) -> None:
    """Make a policy file from an ONNX MODEL that was trained elsewhere.

    DESCRIPTION is a few lines of YAML. They say which sensors, or which game, fill the model's
    inputs, and what its outputs mean. `icl-robot inspect MODEL` prints one to start from.
    """
    from icl_robot.policy.foreign import LEAST_OPSET, ForeignModel
    from icl_robot.policy.sensor_wrapping import wrap_for_sensors
    from icl_robot.policy.wrapping import Wrapping, wrap_for_role
    from icl_robot.sensing.description import Description
    from icl_robot.settings.base import parse
    from icl_robot.settings.yaml_file import read_yaml

    if out.resolve() in (model.resolve(), description.resolve()):
        raise UserError(f"--out is {out}, which wrap also reads. Choose another name.")
    values, folder = read_yaml(description), description.absolute().parent
    if left := repr(values).count("'TODO'"):
        raise UserError(f"{description} still has TODO in {left} of its values. Fill in each.")
    if isinstance(values, dict) and values.keys() & {"game", "role", "observation"}:
        wrapping = parse(Wrapping, values, description, folder)
        policy = wrap_for_role(foreign := ForeignModel(model), wrapping, out)
        click.echo(f"Wrote {out}, which plays {policy.role.layout}")
    else:
        sensors = parse(Description, values, description, folder)
        policy = wrap_for_sensors(foreign := ForeignModel(model), sensors, out)
        reads = ", ".join(slot.name for slot in policy.description.slots)
        does = [f"drives {' and '.join(sensors.axes)}"] if sensors.axes else []
        does += [f"publishes {name}" for name in sensors.published]
        click.echo(
            f"Wrote {out}. At {sensors.rate_hz:g} Hz it reads {reads}, and {', '.join(does)}."
        )
    for note in foreign.notes:
        click.echo(note, err=True)
    if foreign.opset < LEAST_OPSET:
        click.echo(f"It was converted from opset {foreign.opset} to {LEAST_OPSET}.", err=True)
    if foreign.opset > NEWEST_PORTABLE_OPSET:
        click.echo(
            f"It has opset {foreign.opset}, which onnxruntime 1.16 cannot load. For a robot with "
            f"that version, export the model with opset {NEWEST_PORTABLE_OPSET} at most.",
            err=True,
        )
