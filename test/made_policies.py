"""Small policy files for the Coin Game that need no torch."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from icl_robot.games.coin.game import CoinGame, CoinOptions
from icl_robot.policy.metadata import Metadata
from icl_robot.policy.writing import write_policy

GAME = CoinGame(CoinOptions())
GAME.seeded_reset(0, 0)
ROLE = GAME.roles[0]


def model_of(steps, weights, state_size, **extras):
    """`steps` are (operator, inputs, output), and `extras` the widths of further outputs."""

    def tensors(**widths):
        describe = helper.make_tensor_value_info
        return [describe(name, TensorProto.FLOAT, ["batch", n]) for name, n in widths.items()]

    graph = helper.make_graph(
        [helper.make_node(kind, inputs, [output]) for kind, inputs, output in steps],
        "recurrent",
        tensors(observation=ROLE.size, state=state_size),
        tensors(scores=5, next_state=state_size, **extras),
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)


def recurrent_model():
    """Its scores are a running sum over the episode, so any slip in the state changes its moves."""
    weights = np.random.default_rng(0).normal(size=(ROLE.size, 5)).astype(np.float32) / 100
    steps = [
        ("MatMul", ["observation", "weights"], "step"),
        ("Add", ["step", "state"], "next_state"),
        ("Sin", ["next_state"], "scores"),
    ]
    return model_of(steps, {"weights": weights}, 5)


def recurrent_policy(path, model=None, **changes):
    facts = {"game": GAME.choice, "role": ROLE, "choose": "sample", "key": "outcome"}
    metadata = Metadata(**facts | {"state_size": 5} | changes)
    return write_policy(model or recurrent_model(), metadata, GAME.observe(0), path)


def believing_policy(path, seed=0, choose="sample"):
    """Random weights, with moves and a belief that depend on its state."""
    rng = np.random.default_rng(seed)
    shapes = {"read": (ROLE.size, 8), "keep": (8, 8), "act": (8, 5), "guess": (8, 2)}
    weights = {name: rng.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    weights["read"] /= 300
    steps = [
        ("MatMul", ["observation", "read"], "seen"),
        ("Gemm", ["state", "keep", "seen"], "sum"),
        ("Tanh", ["sum"], "next_state"),
        ("MatMul", ["next_state", "act"], "scores"),
        ("MatMul", ["next_state", "guess"], "odds"),
        ("Softmax", ["odds"], "belief"),
    ]
    model, extras = model_of(steps, weights, 8, belief=2), {"belief": ("apple", "orange")}
    return recurrent_policy(path, model, choose=choose, state_size=8, extras=extras)
