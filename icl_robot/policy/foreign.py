"""Reads an ONNX model that was trained elsewhere, and checks that it can be a policy."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import helper, inliner, version_converter

from icl_robot.errors import UserError, suggest
from icl_robot.policy.file import MAX_BYTES, open_session
from icl_robot.policy.metadata import METADATA_KEY

LEAST_OPSET = 11
"""The nodes that we add need this. An older model is converted."""
MAX_INPUT_SIZE = 10_000_000

_RANDOM = {
    "Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform",
    "RandomUniformLike",
}  # fmt: skip
_RECURRENT = {"LSTM": (5, 6), "GRU": (5,), "RNN": (5,)}
"""Which inputs of each operator are its initial state."""
_RESCALING = {
    "Add", "Cast", "Concat", "Div", "Flatten", "Identity", "Mul", "Reshape", "Squeeze", "Sub",
    "Unsqueeze",
}  # fmt: skip


class ForeignModel:
    """A model with any weights that were stored beside it, at an opset that we can add to."""

    def __init__(self, source: Path):
        self.source = source
        self.proto, self.opset = _read(source)
        graph = self.proto.graph
        weights = {each.name for each in graph.initializer}
        self.inputs = {
            each.name: each.type.tensor_type for each in graph.input if each.name not in weights
        }
        self.outputs = {each.name: each.type.tensor_type for each in graph.output}
        self._makers = {name: node for node in graph.node for name in node.output if name}
        self._examples: dict[str, NDArray[Any]] = {}
        self.notes: list[str] = []
        """Notes for the user on how the model was wrapped."""

    def shape(self, name: str) -> list[int]:
        """An input's shape, with 0 where the size is dynamic."""
        if name not in self.inputs:
            raise UserError(f"{self.source} has no input {name!r}. {suggest(name, self.inputs)}")
        sizes = [max(each.dim_value, 0) for each in self.inputs[name].shape.dim]
        if sizes.count(0) > 1 or not self.inputs[name].HasField("shape"):
            raise UserError(
                f"The input {name!r} has several dynamic sizes. Only the batch size may be dynamic."
            )
        return sizes

    def input_size(self, name: str) -> int:
        """How many numbers an input takes for one observation."""
        return math.prod(each or 1 for each in self.shape(name))

    def example(self, name: str) -> NDArray[Any]:
        """What an output is when every input is zero."""
        self._check_output(name)
        if not self._examples:
            self._examples = self._run(list(self.outputs))
        return self._examples[name]

    def samples(self, output: str) -> str | None:
        """The random operator that an output depends on, if any."""
        nodes = (inner for node in self._upstream([output]) for inner in _nested(node))
        return next((node.op_type for node in nodes if node.op_type in _RANDOM), None)

    def inputs_of(self, values: Iterable[str], by_value: bool = False) -> list[str]:
        """The inputs that these depend on; with `by_value`, on more than their shape."""
        values = list(values)
        nodes = self._upstream(values, ("Shape", "Size") if by_value else ())
        read = {*values, *(name for node in nodes for name in _read_by(node))}
        return [name for name in self.inputs if name in read]

    def deterministic(self, output: str) -> str:
        """The output to use for this one: itself, or its deterministic version if it is sampled."""
        self._check_output(output)
        if (operator := self.samples(output)) is None:
            return output
        others = [name for name in self.outputs if self.is_deterministic(name)]
        twins = [name for name in others if "deterministic" in name and output in name]
        if len(twins) == 1:
            self.notes.append(f"The graph samples {output!r}, so {twins[0]!r} is used instead.")
            return twins[0]
        instead = f"name a deterministic output ({', '.join(others)}), or " if others else ""
        raise UserError(
            f"The output {output!r} of {self.source} is sampled inside the graph, by {operator}, "
            f"so no decision could be checked or replayed. To fix that, {instead}export the "
            "model's mean or logits (in Stable-Baselines3, with deterministic=True)."
        )

    def is_deterministic(self, output: str) -> bool:
        """Whether an output depends on the inputs, and is neither sampled nor a constant."""
        return not self.samples(output) and bool(self.inputs_of([output], by_value=True))

    def squashed_by(self, output: str) -> str | None:
        """The operator that bounds an output, as a continuous action is bounded."""
        node = self._makers.get(output)
        if node is None or node.op_type not in _RESCALING:
            return node.op_type if node and node.op_type in ("Tanh", "Clip") else None
        varying = [name for name in node.input if self.inputs_of([name], by_value=True)]
        return self.squashed_by(varying[0]) if len(varying) == 1 else None

    def next_state_of(self, name: str, taken: Iterable[str] = ()) -> str | None:
        """The output that is most likely the next value of a recurrent input."""
        if "mask" in name.lower():
            return None
        shape = [each or 1 for each in self.shape(name)]
        fitting = (
            output
            for output in self.outputs
            if output not in taken
            and list(self.example(output).shape) == shape
            and name in self.inputs_of([output])
            and not self.mixes_up_lstm(name, output)
        )
        return next(fitting, None)

    def mixes_up_lstm(self, name: str, output: str) -> bool:
        """Whether one is an LSTM's hidden state and the other its cell state. Their sizes agree."""
        lstms = [node for node in self._makers.values() if node.op_type == "LSTM"]
        hidden, cell = (
            name in self.inputs_of((x for node in lstms for x in node.input[at : at + 1]), True)
            for at in (5, 6)
        )
        read = {output, *(x for node in self._upstream([output]) for x in node.input)} - {""}
        gives_cell = any(x in read for node in lstms for x in node.output[2:])
        return hidden != cell and cell != gives_cell

    def keep_only(self, outputs: list[str], fed: Iterable[str]) -> None:
        """Prune the graph to these outputs. Raises Unfed if they need an input that is not fed."""
        for name in outputs:
            if operator := self.samples(name):
                raise UserError(
                    f"The output {name!r} depends on a random {operator} in the graph, so no "
                    "decision could be checked or replayed. Export the model without sampling."
                )
        self._check_recurrence(outputs)
        if unfed := [name for name in self.inputs_of(outputs) if name not in fed]:
            raise Unfed(self, unfed, outputs)
        graph, nodes = self.proto.graph, {id(node) for node in self._upstream(outputs)}
        kept = [node for node in self._makers.values() if id(node) in nodes]
        kept = list({id(node): node for node in kept}.values())
        read = {*outputs, *(name for node in kept for name in _read_by(node))}
        weights = [each for each in graph.initializer if each.name in read]
        for part, content in (("node", kept), ("initializer", weights)):
            graph.ClearField(part)
            getattr(graph, part).extend(content)

    def _check_recurrence(self, outputs: list[str]) -> None:
        for node in self._upstream(outputs):
            states = [[*node.input, *[""] * 7][at] for at in _RECURRENT.get(node.op_type, ())]
            if all(self.inputs_of([state], by_value=True) for state in states):
                continue
            batch_first = any(each.name == "layout" and each.i for each in node.attribute)
            sequence = self._run([node.input[0]])[node.input[0]]
            if sequence.shape[batch_first] == 1:  # a longer one is a history, which needs no state
                raise UserError(
                    f"{self.source} has an {node.op_type} whose state is not an input of the "
                    "graph, so it would forget everything at each decision. Export it with the "
                    "state as inputs and outputs, and list those under `state`."
                )

    def _check_output(self, name: str) -> None:
        if name not in self.outputs:
            raise UserError(f"{self.source} has no output {name!r}. {suggest(name, self.outputs)}")

    def _upstream(self, values: Iterable[str], skip: Iterable[str] = ()) -> list[onnx.NodeProto]:
        """The nodes that these values are computed by."""
        found: dict[int, onnx.NodeProto] = {}
        waiting = list(values)
        while waiting:
            node = self._makers.get(waiting.pop())
            if node is not None and id(node) not in found and node.op_type not in skip:
                found[id(node)] = node
                waiting += _read_by(node)
        return list(found.values())

    def _run(self, values: list[str]) -> dict[str, NDArray[Any]]:
        """Any of the graph's values, for inputs of zeros."""
        probe = onnx.ModelProto()
        probe.CopyFrom(self.proto)
        inner = (name for name in values if name not in self.outputs)
        probe.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in inner)
        feed = {}
        for name, kind in self.inputs.items():
            if (size := self.input_size(name)) > MAX_INPUT_SIZE:
                raise UserError(f"The input {name!r} takes {size:,} numbers, which is too many.")
            dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type)
            feed[name] = np.zeros([each or 1 for each in self.shape(name)], dtype)
        session = open_session(probe.SerializeToString(), self.source)
        try:
            return dict(zip(values, map(np.asarray, session.run(values, feed)), strict=True))
        except Exception as error:  # onnxruntime's errors share no narrower base
            reason = " ".join(str(error).split())
            raise UserError(f"{self.source} does not run on one observation: {reason}") from None


