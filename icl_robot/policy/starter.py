"""Lists a plain ONNX model's inputs and outputs, and drafts a description of it."""

import json
import re
from typing import Any

import onnx
from onnx import helper

from icl_robot.policy.foreign import ForeignModel


def tensors(model: ForeignModel) -> dict[str, list[dict[str, Any]]]:
    """The name, type and shape of each input and output. An open size is its name, or `?`."""

    def describe(name: str, kind: onnx.TypeProto.Tensor) -> dict[str, Any]:
        shape = [
            each.dim_value if each.dim_value > 0 else each.dim_param or "?"
            for each in kind.shape.dim
        ]
        dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type) if kind.elem_type else "no tensor"
        return {"name": name, "type": str(dtype), "shape": shape}

    def remark(name: str) -> str:
        if model.samples(name):
            return "sampled in the graph"
        return "" if model.is_deterministic(name) else "constant"

    return {
        "inputs": [describe(*each) for each in model.inputs.items()],
        "outputs": [
            describe(*each) | {"remark": remark(each[0])} for each in model.outputs.items()
        ],
    }


def draft(model: ForeignModel) -> str:
    """YAML for `wrap`. What only the model's training can tell is left as TODO."""
    usable = [name for name in model.outputs if model.is_deterministic(name)]
    state: dict[str, str] = {}
    for name in list(model.inputs)[1:]:  # the first input and output are no state
        if output := model.next_state_of(name, [*usable[:1], *state.values()]):
            state[name] = output
    acting = [name for name in usable if name not in state.values()] or list(model.outputs)
    lines = ["rate_hz: TODO  # decisions a second in training", "goal_tolerance_m: 0.2", "inputs:"]
    for name in model.inputs_of([*acting[:1], *state.values()]):
        if name not in state:
            size = model.input_size(name)
            lines += [f"  {_key(name)}:  # {size} numbers", *_terms(name, size)]
    lines.append("outputs:")
    size = model.example(acting[0]).size
    index = size == 1 and model.example(acting[0]).dtype.kind in "iu"
    lines += [f"  {_key(acting[0])}:  # {size} numbers", *_targets(size, index)]
    lines += [f"  # {_key(name)}: {{publish: NAME}}" for name in acting[1:]]
    if state:
        lines.append("state:")
        lines += [f"  - {{input: {_key(a)}, output: {_key(b)}}}" for a, b in state.items()]
    return "\n".join(lines)


def _terms(name: str, size: int) -> list[str]:
    if "mask" in name.lower():
        return [f"    - {{source: constant, value: {[1] * size}}}"]
    if size < 8:
        return ["    - {source: TODO}  # such as goal_offset, velocity, last_output or topic"]
    return [
        "    # An example. List the terms that the model was trained with, in their order.",
        f"    - {{source: scan, angles_deg: [TODO, TODO], beams: {size - 4}, max_m: TODO}}",
        "    - {source: goal_distance}",
        "    - {source: goal_bearing}",
        "    - {source: velocity, axes: [linear.x, angular.z]}",
    ]


def _targets(size: int, index: bool) -> list[str]:
    axes = {
        1: ["angular.z"],
        2: ["linear.x", "angular.z"],
        3: ["linear.x", "linear.y", "angular.z"],
    }
    if size in axes and not index:
        return [f"    - {{target: {axis}, scale: TODO}}" for axis in axes[size]]
    return [
        "    TODO  # replace this with one of the three:",
        "    # publish: NAME  # numbers for a node of yours, such as wheel speeds",
        "    # [{target: linear.x, scale: 1}, {target: none}, ...]  # one for each number",
        "    # choices: [{linear.x: 0.2, angular.z: 0}, ...]  # for scores, or an action's index",
    ]


def _key(name: str) -> str:
    """A tensor's name as YAML text. Exporters also name tensors `12` or `input:0`."""
    plain = re.fullmatch(r"[A-Za-z_][\w.]*", name, re.ASCII) and name.lower() not in _NOT_TEXT
    return name if plain else json.dumps(name)


_NOT_TEXT = ("true", "false", "yes", "no", "on", "off", "null")
