"""Small policy files for the Coin Game that need no torch."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from icl_robot.games.coin import CoinGame, CoinOptions
from icl_robot.policy.card import Card
from icl_robot.policy.writing import write_policy

GAME = CoinGame(CoinOptions())
GAME.deal(0, 0)
ROLE = GAME.roles[0]


def recurrent_model():
    """Its scores are a running sum over the episode, so any slip in the state changes its moves."""
    weights = np.random.default_rng(0).normal(size=(ROLE.size, 5)).astype(np.float32) / 100
    nodes = [
        helper.make_node("MatMul", ["observation", "weights"], ["step"]),
        helper.make_node("Add", ["step", "state"], ["next_state"]),
        helper.make_node("Sin", ["next_state"], ["scores"]),
    ]

    def tensors(**widths):
        return [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])
            for name, width in widths.items()
        ]

    graph = helper.make_graph(
        nodes,
        "recurrent",
        tensors(observation=ROLE.size, state=5),
        tensors(scores=5, next_state=5),
        [numpy_helper.from_array(weights, "weights")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)


def recurrent_policy(path, **changes):
    facts = {"game": GAME.choice, "role": ROLE, "choose": "sample", "key": "outcome"}
    card = Card(state_size=5, **facts | changes)
    return write_policy(recurrent_model(), card, GAME.observe(0), path)
