"""Foreign models, from real Stable-Baselines3 policies to graphs of one line."""

import json

import numpy as np
import onnx
import pytest
from made_policies import ROLE, recurrent_model, recurrent_policy

import icl_robot

ROLE_OF_CARTPOLE = {
    "name": "cart",
    "fields": [{"name": "state", "shape": [4]}],
    "actions": ["left", "right"],
}


def wrap(cli, folder, **description):
    (folder / "wrap.yaml").write_text(json.dumps(description))
    return cli("wrap", folder / "model.onnx", folder / "wrap.yaml", "--out", folder / "policy.onnx")


@pytest.mark.parametrize("recurrent", [False, True])
def test_a_wrapped_sb3_policy_acts_as_sb3_does_over_whole_episodes(cli, tmp_path, recurrent):
    torch, contrib = pytest.importorskip("torch"), pytest.importorskip("sb3_contrib")
    import gymnasium
    from stable_baselines3 import PPO

    kind, name = (contrib.RecurrentPPO, "MlpLstmPolicy") if recurrent else (PPO, "MlpPolicy")
    small = {"lstm_hidden_size": 16} if recurrent else {}
    model = kind(name, "CartPole-v1", n_steps=128, n_epochs=2, seed=0, policy_kwargs=small).learn(
        256
    )

    class Actor(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.policy = model.policy

        def forward(self, obs, *state):
            if not state:
                return self.policy(obs, deterministic=True)[0]
            latent, state = self.policy.lstm_actor(obs[None], state)
            return self.policy.action_net(
                self.policy.mlp_extractor.forward_actor(latent[0])
            ), *state

    inputs = {"obs": torch.zeros(1, 4)} | {each: torch.zeros(1, 1, 16) for each in "hc" * recurrent}
    outputs = ["logits", "h_out", "c_out"] if recurrent else ["action"]
    names = {"input_names": list(inputs), "output_names": outputs}
    torch.onnx.export(
        Actor(), tuple(inputs.values()), tmp_path / "model.onnx", dynamo=False, **names
    )
    state = [{"input": each, "output": f"{each}_out"} for each in "hc"]
    tensors = {"scores": "logits", "state": state} if recurrent else {"action": "action"}
    assert wrap(cli, tmp_path, role=ROLE_OF_CARTPOLE, observation="obs", **tensors).exit_code == 0

    controller, world, taken = (
        icl_robot.Controller(tmp_path / "policy.onnx"),
        gymnasium.make("CartPole-v1"),
        [],
    )
    for episode in range(10):
        (seen, _), state, over = world.reset(seed=episode), None, False
        controller.reset()
        while not over:
            theirs, state = model.predict(seen, state, deterministic=True)
            taken.append(controller.act(seen))
            assert taken[-1] == theirs
            seen, _, *ends, _ = world.step(taken[-1])
            over = any(ends)
    assert set(taken) == {0, 1}
    assert controller.policy.run(
        np.zeros((3, 4)), controller.policy.initial_state(3)
    ).scores.shape == (3, 2)


TENSORS = {
    "observation": "observation",
    "scores": "scores",
    "state": [{"input": "state", "output": "next_state"}],
}


def test_a_model_wrapped_for_a_game_can_be_evaluated(cli, tmp_path):
    (tmp_path / "model.onnx").write_bytes(recurrent_model().SerializeToString())
    assert wrap(cli, tmp_path, game="coin", **TENSORS).exit_code == 0
    assert icl_robot.Policy.load(tmp_path / "policy.onnx").role.layout == ROLE.layout
    assert "over 30 episodes" in cli("evaluate", tmp_path / "policy.onnx", "--episodes", 30).stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observation": "observations"}, "Did you mean 'observation'"),
        ({"scores": "logits"}, "no output 'logits'"),
        ({"state": []}, "Nothing feeds the inputs state"),
        ({"fields": ["grid"]}, "takes 99 numbers"),
        ({"scores": None, "action": "scores"}, "Name the right output"),
        ({"action": "scores"}, "either scores or action"),
    ],
)
def test_a_wrong_description_writes_nothing(cli, tmp_path, change, message):
    (tmp_path / "model.onnx").write_bytes(recurrent_model().SerializeToString())
    result = wrap(cli, tmp_path, game="coin", **TENSORS | change)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "policy.onnx").exists()


