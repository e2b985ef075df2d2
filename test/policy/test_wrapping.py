"""Real Stable-Baselines3 policies, exported as its users export them."""

import json

import numpy as np
import pytest
from made_policies import ROLE, recurrent_model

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
