import json
from pathlib import Path

import click

from icl_robot.cli.options import json_option
from icl_robot.cli.output import print_json


@click.command()
@click.argument("policy")
@json_option
def command(policy: str, as_json: bool) -> None:
    """Check a policy file, and show its contents.

    POLICY is a path, or the name of a shipped policy such as coin_icl. For a plain ONNX model it
    prints YAML: the model's tensors as comments, and a description for `wrap` to start from.
    """
    from icl_robot.policy.file import NotAPolicy, Policy
    from icl_robot.policy.metadata import NO_GAME
    from icl_robot.settings.shipped import find_policy

    try:
        loaded = Policy.load(policy)
    except NotAPolicy:
        _show_model(find_policy(policy), as_json)
        return
    metadata, role = loaded.metadata, loaded.role
    file = {"path": str(loaded.path), "sha256": loaded.sha256, "layout_id": role.layout_id}
    if as_json:
        print_json(file | metadata.model_dump(mode="json", exclude={"test_vectors"}))
        return
    fields = []
    for field in role.fields:
        span, bounded = role.span(field.name), field.low is not None and field.high is not None
        place = f"[{span.start}:{span.stop}] {'x'.join(map(str, field.shape)) or 'one number'}"
        limits = f" from {field.low:g} to {field.high:g}" if bounded else ""
        fields.append(f"{_plain(field.name):23} {place}{limits}")
    facts = file | {
        "format": metadata.format_version,
        "method": metadata.method,
        "score": str(metadata.score or "none recorded"),
        "self-test": f"passed {len(metadata.test_vectors)} test vectors",
        "game": None if metadata.game.name == NO_GAME else metadata.game.model_dump(mode="json"),
        "role": role.name,
        "actions": str(role.action_space),
        "chooses by": "" if role.action_bounds and metadata.choose == "argmax" else metadata.choose,
        "goals": list(role.goals),
        "recurrent state": metadata.state_size,
        "further outputs": {name: list(labels) for name, labels in metadata.extras.items()},
        "estimator": {
            "key": metadata.key,
            "rows": len(metadata.table.keys),
            **dict(metadata.estimator),
        },
        "training": metadata.training,
    }
    for name, value in facts.items():
        if value:
            click.echo(f"{name:17}{_plain(value)}")
    click.echo("\n  ".join(["observation", *fields]))
    if metadata.sensors:
        import yaml

        described = metadata.sensors.model_dump(mode="json", exclude_defaults=True)
        described = metadata.sensors.model_dump(include={"rate_hz", "goal_tolerance_m"}) | described
        text = yaml.safe_dump(described, default_flow_style=None, sort_keys=False)
        click.echo("\n  ".join(["description", *text.splitlines()]))


def _show_model(path: Path, as_json: bool) -> None:
    from icl_robot.policy.foreign import ForeignModel
    from icl_robot.policy.starter import draft, tensors

    model = ForeignModel(path)
    found = tensors(model)
    if as_json:
        print_json({"path": str(path), "opset": model.opset, **found, "description": draft(model)})
        return
    click.echo(f"# {_plain(path.name)} is a plain ONNX model of opset {model.opset}.")
    for side, listed in found.items():
        for each in listed:
            shape = " x ".join(map(_plain, each["shape"])) or "one number"
            line = f"# {side[:-1]:7}{_plain(each['name']):24} {each['type']:8} {shape:16}"
            click.echo(f"{line} {each.get('remark', '')}".rstrip())
    click.echo("# Complete this description, then: icl-robot wrap MODEL DESCRIPTION --out FILE")
    click.echo(draft(model))


def _plain(value: object) -> str:
    """One line, in which nothing from the file can act as a terminal escape code."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)