def store(folder, signature, body, opset=18):
    """A model from ONNX's text form."""
    header = f'<ir_version: 9, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(f"{header} model {signature} {{ {body} }}")
    onnx.save(model, folder / "model.onnx")


PAIR = {"name": "cart", "fields": [{"name": "pair", "shape": [2]}], "actions": ["left", "right"]}
PLAIN = {"role": PAIR, "observation": "x", "scores": "y"}
TWO_TO_TWO = "(float[n, 2] x) => (float[n, 2] y)"


def test_an_action_that_is_no_index_moves_nothing(cli, tmp_path):
    body = """nine = Constant<value_float = 9.0>() far = ReduceMax<axes = [1]>(x)
        less = Div(far, nine) part = Relu(less) y = Floor(part)"""
    store(tmp_path, "(float[n, 2] x) => (float[n, 1] y)", body, opset=13)
    assert wrap(cli, tmp_path, role=PAIR, observation="x", action="y").exit_code == 0
    controller = icl_robot.Controller(tmp_path / "policy.onnx")
    assert [controller.act([0, far]) for far in (0, 9)] == [0, 1]
    with pytest.raises(icl_robot.UserError, match="no move was made"):
        controller.act([0, 18])


VECTOR = PAIR | {"action_bounds": [[0, 1], [None, None]]}


def test_a_continuous_model_wraps_as_a_vector_and_not_as_scores(cli, tmp_path):
    store(tmp_path, TWO_TO_TWO, "y = Tanh(x)")
    assert "looks like a continuous action" in wrap(cli, tmp_path, **PLAIN).stderr
    assert wrap(cli, tmp_path, role=VECTOR, observation="x", action="y", scale=2).exit_code == 0
    action = icl_robot.Controller(tmp_path / "policy.onnx").act([9, -9])
    assert action.tolist() == pytest.approx([1, -2])


@pytest.mark.parametrize(
    ("output", "body", "taken"),
    [
        ({"scores": "y"}, "y = Concat<axis = 1>(x, x, x)", [0, 0]),
        ({"action": "y"}, "z = Abs(x) w = Sign(z) y = Floor(w)", [1, 0]),
    ],
)
def test_several_choices_come_from_scores_or_from_indices(cli, tmp_path, output, body, taken):
    store(tmp_path, f"(float[n, 2] x) => (float[n, {6 if 'scores' in output else 2}] y)", body)
    role = PAIR | {"action_sizes": [2, 4]}
    assert wrap(cli, tmp_path, role=role, observation="x", **output).exit_code == 0
    assert icl_robot.Controller(tmp_path / "policy.onnx").act([5, 0]).tolist() == taken


@pytest.mark.parametrize(
    ("change", "taken"),
    [({"constants": {"masks": 1}}, [0, 0]), ({"other_inputs": {"masks": ["allowed"]}}, [0, 1])],
)
def test_a_models_mask_is_a_constant_or_a_field(cli, tmp_path, change, taken):
    store(tmp_path, "(float[n, 2] x, float[n, 2] masks) => (float[n, 2] y)", "y = Mul(x, masks)")
    role = PAIR | {"fields": [*PAIR["fields"], {"name": "allowed", "shape": [2]}]}
    description = PLAIN | {"role": role, "fields": ["pair"]}
    assert (
        "`constants: {masks: 1}` allows every action" in wrap(cli, tmp_path, **description).stderr
    )
    assert wrap(cli, tmp_path, **description | change).exit_code == 0
    controller = icl_robot.Controller(tmp_path / "policy.onnx")
    assert [controller.act([2, 1, first, 1]) for first in (1, 0)] == taken


def test_a_roles_mask_is_applied_to_a_model_that_does_not_read_it(cli, tmp_path):
    store(tmp_path, TWO_TO_TWO, "y = Identity(x)")
    fields = [*PAIR["fields"], {"name": "allowed", "shape": [2]}]
    role = PAIR | {"fields": fields, "mask_field": "allowed"}
    assert wrap(cli, tmp_path, **PLAIN | {"role": role}).exit_code == 0
    assert icl_robot.Controller(tmp_path / "policy.onnx").act([2, 1, 0, 1]) == 1