class Unfed(UserError):
    """Inputs that the description leaves out. The remedy depends on the form of the description."""

    def __init__(self, model: ForeignModel, names: list[str], taken: list[str]):
        super().__init__(f"Nothing feeds the inputs {', '.join(names)} of {model.source}.")
        self.name, self.size = names[0], model.input_size(names[0])
        self.state: dict[str, str] = {}
        for name in names:
            if output := model.next_state_of(name, [*taken, *self.state.values()]):
                self.state[name] = output

    def advised(self, as_constant: str, otherwise: str) -> UserError:
        if self.name in self.state:
            pairs = ", ".join(f"{{input: {a}, output: {b}}}" for a, b in self.state.items())
            return UserError(f"{self} If that is recurrent state, add `state: [{pairs}]`.")
        return UserError(
            f"{self} If {self.name} is an action mask, `{as_constant}` allows every action. "
            f"Otherwise {otherwise}."
        )


def _nested(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    """A node, and those in its branches or its loop."""
    yield node
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _nested(inner)


def _read_by(node: onnx.NodeProto) -> list[str]:
    return [name for inner in _nested(node) for name in inner.input]


def _read(source: Path) -> tuple[onnx.ModelProto, int]:
    """The model, and the opset that it was stored with."""
    try:
        if source.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over the limit of {MAX_BYTES:,} bytes")
        model = onnx.load(source, format="protobuf")
    except (OSError, ValueError, DecodeError, onnx.checker.ValidationError) as error:
        raise UserError(f"Cannot read {source} as an ONNX model: {error}") from None
    if any(each.key == METADATA_KEY for each in model.metadata_props):
        raise UserError(f"{source} is a policy file already. Wrap the model that it was made from.")
    versions = [each.version for each in model.opset_import if each.domain in ("", "ai.onnx")]
    opset = max(versions, default=LEAST_OPSET)
    if opset < LEAST_OPSET:
        try:
            model = version_converter.convert_version(model, LEAST_OPSET)
        except (RuntimeError, ValueError, version_converter.ConvertError) as error:
            raise UserError(
                f"{source} has opset {opset}, and could not be converted ({error}). Export it "
                f"with opset {LEAST_OPSET} or later."
            ) from None
    open_session(model.SerializeToString(), source)
    return (inliner.inline_local_functions(model) if model.functions else model), opset
