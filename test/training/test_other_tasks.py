"""Default settings on tasks that nobody tuned for."""

import json

import numpy as np
import pytest
import torch

from icl_robot import Controller
from icl_robot.errors import UserError
from icl_robot.games.actions import Box, Discrete, MultiDiscrete
from icl_robot.settings.training import TrainingConfig
from icl_robot.training.distributions import distribution_of
from icl_robot.training.export import export
from icl_robot.training.rules.ppo import targets
from icl_robot.training.run import make_learner, train
from icl_robot.training.validation import validate


def trained(task, steps=5000, **settings):
    learner = make_learner(TrainingConfig(game=f"small_tasks:{task}", steps=steps, **settings))
    learner.start()
    while learner.steps < steps:
        learner.advance()
    return learner


@pytest.mark.parametrize(
    ("task", "settings", "least", "most"),
    [
        ("Helping", {"reward": "team"}, 3, 3),
        ("Helping", {"reward": "own", "choose": "argmax"}, 1, 1),
        ("Helping", {"reward": "icl"}, 3, 3),
        ("BitBesideALargeConstant", {}, 1, 1),
        ("Differ", {}, 1, 1),
        ("Differ", {"network": {"name": "dense", "critic": "central"}}, 1, 1),
        ("PaidEarly", {"reward": "icl"}, 4, 4),
        ("CutOff", {"choose": "argmax", "steps": 15_000}, 1, 1),
    ],
)
def test_the_optimum_is_learned(task, settings, least, most):
    assert least <= validate(trained(task, **settings), 50)[0] <= most


@pytest.mark.parametrize(
    ("task", "settings", "least"),
    [
        ("Masked", {"steps": 10_000}, 0.8),
        ("Recall", {"steps": 10_000, "network": {"name": "recurrent", "critic": "central"}}, 1),
        ("Switches", {}, 1),
    ],
)
def test_the_exported_file_plays_the_optimum(task, settings, least, tmp_path):
    policy = export(trained(task, **settings), {"policy": tmp_path / "policy.onnx"})["policy"]
    assert policy.metadata.score.mean_reward >= least
    if task == "Masked":  # the graph obeys the mask, and not only our floor
        observation = np.zeros(policy.role.size)
        observation[policy.role.span("action_mask")][0] = 1
        assert Controller(policy).act(observation) == 0
        with pytest.raises(UserError, match="cannot play as agent 2"):
            Controller(policy, robot=2)


@pytest.mark.ros
def test_a_vector_goes_from_a_config_to_ros_nodes_and_its_bag_replays(
    cli, graph, tmp_path, request
):
    game = {"name": "small_tasks:Aim", "import_from": str(request.config.rootpath / "test")}
    config, scenario, bag = (tmp_path / name for name in ("aim.yaml", "sim.yaml", "bag"))
    config.write_text(json.dumps({"game": game, "steps": 12_000, "choose": "sample"}))
    (policy,) = json.loads(cli("train", config, "--out", tmp_path / "run", "--json").stdout)[
        "policies"
    ]
    scenario.write_text(json.dumps({"game": game, "robots": [{"policy": policy}]}))
    sim = graph.command("sim", scenario, "--fast", "--episodes", 50, "--record", bag, "--json")
    trace = tmp_path / "trace.jsonl"
    alone = json.loads(
        cli(
            "evaluate", policy, "--config", config, "--episodes", 300, "--trace", trace, "--json"
        ).stdout
    )
    assert len(json.loads(trace.read_text().splitlines()[0])["moves"][0][1]) == 2
    assert graph.exit_status(sim) == 0, sim.err()
    assert alone["mean_reward"] > 0.75  # random play earns 0.3
    assert json.loads(sim.out())["mean_reward"] == pytest.approx(alone["mean_reward"], abs=0.06)
    replayed = cli("replay", bag, "--json")
    assert (replayed.exit_code, json.loads(replayed.stdout)["checked"]["moves"]["confirmed"]) == (
        0,
        100,
    )
    assert cli("report", bag, "--out", tmp_path / "report.html").exit_code == 0


