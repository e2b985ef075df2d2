"""Gives a foreign ONNX graph the inputs and outputs of a policy file."""

import math
from collections.abc import Sequence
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
LEAST_SCORE = -1e30
"""Stands for the minus infinity of a masked action, which a card's JSON cannot hold."""


class StateTensor(Settings):
    input: str
    output: str


class Tensors(Settings):
    observation: str
    """The input tensor."""
    fields: tuple[str, ...] | None = None
    """The fields that it takes, in order. `goal` is the goal's number."""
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
        self.state_size = 0

    def size(self, name: str) -> int:
        """How many numbers an input takes for one observation."""
        return math.prod(each or 1 for each in self._sizes(name))

    def observe(self, name: str, columns: Sequence[int], role: Role) -> None:
        """Fill an input from columns of the observation, after which the goal is one more."""
        source = "observation"
        if role.size in columns:
            goal = self._add("Reshape", "goal", np.array([-1, 1], np.int64))
            source = self._add("Concat", source, self._floats(goal), axis=1)
        self._feed(name, source, columns)

    def remember(self, pair: StateTensor) -> None:
        """Fill a recurrent input from the next columns of our one state."""
        start = self.state_size
        self.state_size += self.size(pair.input)
        self._feed(pair.input, "state", range(start, self.state_size))

    def finish(self, named: Tensors, role: Role) -> None:
        if self.unfed:
            raise UserError(
                f"Nothing feeds the inputs {', '.join(self.unfed)} of {self.source}. List them "
                "under `state`, or export the model without them."
            )
        before, self.nodes = self.nodes, []
        actions = len(role.actions)
        if named.action:
            every = np.arange(actions, dtype=np.float32)
            chosen = self._floats(self._add("Equal", self._rows(named.action, 1), every))
            # An output that is no action's index gives 0/0, on which no robot moves.
            found = self._add("MatMul", chosen, np.ones((actions, 1), np.float32))
            self._add("Div", chosen, found, output="scores")
        elif named.scores:
            scores, least = self._rows(named.scores, actions), np.array(LEAST_SCORE, np.float32)
            self._add("Where", self._add("Less", scores, least), least, scores, output="scores")
        parts = [self._rows(pair.output, *self.fed[pair.input]) for pair in named.state]
        if parts:
            self._add("Concat", *parts, axis=1, output="next_state")

        def tensors(**widths: int) -> list[onnx.ValueInfoProto]:
            return [
                helper.make_tensor_value_info(name, TensorProto.FLOAT, [self.batch, width])
                for name, width in widths.items()
                if width
            ]

        inputs = tensors(observation=role.size, state=self.state_size)
        if role.goals:
            inputs.append(helper.make_tensor_value_info("goal", TensorProto.INT64, [self.batch]))
        contents = {
            "node": [*before, *self.graph.node, *self.nodes],
            "input": inputs,
            "output": tensors(scores=actions, next_state=self.state_size),
        }
        for part, content in contents.items():
            self.graph.ClearField(part)
            getattr(self.graph, part).extend(content)

    def fix_batch(self) -> None:
        """Have the finished graph run one observation at a time."""
        for each in (*self.graph.input, *self.graph.output):
            each.type.tensor_type.shape.dim[0].dim_value = 1

    def _sizes(self, name: str) -> list[int]:
        """An input's shape, with 0 where the size is open."""
        if name not in self.unfed:
            raise UserError(f"{self.source} has no input {name!r}. {suggest(name, self.unfed)}")
        sizes = [max(each.dim_value, 0) for each in self.unfed[name].shape.dim]
        if sizes.count(0) > 1 or not self.unfed[name].HasField("shape"):
            raise UserError(
                f"The input {name!r} has several open sizes. Leave only the batch open."
            )
        return sizes

    def _feed(self, name: str, source: str, columns: Sequence[int]) -> None:
        sizes, size, kind = self._sizes(name), self.size(name), self.unfed.pop(name)
        if 0 not in sizes:
            self.batch = 1
        axis = sizes.index(0) if 0 in sizes else 0
        value = self._add("Gather", source, np.array(columns, np.int64), axis=1)
        shape = [-1, *sizes[:axis], *sizes[axis + 1 :]] if 0 in sizes else sizes
        value = self._add("Reshape", value, np.array(shape, np.int64))
        if axis:
            order = [*range(1, axis + 1), 0, *range(axis + 1, len(sizes))]
            value = self._add("Transpose", value, perm=order)
        self._add("Cast", value, to=kind.elem_type, output=PREFIX + name)
        self.fed[name] = size, [axis, *(each for each in range(len(sizes)) if each != axis)]

    def _rows(self, name: str, width: int, order: list[int] | None = None) -> str:
        """An output as (batch, width) floats."""
        if name not in self.outputs:
            raise UserError(f"{self.source} has no output {name!r}. {suggest(name, self.outputs)}")
        value = self._add("Transpose", PREFIX + name, perm=order) if order else PREFIX + name
        return self._floats(self._add("Reshape", value, np.array([-1, width], np.int64)))

    def _floats(self, value: str) -> str:
        return self._add("Cast", value, to=TensorProto.FLOAT)

    def _add(
        self, operator: str, *inputs: str | NDArray[Any], output: str = "", **more: Any
    ) -> str:
        names = []
        for each in inputs:
            if not isinstance(each, str):
                constant = numpy_helper.from_array(each, f"constant{len(self.graph.initializer)}")
                self.graph.initializer.append(constant)
            names.append(each if isinstance(each, str) else constant.name)
        output = output or f"{names[0]}/{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **more))
        return output
