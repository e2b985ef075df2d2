"""Gives a foreign ONNX graph the inputs and outputs of a policy file."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, compose, helper, numpy_helper

from icl_robot.errors import UserError
from icl_robot.games.actions import MASKED_SCORE
from icl_robot.games.role import Role
from icl_robot.policy.file import TOLERANCE, Policy
from icl_robot.policy.foreign import ForeignModel
from icl_robot.policy.metadata import Metadata
from icl_robot.policy.writing import NotFinite, seal, write_policy
from icl_robot.sensing.description import StateTensor

PREFIX = "wrapped/"
OPEN = float(np.finfo(np.float32).max)
"""The limit of a side that is not clipped."""


class Adapter:
    """Adds nodes before and after a model's own. Every value between them is (batch, n) floats.

    Call `feed` and `remember` for the inputs, then `rows` for the outputs, then `write`.
    """

    def __init__(self, model: ForeignModel, role: Role):
        self.model, self.role = model, role
        self.state_size = 0
        self._fed: dict[str, list[int]] = {}
        """For an input, the order of its axes that puts the batch first."""
        self._used: list[str] = []
        self._no_index: UserError | None = None
        """The error for NaN scores, if the scores are made from an action's index."""
        self._next_states: list[tuple[str, int, list[int]]] = []
        self._batch: int | str = "batch"
        self._nodes: list[onnx.NodeProto] = []
        self._before = 0
        """How many of the nodes come before the model's."""
        self._constants: list[onnx.TensorProto] = []

    def columns(self, columns: Iterable[int], source: str = "observation") -> str:
        """Select columns of a value. The goal counts as one more column after the observation."""
        indices = np.array(list(columns), np.int64)
        if source == "observation" and indices.tolist() == list(range(self.role.size)):
            return source
        if source == "observation" and self.role.size in indices:
            goal = self.add("Reshape", "goal", np.array([-1, 1], np.int64))
            source = self.add("Concat", source, self.floats(goal), axis=1)
        return self.add("Gather", source, indices, axis=1)

    def scaled(self, value: str, scale: ArrayLike = 1, offset: ArrayLike = 0) -> str:
        if np.any(np.not_equal(scale, 1)):
            value = self.add("Mul", value, np.asarray(scale, np.float32))
        return self.add("Add", value, np.asarray(offset, np.float32)) if np.any(offset) else value

    def clipped(self, value: str, low: ArrayLike, high: ArrayLike) -> str:
        if np.all(np.less_equal(low, -OPEN)) and np.all(np.greater_equal(high, OPEN)):
            return value
        value = self.add("Max", value, np.asarray(low, np.float32))
        return self.add("Min", value, np.asarray(high, np.float32))

    def normalised(self, value: str, mean: ArrayLike, std: ArrayLike) -> str:
        value = self.scaled(value, offset=np.negative(mean))
        if np.all(np.equal(std, 1)):
            return value
        return self.add("Div", value, np.asarray(std, np.float32))

    def feed(self, name: str, value: str) -> None:
        """Fill one of the model's inputs."""
        sizes = self.model.shape(name)
        if name in self._fed:
            raise UserError(f"The description feeds the input {name!r} twice. Keep one.")
        if 0 not in sizes:
            self._batch = 1
        axis = sizes.index(0) if 0 in sizes else 0
        shape = [-1, *sizes[:axis], *sizes[axis + 1 :]] if 0 in sizes else sizes
        if len(sizes) != 2 or sizes[0] > 1 or axis:
            value = self.add("Reshape", value, np.array(shape, np.int64))
        if axis:
            order = [*range(1, axis + 1), 0, *range(axis + 1, len(sizes))]
            value = self.add("Transpose", value, perm=order)
        self.add("Cast", value, to=self.model.inputs[name].elem_type, output=PREFIX + name)
        self._fed[name] = [axis, *(each for each in range(len(sizes)) if each != axis)]
        self._before = len(self._nodes)

    def remember(self, pair: StateTensor) -> None:
        """Fill a recurrent input from the next columns of our one state."""
        size, next_size = self.model.input_size(pair.input), self.model.example(pair.output).size
        if "mask" in pair.input.lower():
            raise UserError(
                f"{pair.input!r} is listed under `state`, but by its name it is a mask. A state "
                "starts at zero, which would forbid every action. Take it out of `state`."
            )
        if size != next_size:
            raise UserError(
                f"The state {pair.input!r} takes {size} numbers, but its next value "
                f"{pair.output!r} has {next_size}. Pair each input with its own output."
            )
        if any(pair.output == output for output, _, _ in self._next_states):
            raise UserError(f"Two states come from {pair.output!r}. Give each its own output.")
        if self.model.mixes_up_lstm(pair.input, pair.output):
            raise UserError(
                f"Of {pair.input!r} and {pair.output!r}, one is an LSTM's hidden state and the "
                "other its cell state. Pair each input with its own output."
            )
        start, self.state_size = self.state_size, self.state_size + size
        self.feed(pair.input, self.columns(range(start, self.state_size), "state"))
        self._next_states.append((pair.output, size, self._fed[pair.input]))

    def rows(self, name: str, width: int, order: list[int] | None = None) -> str:
        """One of the model's outputs, as (batch, width) floats."""
        self._used.append(name)
        value = PREFIX + name
        if order and order[0]:
            value = self.add("Transpose", value, perm=order)
        if self.model.example(name).shape != (1, width):
            value = self.add("Reshape", value, np.array([-1, width], np.int64))
        return self.floats(value)

    def scores(self, name: str, width: int) -> str:
        """An output of logits or Q-values, with a finite stand-in for minus infinity."""
        scores, least = self.rows(name, width), np.array(MASKED_SCORE, np.float32)
        return self.add("Where", self.add("Less", scores, least), least, scores)

    def scores_of_indices(self, name: str, sizes: Sequence[int]) -> str:
        """Scores of 1 and 0, from an output with the index taken in each choice."""
        indices, parts = self.rows(name, len(sizes)), []
        self._no_index = UserError(
            f"By the description, {name!r} is an index from 0 to "
            f"{', '.join(str(size - 1) for size in sizes)}, but on a test observation it was "
            "something else. Name the right output, and list every choice."
        )
        for at, size in enumerate(sizes):
            equal = self.add("Equal", self.columns([at], indices), np.arange(size, dtype="f4"))
            chosen = self.floats(equal)
            # An output that is not a valid index gives 0/0, on which no robot moves.
            found = self.add("MatMul", chosen, np.ones((size, 1), np.float32))
            parts.append(self.add("Div", chosen, found))
        return self.joined(parts)

    def masked(self, scores: str) -> str:
        if self.role.mask_field is None:
            return scores
        flags = self.columns(range(self.role.size)[self.role.span(self.role.mask_field)])
        allowed = self.add("Cast", flags, to=TensorProto.BOOL)
        return self.add("Where", allowed, scores, np.array(MASKED_SCORE, np.float32))

    def joined(self, values: Sequence[str]) -> str:
        return self.add("Concat", *values, axis=1) if len(values) > 1 else values[0]

    def floats(self, value: str) -> str:
        return self.add("Cast", value, to=TensorProto.FLOAT)

    def add(self, operator: str, *inputs: str | NDArray[Any], output: str = "", **more: Any) -> str:
        names = []
        for each in inputs:
            if not isinstance(each, str):
                constant = numpy_helper.from_array(each, f"adapter/constant{len(self._constants)}")
                self._constants.append(constant)
            names.append(each if isinstance(each, str) else constant.name)
        output = output or f"adapter/{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **more))
        return output

    def write(
        self, metadata: Metadata, outputs: dict[str, str], observations: NDArray[Any], path: Path
    ) -> Policy:
        """Join the graph, try it on the observations, and store it.

        Args:
            outputs: The value for `scores`, and for each of the metadata's extras.
        """
        self._join(metadata, outputs)
        proto, source = self.model.proto, self.model.source
        try:
            draft = seal(proto, metadata, observations, source)
        except NotFinite as error:
            raise (self._no_index or error) from None
        except UserError:
            raise
        except Exception as error:  # onnxruntime's errors share no narrower base
            reason = " ".join(str(error).split())
            raise UserError(f"{source} does not run as described: {reason}") from None
        scores = np.array([each.scores for each in draft.metadata.test_vectors])
        allowed = np.where(scores > MASKED_SCORE / 2, scores, 0)
        choices = len(metadata.role.action_sizes or [1])
        if (
            metadata.choose == "sample"
            and allowed.min() >= 0
            and np.allclose(allowed.sum(1), choices)
        ):
            raise UserError(
                f"The output {self._used[0]!r} holds probabilities, but `choose: sample` takes "
                "logits. Export the model without its last softmax."
            )
        if not _takes_batches(draft):
            for each in (*proto.graph.input, *proto.graph.output):
                each.type.tensor_type.shape.dim[0].dim_value = 1
        return write_policy(proto, metadata, observations, path)

    def _join(self, metadata: Metadata, outputs: dict[str, str]) -> None:
        for name, value in outputs.items():
            self.add("Identity", value, output=name)
        if parts := [self.rows(*each) for each in self._next_states]:
            self.add("Concat", *parts, axis=1, output="next_state")
        self.model.keep_only(self._used, self._fed)
        graph = self.model.proto.graph
        compose.add_prefix_graph(graph, PREFIX, inplace=True)

        def tensors(widths: dict[str, int]) -> list[onnx.ValueInfoProto]:
            return [
                helper.make_tensor_value_info(name, TensorProto.FLOAT, [self._batch, width])
                for name, width in widths.items()
                if width
            ]

        inputs = tensors({"observation": self.role.size, "state": self.state_size})
        if self.role.goals:
            inputs.append(helper.make_tensor_value_info("goal", TensorProto.INT64, [self._batch]))
        extras = {name: len(labels) for name, labels in metadata.extras.items()}
        contents = {
            "node": [*self._nodes[: self._before], *graph.node, *self._nodes[self._before :]],
            "input": inputs,
            "output": tensors(
                {"scores": metadata.score_size, "next_state": self.state_size} | extras
            ),
        }
        for part, content in contents.items():
            graph.ClearField(part)
            getattr(graph, part).extend(content)
        graph.initializer.extend(self._constants)


def _takes_batches(policy: Policy) -> bool:
    """A traced model often declares a dynamic batch, but hard-codes a batch of one inside."""
    vectors = policy.metadata.test_vectors
    states = np.array([each.state for each in vectors], np.float32)
    try:
        scores = policy.run(np.array([each.observation for each in vectors]), states).scores
    except Exception:  # onnxruntime's errors share no narrower base
        return False
    alone = np.array([each.scores for each in vectors])
    return scores.shape == alone.shape and np.allclose(scores, alone, TOLERANCE, TOLERANCE)
