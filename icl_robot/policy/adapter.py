"""Gives a foreign ONNX graph the inputs and outputs of a policy file."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, compose, helper, numpy_helper

from icl_robot.errors import UserError, suggest
from icl_robot.games.role import Role
from icl_robot.settings.base import Settings

PREFIX = "wrapped/"


class StateTensor(Settings):
    input: str
    output: str


class Tensors(Settings):
    observation: str
    """The input tensor."""
    fields: tuple[str, ...] | None = None
    """The fields that it takes, in order. By default all but the `outcome` that we add."""
    scores: str | None = None
    """The output with a logit or a Q-value for each action. Give this or `action`."""
    action: str | None = None
    """The output with the index of the chosen action."""
    state: tuple[StateTensor, ...] = ()
    """Recurrent tensors, which start each episode at zero."""


class Adapter:
    """Adds nodes before and after a model's own, in place."""

    def __init__(self, model: onnx.ModelProto, source: Path):
        self.graph, self.source = model.graph, source
        compose.add_prefix_graph(model.graph, PREFIX, inplace=True)
        weights = {each.name for each in model.graph.initializer}
        self.unfed = {
            each.name.removeprefix(PREFIX): each.type.tensor_type
            for each in model.graph.input
            if each.name not in weights
        }
        self.outputs = [each.name.removeprefix(PREFIX) for each in model.graph.output]
        self.fed: dict[str, tuple[int, list[int]]] = {}
        """For an input, its size and the order of its axes that puts the batch first."""
        self.batch: int | str = "batch"
        self.nodes: list[onnx.NodeProto] = []

    def feed(
        self, name: str, source: str, columns: NDArray[Any] | None = None, start: int = 0
    ) -> int:
        """Fill an input from columns of one of ours. Returns how many numbers it takes."""
        if name not in self.unfed:
            raise UserError(f"{self.source} has no input {name!r}. {suggest(name, self.unfed)}")
        kind = self.unfed.pop(name)
        sizes = [each.dim_value for each in kind.shape.dim]  # 0 where the size is open
        if sizes.count(0) > 1:
            raise UserError(
                f"The input {name!r} has several open sizes. Leave only the batch open."
            )
        if 0 not in sizes:
            self.batch = 1
        axis = sizes.index(0) if 0 in sizes else 0
        size = math.prod(each or 1 for each in sizes)
        columns = np.arange(start, start + size) if columns is None else columns
        value = self.add("Gather", source, columns, axis=1)
        shape = [-1, *sizes[:axis], *sizes[axis + 1 :]] if 0 in sizes else sizes
        value = self.add("Reshape", value, np.array(shape, np.int64))
        if axis:
            order = [*range(1, axis + 1), 0, *range(axis + 1, len(sizes))]
            value = self.add("Transpose", value, perm=order)
        self.add("Cast", value, to=kind.elem_type, output=PREFIX + name)
        self.fed[name] = size, [axis, *(each for each in range(len(sizes)) if each != axis)]
        return size

    def finish(self, named: Tensors, role: Role, state_size: int) -> None:
        if self.unfed:
            raise UserError(
                f"Nothing feeds the inputs {', '.join(self.unfed)} of {self.source}. List them "
                "under `state`, or export the model without them."
            )
        before, self.nodes = self.nodes, []
        actions = len(role.actions)
        if named.action:
            index = self.add("Cast", self.rows(named.action, 1), to=TensorProto.INT64)
            chosen = self.add("Equal", index, np.arange(actions))
            self.add("Cast", chosen, to=TensorProto.FLOAT, output="scores")
        elif named.scores:
            self.add("Identity", self.rows(named.scores, actions), output="scores")
        parts = [self.rows(pair.output, *self.fed[pair.input]) for pair in named.state]
        if parts:
            self.add("Concat", *parts, axis=1, output="next_state")

        def tensors(**widths: int) -> list[onnx.ValueInfoProto]:
            return [
                helper.make_tensor_value_info(name, TensorProto.FLOAT, [self.batch, width])
                for name, width in widths.items()
                if width
            ]

        inputs = tensors(observation=role.size, state=state_size)
        if role.goals:
            inputs.append(helper.make_tensor_value_info("goal", TensorProto.INT64, [self.batch]))
        contents = {
            "node": [*before, *self.graph.node, *self.nodes],
            "input": inputs,
            "output": tensors(scores=actions, next_state=state_size),
        }
        for part, content in contents.items():
            self.graph.ClearField(part)
            getattr(self.graph, part).extend(content)

    def rows(self, name: str, width: int, order: list[int] | None = None) -> str:
        """An output as (batch, width) floats."""
        if name not in self.outputs:
            raise UserError(f"{self.source} has no output {name!r}. {suggest(name, self.outputs)}")
        value = self.add("Transpose", PREFIX + name, perm=order) if order else PREFIX + name
        value = self.add("Reshape", value, np.array([-1, width]))
        return self.add("Cast", value, to=TensorProto.FLOAT)

    def add(self, operator: str, *inputs: str | NDArray[Any], output: str = "", **more: Any) -> str:
        names = []
        for each in inputs:
            if not isinstance(each, str):
                constant = numpy_helper.from_array(each, f"constant{len(self.graph.initializer)}")
                self.graph.initializer.append(constant)
            names.append(each if isinstance(each, str) else constant.name)
        output = output or f"{names[0]}/{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **more))
        return output