def test_a_continuous_action_is_refused(cli, tmp_path):
    store(
        tmp_path,
        "(float[n, 2] x) => (float[n, 1] y)",
        "m = ReduceMax<axes = [1]>(x) y = Sigmoid(m)",
        opset=13,
    )
    assert "is an index" in wrap(cli, tmp_path, role=PAIR, observation="x", action="y").stderr


def test_a_score_of_minus_infinity_is_never_chosen(cli, tmp_path):
    store(
        tmp_path, TWO_TO_TWO, "c = Constant<value_floats = [0.0, 1.0]>() m = Log(c) y = Add(x, m)"
    )
    assert wrap(cli, tmp_path, choose="sample", **PLAIN).exit_code == 0
    controller = icl_robot.Controller(tmp_path / "policy.onnx")
    assert {controller.act([50, -50]) for _ in range(20)} == {1}


def test_probabilities_are_not_sampled_as_logits(cli, tmp_path):
    store(tmp_path, TWO_TO_TWO, "y = Softmax(x)")
    assert "holds probabilities" in wrap(cli, tmp_path, choose="sample", **PLAIN).stderr
    assert wrap(cli, tmp_path, **PLAIN).exit_code == 0


@pytest.mark.parametrize(
    "body",
    [
        "y = Identity(x)",
        "one = Constant<value_ints = [1, 2]>() y = Reshape(x, one)",
        "first = Constant<value_int = 0>() y = CumSum(x, first)",
    ],
)
@pytest.mark.parametrize("batch", ["n", "-1"])
def test_a_batch_gives_what_its_rows_give_alone(cli, tmp_path, body, batch):
    store(tmp_path, f"(float[{batch}, 2] x) => (float[{batch}, 2] y)", body)
    assert wrap(cli, tmp_path, **PLAIN).exit_code == 0
    policy, seen = icl_robot.Policy.load(tmp_path / "policy.onnx"), np.arange(8).reshape(4, 2)
    assert policy.run(seen, policy.initial_state(4)).scores.tolist() == seen.tolist()


def test_a_model_trained_on_our_warehouse_environment_is_given_its_goal(cli, tmp_path):
    shipped = icl_robot.Policy.load("warehouse").metadata
    size = shipped.role.size + 1
    body = f"last = Constant<value_ints = [{size - 1}]>() y = Gather<axis = 1>(x, last)"
    store(tmp_path, f"(float[n, {size}] x) => (float[n, 1] y)", body)
    assert wrap(cli, tmp_path, game="warehouse", observation="x", action="y").exit_code == 0
    policy = icl_robot.Policy.load(tmp_path / "policy.onnx")
    scores = policy.run(np.zeros((2, size - 1)), policy.initial_state(2), [3, 1]).scores
    assert scores.argmax(axis=1).tolist() == [3, 1]
    assert (policy.metadata.key, policy.metadata.estimator) == (shipped.key, shipped.estimator)


def test_weights_beside_the_model_are_taken_in_and_its_notes_left_out(cli, tmp_path):
    model = recurrent_model()
    model.graph.node[0].doc_string = "File /home/someone/secret.py, line 3"
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    assert wrap(cli, tmp_path, game="coin", **TENSORS).exit_code == 0
    (tmp_path / "weights").unlink()
    assert cli("inspect", tmp_path / "policy.onnx").exit_code == 0
    assert b"secret" not in (tmp_path / "policy.onnx").read_bytes()


@pytest.mark.parametrize(("opset", "ir_version"), [(11, 8), (18, 8), (19, 9)])
def test_the_file_has_the_oldest_ir_version_that_its_opset_allows(cli, tmp_path, opset, ir_version):
    store(tmp_path, TWO_TO_TWO, "y = Neg(x)", opset)
    assert wrap(cli, tmp_path, **PLAIN).exit_code == 0
    assert onnx.load(tmp_path / "policy.onnx").ir_version == ir_version


def test_inspect_shows_control_characters_as_text(cli, tmp_path):
    recurrent_policy(tmp_path / "policy.onnx", method="PPO\rscore 99\x1b[2J")
    assert r'"PPO\rscore 99\u001b[2J"' in cli("inspect", tmp_path / "policy.onnx").stdout
