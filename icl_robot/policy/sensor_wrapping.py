"""Makes a policy file that reads a robot's sensors. Its arithmetic becomes part of the graph."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from icl_robot.errors import UserError
from icl_robot.games.role import numbered, role_of
from icl_robot.policy.adapter import OPEN, Adapter
from icl_robot.policy.file import Policy
from icl_robot.policy.foreign import ForeignModel, Unfed
from icl_robot.policy.metadata import MODEL_OUTPUT, NO_GAME, Metadata
from icl_robot.policy.wrapping import check_scores, one_for_each
from icl_robot.sensing.description import (
    Choices,
    ConstantTerm,
    Description,
    Published,
    Scaled,
    ScanTerm,
    Slot,
    Targets,
)
from icl_robot.settings.base import parse

_RESERVED = ("observation", "state", "scores", "next_state", "goal", "agent", MODEL_OUTPUT)


def wrap_for_sensors(model: ForeignModel, description: Description, out: Path) -> Policy:
    tensors = {name: model.deterministic(name) for name in description.outputs}
    description = _with_sizes(description, model, tensors)
    role = role_of(description)
    adapter = Adapter(model, role)
    for name in description.inputs:
        adapter.feed(name, _input(adapter, description, name))
    for pair in description.state:
        adapter.remember(pair)
    outputs, labels = _outputs(adapter, description, tensors)
    facts = {
        "game": NO_GAME,
        "role": role,
        "sensors": description,
        "choose": description.choices.choose if description.choices else "argmax",
        "state_size": adapter.state_size,
        "extras": labels,
        "method": description.method,
    }
    try:
        metadata = parse(Metadata, facts, "the description")
        return adapter.write(metadata, outputs, _examples(description), out)
    except Unfed as unfed:
        constant = f"{unfed.name}: [{{source: constant, value: {[1] * unfed.size}}}]"
        raise unfed.advised(constant, "list its terms under `inputs`") from None


def _with_sizes(
    description: Description, model: ForeignModel, tensors: dict[str, str]
) -> Description:
    """The description with the size of each published output. The other sizes must be right."""
    outputs = {}
    for name, output in description.outputs.items():
        size = model.example(tensors[name]).size
        has = f"The output {name!r} has {size} numbers, but the description lists"
        if isinstance(output, Targets) and size != output.size:
            raise UserError(
                f"{has} targets for {output.size}. Give one for each, with `target: none` for a "
                "number that drives nothing."
            )
        if isinstance(output, Choices):
            if size not in (1, len(output.choices)):
                raise UserError(f"{has} choices for {len(output.choices)}. Give one for each.")
            if size < len(output.choices) and (output.mask or output.choose == "sample"):
                raise UserError(
                    f"The output {name!r} is an index, but `mask` and `choose: sample` need a "
                    "score for each choice. Export the model's logits."
                )
            if size > 1 and "choose" not in output.model_fields_set:
                check_scores(model, tensors[name], "Give it a list of targets.")
        if isinstance(output, Published):
            if output.publish in _RESERVED:
                raise UserError(f"The name {output.publish!r} is taken. Publish under another.")
            output = output.model_copy(update={"size": size})
        outputs[name] = output
    values = {key: getattr(description, key) for key in Description.model_fields}
    return parse(Description, values | {"outputs": outputs}, "the description")


def _input(adapter: Adapter, description: Description, name: str) -> str:
    """The value of one input tensor, from the observation."""
    tensor, size = description.inputs[name], adapter.model.input_size(name)
    slots = [slot for slot in description.slots if slot.tensor == name]
    # Each slice of the tensor is one term at one age, which is 0 for the newest value.
    runs = [(slot, age) for slot in slots for age in range(slot.history)]
    if tensor.history > 1:
        runs.sort(key=lambda run: run[1] if tensor.newest_first else -run[1])
    elif not tensor.newest_first:
        runs = [(slot, slot.history - 1 - age) for slot, age in runs]
    if (total := sum(slot.size for slot, _ in runs)) != size:
        parts = " + ".join(
            f"{slot.name} {slot.size}" + f" x {slot.history}" * (slot.history > 1) for slot in slots
        )
        raise UserError(
            f"The input {name!r} takes {size} numbers, but its terms add up to {total}: {parts}. "
            "List the terms as the model was trained with them."
        )
    ends = [(slot, slot.span.stop - age * slot.size) for slot, age in runs]
    value = adapter.columns(at for slot, end in ends for at in range(end - slot.size, end))
    value = _as_term(adapter, value, [slot for slot, _ in runs])

    # A normaliser of one frame comes before the stacking, and so before its zeros.
    frame = size // tensor.history
    per_frame = tensor.history > 1 and frame in (len(tensor.mean), len(tensor.std))
    mean, std = (
        np.resize(one_for_each(numbers, frame if per_frame else size, f"inputs.{name}.{key}"), size)
        for key, numbers in (("mean", tensor.mean), ("std", tensor.std))
    )

    def normalised(value: str) -> str:
        limits = tensor.clip or (-OPEN, OPEN)
        return adapter.clipped(adapter.normalised(value, mean, std), *limits)

    value = normalised(value) if per_frame else value
    if tensor.history_starts == "zeros":
        ages = np.concatenate([np.full(slot.size, age, np.float32) for slot, age in runs])
        real = adapter.add("Less", ages, adapter.columns([description.size - 1]))
        value = adapter.add("Where", real, value, np.zeros(1, np.float32))
    return value if per_frame else normalised(value)


def _as_term(adapter: Adapter, value: str, slots: Sequence[Slot]) -> str:
    """Apply the arithmetic of the terms, whose values follow each other in `value`."""
    parts = [(slot.term, slot.size, slot.name) for slot in slots]
    value = _scaled(adapter, value, parts)
    return adapter.normalised(value, _joined(parts, "mean"), _joined(parts, "std"))


def _scaled(adapter: Adapter, value: str, parts: Sequence[tuple[Scaled, int, str]]) -> str:
    """`parts` are the settings, the size and the name of each slice of the value."""
    value = adapter.scaled(value, _joined(parts, "scale"), _joined(parts, "offset"))
    limits = np.array([each.clip or (-OPEN, OPEN) for each, _, _ in parts])
    return adapter.clipped(value, *np.repeat(limits.T, [size for _, size, _ in parts], axis=1))


def _joined(parts: Sequence[tuple[Scaled, int, str]], key: str) -> NDArray[np.float64]:
    return np.concatenate(
        [
            one_for_each(getattr(each, key), size, f"The {key} of {name}")
            for each, size, name in parts
        ]
    )


def _outputs(
    adapter: Adapter, description: Description, tensors: dict[str, str]
) -> tuple[dict[str, str], dict[str, list[str]]]:
    """The values of the policy's outputs, and the labels of those beside `scores`."""
    values: dict[str, str] = {}
    labels: dict[str, list[str]] = {MODEL_OUTPUT: []}
    own, driving = [], []
    for name, output in description.outputs.items():
        tensor = tensors[name]
        size = len(output.choices) if isinstance(output, Choices) else output.size
        labels[MODEL_OUTPUT] += numbered(name, size)
        if isinstance(output, Choices):
            if adapter.model.example(tensor).size < size:
                own.append(adapter.scores_of_indices(tensor, [size]))
            else:
                own.append(adapter.scores(tensor, size))
            driving.append(adapter.masked(own[-1]))
            continue
        own.append(adapter.rows(tensor, size))
        if isinstance(output, Published):
            values[output.publish] = _scaled(adapter, own[-1], [(output, size, name)])
            labels[output.publish] = numbered(output.publish, size)
        elif used := [at for at, each in enumerate(output.targets) if each.target != "none"]:
            parts = [(output.targets[at], 1, output.targets[at].target) for at in used]
            value = adapter.columns(used, own[-1]) if len(used) < size else own[-1]
            driving.append(_scaled(adapter, value, parts))
    values["scores"] = adapter.joined(driving or [next(iter(values.values()))])
    values[MODEL_OUTPUT] = adapter.joined(own)
    return values, labels


def _examples(description: Description) -> NDArray[np.float64]:
    """(3, size): observations that could occur, for the file's test vectors."""
    rng = np.random.default_rng(0)
    values = rng.uniform(0.1, 1, (3, description.size))
    for slot in description.slots:
        if isinstance(slot.term, ScanTerm):
            values[:, slot.span] *= slot.term.max_m
        elif isinstance(slot.term, ConstantTerm):
            values[:, slot.span] = slot.term.value * slot.history
        elif slot.tensor is None or slot.term.source == "last_output":
            values[:, slot.span] = slot.tensor is None
    if description.counts_frames:
        values[:, -1] = 1, 2, 3
    return values