def test_a_network_of_the_users_is_found_beside_the_config_and_trained(tmp_path):
    (tmp_path / "my_layers.py").write_text(
        "from torch import nn\n"
        "def make(inputs, units):\n"
        "    return nn.Sequential(nn.Linear(inputs, units), nn.Dropout(), nn.Tanh())\n"
    )
    network = {"name": "my_layers:make", "import_from": str(tmp_path), "args": {"units": 16}}
    learner = trained("BitBesideALargeConstant", network=network)
    policy = export(learner, {"policy": tmp_path / "policy.onnx"})["policy"]
    assert policy.metadata.score.mean_reward == 1
    assert str(tmp_path).encode() not in policy.path.read_bytes()
    with pytest.raises(UserError, match="unexpected keyword argument 'size'"):
        trained("Differ", network=network | {"args": {"size": 16}})


@pytest.mark.parametrize(
    "space", [Discrete("abc"), MultiDiscrete("ab", (3, 2)), Box("ab", [(None, None)] * 2)]
)
def test_torch_and_numpy_agree_on_each_distribution(space):
    rng, distribution = np.random.default_rng(0), distribution_of(space)
    scores = torch.tensor(rng.normal(size=space.score_size("sample"))).float().expand(20_000, -1)
    drawn = distribution.sample(scores, rng)
    log_probs, entropy = distribution.log_prob_and_entropy(scores, drawn)
    assert log_probs.numpy() == pytest.approx(
        space.log_prob(scores.numpy(), drawn.numpy()), abs=1e-4
    )
    picked = space.pick(scores.numpy(), "sample", rng.random(len(scores)))
    for each in (log_probs.numpy(), space.log_prob(scores.numpy(), picked)):
        assert -each.mean() == pytest.approx(entropy[0].item(), abs=0.03)


def test_segments_that_cut_episodes_lose_no_move_no_reward_and_no_state():
    game = {"name": "coin", "rows": 3, "columns": 3, "coins_per_colour": 2, "moves": 9}
    config = TrainingConfig(
        game=game, network="recurrent", boards=8, speed_ratio=4, precision="float32"
    )
    learner = make_learner(config)
    learner.start()
    worker, rng, played = learner.pool.first, np.random.default_rng(0), []
    with torch.no_grad():
        while not (played and played[-1].rewards):
            played.append(worker.rollout.play(3, rng))
        segments = [each.segments[0] for each in played]
        assert len(segments) > 2
        assert sum(each.complete.sum() for each in segments) == 8 * 2 * 9
        paid = sum(each.rewards[each.complete].sum() for each in segments)
        assert paid == pytest.approx(2 * sum(played[-1].rewards))
        for segment in segments:
            rows, states = segment.sequences()
            _, values, _ = worker.model.networks[0](segment.moves.features[rows], states)
            torch.testing.assert_close(values[rows >= 0], segment.moves.values[rows[rows >= 0]])
        # With no discount, a return is the rewards up to the held-over move's value.
        first = segments[0]
        rows = first.sequences()[0][:, 0]
        rows = rows[rows >= 0]
        expected = first.rewards[rows].sum() + first.next_values[rows[-1]]
        assert targets(worker.model.networks[0], first, 1, 1).returns[
            rows[0]
        ].item() == pytest.approx(expected, abs=1e-5)


def test_an_entropy_bonus_that_rises_leaves_the_policy_stochastic():
    rule = {"name": "ppo", "entropy": 0, "final_entropy": 20}
    assert validate(trained("Helping", rule=rule, choose="sample"), 100)[0] < 2.5


def test_a_run_shorter_than_one_episode_ends_well(tmp_path):
    long = {"name": "coin", "moves": 200}
    row = train(make_learner(TrainingConfig(game=long, boards=4, steps=100)), tmp_path)
    assert "reward" not in row
    assert row["steps"] < 400
