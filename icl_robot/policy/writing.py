"""Writes a policy file. This needs the `onnx` package, which a robot does not need."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from icl_robot.errors import UserError
from icl_robot.games.imported import FOLDER_KEY
from icl_robot.policy.file import MAX_BYTES, Policy
from icl_robot.policy.metadata import METADATA_KEY, Metadata, TestVector
from icl_robot.settings.choice import Choice
from icl_robot.settings.files import write_atomically

IR_VERSION = 8
"""That of opset 18. Exporters write their newest, which a robot's onnxruntime may refuse."""


class NotFinite(UserError):
    """A model whose scores or state are NaN or infinite."""


def seal(
    model: onnx.ModelProto, metadata: Metadata, observations: NDArray[Any], path: Path
) -> Policy:
    """The policy made of a graph and its metadata, in memory.

    The few (n, size) `observations` become its test vectors, run one after another so that they
    exercise the recurrent state.
    """
    needed = onnx.helper.find_min_ir_version_for(list(model.opset_import), ignore_unknown=True)
    model.ir_version = max(IR_VERSION, needed)
    _drop_notes(model.graph)
    # The folder of a game's module is useless on a robot, and leaks the training machine's paths.
    game = Choice(**metadata.game.model_dump(exclude={FOLDER_KEY}))
    metadata = metadata.model_copy(update={"game": game, "test_vectors": ()})
    policy = _with_metadata(model, metadata, path)
    state, vectors = policy.initial_state(), []
    for observation in np.asarray(observations, np.float32):
        outputs = policy.run(observation[None], state)
        if outputs.scores.shape != (1, metadata.score_size):
            raise UserError(
                f"For one observation the model gives scores of shape {outputs.scores.shape}, "
                f"but its actions need {metadata.score_size}. Name the right output."
            )
        if not (np.isfinite(outputs.scores).all() and np.isfinite(outputs.state).all()):
            raise NotFinite(
                f"On a test observation the model gives {outputs.scores[0]}, or a state that is "
                "not finite. Fix the model, or check what it is fed."
            )
        vectors.append(
            TestVector(
                observation=observation.tolist(),
                state=state[0].tolist(),
                scores=outputs.scores[0].tolist(),
            )
        )
        state = outputs.state
    return _with_metadata(model, metadata.model_copy(update={"test_vectors": tuple(vectors)}), path)


def write_policy(
    model: onnx.ModelProto, metadata: Metadata, observations: NDArray[Any], path: Path
) -> Policy:
    """Make a policy with `seal`, and store it. Nothing is written unless it loads."""
    policy = seal(model, metadata, observations, path)
    if len(content := model.SerializeToString()) > MAX_BYTES:
        raise UserError(
            f"The policy would take {len(content):,} bytes. The limit is {MAX_BYTES:,}."
        )
    write_atomically(path, content)
    return policy


def _with_metadata(model: onnx.ModelProto, metadata: Metadata, path: Path) -> Policy:
    onnx.helper.set_model_props(model, {METADATA_KEY: metadata.model_dump_json()})
    return Policy(model.SerializeToString(), path)


def _drop_notes(graph: onnx.GraphProto) -> None:
    """Exporters note each node's source lines, with the paths of the machine that trained it."""
    graph.ClearField("value_info")
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _drop_notes(attribute.g)
