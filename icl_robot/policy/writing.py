"""Writes a policy file. This needs the `onnx` package, which a robot does without."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from icl_robot.errors import UserError
from icl_robot.policy.card import METADATA_KEY, Card, TestVector
from icl_robot.policy.file import Policy
from icl_robot.settings.storing import write_atomically

IR_VERSION = 8
"""The newest that onnxruntime 1.16 loads with opset 18."""


def seal(model: onnx.ModelProto, card: Card, observations: NDArray[Any], path: Path) -> Policy:
    """The policy made of a graph and its card, in memory.

    The few (n, size) `observations` become its test vectors, run one after another so that they
    exercise the recurrent state.
    """
    model.ir_version = IR_VERSION
    policy = _with_card(model, card.model_copy(update={"test_vectors": ()}), path)
    state, vectors = policy.initial_state(), []
    for observation in np.asarray(observations, np.float32):
        outputs = policy.run(observation[None], state)
        if outputs.scores.shape != (1, len(card.role.actions)):
            raise UserError(
                f"For one observation the model gives scores of shape {outputs.scores.shape}, "
                f"not one for each of {len(card.role.actions)} actions. Name the right output."
            )
        vectors.append(
            TestVector(
                observation=observation.tolist(),
                state=state[0].tolist(),
                scores=outputs.scores[0].tolist(),
            )
        )
        state = outputs.state
    return _with_card(model, card.model_copy(update={"test_vectors": tuple(vectors)}), path)


def write_policy(
    model: onnx.ModelProto, card: Card, observations: NDArray[Any], path: Path
) -> Policy:
    """Seal a policy and store it. Nothing is written unless it loads."""
    policy = seal(model, card, observations, path)
    write_atomically(path, model.SerializeToString())
    return policy


def _with_card(model: onnx.ModelProto, card: Card, path: Path) -> Policy:
    onnx.helper.set_model_props(model, {METADATA_KEY: card.model_dump_json()})
    return Policy(model.SerializeToString(), path)
