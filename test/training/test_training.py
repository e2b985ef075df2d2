import json
import multiprocessing
import os
import signal
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
import pytest
import torch

from icl_robot.errors import RunError, UserError
from icl_robot.games.catalogue import make_game
from icl_robot.games.coin.game import ACTIONS, CoinGame, CoinOptions
from icl_robot.policy.file import Policy
from icl_robot.settings.choice import Choice
from icl_robot.settings.training import TrainingConfig
from icl_robot.training.export import export
from icl_robot.training.network import has_bfloat16
from icl_robot.training.networks import offsets, routes
from icl_robot.training.run import make_learner, train
from icl_robot.training.run_folder import RunFolder

TINY = {"name": "coin", "rows": 2, "columns": 3, "coins_per_colour": 1, "moves": 2}


def learner(**changes):
    settings = {
        "game": TINY,
        "network": "offsets",
        "steps": 2000,
        "boards": 64,
        "score_episodes": 200,
    }
    return make_learner(TrainingConfig(**settings | changes))


def weights(folder):
    return torch.load(folder / "checkpoint.pt")["learner"]["weights"]


@pytest.mark.parametrize(
    ("rule", "network", "reward", "workers"),
    [
        ("ppo", "offsets", "partner_aware_icl", 1),
        ("ppo", "routes", "team", 1),
        ("a3c", "paper", "icl", 2),
        ("a3c", "tog", "team", 1),
        ("a3c", {"name": "som", "inference_steps": 2}, "team", 1),
    ],
)
def test_each_rule_network_and_reward_learns_a_tiny_game(tmp_path, rule, network, reward, workers):
    chosen = {"rule": {"name": rule, "learning_rate": 0.01}, "network": network, "reward": reward}
    last = train(
        learner(**chosen, workers=workers, boards=256, steps=400_000),
        tmp_path,
        enough=lambda row: row["reward"] > 1.0,
    )
    assert RunFolder(tmp_path).rows()[0]["reward"] < 0.7
    assert last["reward"] > 1.0
    assert last.get("estimate_right", 1) > 0.55


@pytest.mark.parametrize("workers", [1, 2])
def test_one_seed_gives_one_policy_even_across_an_interruption(tmp_path, workers):
    settings = {"reward": "icl", "speed_ratio": 4, "stale": 0.5, "workers": workers}
    train(learner(**settings), tmp_path / "whole")

    def interrupt(row):
        if row["steps"] > 1000:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        train(learner(**settings), tmp_path / "parts", interrupt)
    assert not torch.equal(weights(tmp_path / "whole"), weights(tmp_path / "parts"))
    train(learner(**settings), tmp_path / "parts")
    assert torch.equal(weights(tmp_path / "whole"), weights(tmp_path / "parts"))
    curves = ([row["reward"] for row in RunFolder(tmp_path / n).rows()] for n in ("whole", "parts"))
    assert next(curves) == next(curves)


@pytest.mark.parametrize("fault", ["worker 1 died", "NaN"])
def test_a_fault_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path, fault):
    failing = learner(rule="a3c", workers=1 if fault == "NaN" else 2, steps=10**9)

    def strike(row):
        if fault == "NaN":
            failing.shared["weights"].fill_(float("nan"))
        for worker in multiprocessing.active_children():
            worker.kill()

    with pytest.raises(RunError, match=f"{fault}.*last good checkpoint"):
        train(failing, tmp_path, strike)
    assert weights(tmp_path).isfinite().all()


def test_a_folder_with_another_run_or_other_files_is_left_alone(tmp_path):
    train(learner(steps=100), tmp_path / "run")
    before = weights(tmp_path / "run")
    with pytest.raises(UserError, match="seed: 0, not 1"):
        train(learner(seed=1), tmp_path / "run")
    with pytest.raises(UserError, match="holds other files"):
        train(learner(), tmp_path)
    assert torch.equal(before, weights(tmp_path / "run"))


def test_the_commands_train_export_and_refuse_to_overwrite(cli, tmp_path):
    config = {"game": TINY, "network": "paper", "rule": "a3c", "boards": 16, "score_episodes": 50}
    (tmp_path / "tiny.yaml").write_text(json.dumps(config))
    run, out = tmp_path / "run", tmp_path / "again.onnx"
    result = json.loads(
        cli("train", tmp_path / "tiny.yaml", "--out", run, "--steps", "1e3", "--json").stdout
    )
    assert result["steps"] >= 1000
    assert {"steps_per_second", "episodes", "mean_reward", "ci95"} < set(result)
    assert cli("export", run, "--out", out).exit_code == 0
    assert out.read_bytes() == (run / "policy.onnx").read_bytes()
    assert Policy.load(out).metadata.state_size == 128
    assert cli("export", run, "--out", out).exit_code == 2
    (run / "checkpoint.pt").write_bytes((run / "checkpoint.pt").read_bytes()[:999])
    assert "damaged" in cli("export", run, "--out", out, "--force").stderr


def test_export_refuses_a_graph_that_differs_from_torch_and_says_why_som_has_none(tmp_path):
    odd = learner(network="dense")
    features = odd.model.networks[0].features
    odd.model.networks[0].features = lambda *a: features(*a) + 99 * torch.compiler.is_exporting()
    with pytest.raises(RunError, match="differs from torch"):
        export(odd, {"policy": tmp_path / "p.onnx"})
    with pytest.raises(UserError, match="gradient steps"):
        export(learner(network="som"), {"policy": tmp_path / "p.onnx"})
    assert not list(tmp_path.iterdir())


def logits_of(network, game):
    seen = torch.from_numpy(game.observe(0))
    return network(network.features(seen, seen)[None], torch.zeros(len(seen), 0))[0][0].detach()


@pytest.mark.parametrize(
    ("mirror", "actions"),
    [
        (lambda r, c: (7 - r, c), ["down", "up", "left", "right", "stay"]),
        (lambda r, c: (r, 7 - c), ["up", "down", "right", "left", "stay"]),
        (lambda r, c: (c, r), ["left", "right", "up", "down", "stay"]),
    ],
)
def test_the_offsets_network_plays_a_mirrored_board_the_mirrored_way(mirror, actions):
    game, rng = CoinGame(CoinOptions(), 200), np.random.default_rng(0)
    network, cells = offsets.Network(game, 0, offsets.Options()), np.argsort(rng.random((200, 64)))
    row, column = np.divmod(cells, 8)
    scores = []
    for placed in (cells, np.ravel_multi_index(mirror(row, column), (8, 8))):
        game.place(placed[:, :2], placed[:, 2:14].reshape(-1, 3, 4), np.array([[0, 1]] * 200))
        scores.append(logits_of(network, game))
    off_diagonal = (row[:, 0] != column[:, 0]) & (row[:, 0] != 7 - column[:, 0])
    mirrored = scores[1][:, [ACTIONS.index(each) for each in actions]]
    assert torch.allclose(scores[0][off_diagonal], mirrored[off_diagonal], atol=1e-7)


def test_on_a_large_board_offsets_learns_and_exports_without_its_dense_input(tmp_path):
    large = {"name": "coin", "rows": 12, "columns": 12, "coins_per_colour": 8}
    trained = learner(game=large, rule={"name": "ppo", "learning_rate": 3e-3}, steps=100_000)
    assert isinstance(trained.model.networks[0].spread, torch.nn.Module)
    train(trained, tmp_path / "run")
    policy = export(trained, {"policy": tmp_path / "policy.onnx"})["policy"]
    assert policy.metadata.score.mean_reward > RunFolder(tmp_path / "run").rows()[0]["reward"] + 2


def test_the_papers_network_is_a_dense_layer_and_torchs_own_lstm_in_value_and_gradient():
    (network,) = learner(network="paper").model.networks
    lstm, features = torch.nn.LSTM(64, 64), torch.rand(4, 9, network.dense.in_features)
    features.requires_grad_()
    with torch.no_grad():
        admit, keep, emit, candidate = network.gates.weight.chunk(4)
        weights = torch.cat([admit, keep, candidate / 2, emit])
        lstm.weight_ih_l0[:], lstm.weight_hh_l0[:] = weights.chunk(2, dim=1)
        lstm.bias_ih_l0[:] = lstm.bias_hh_l0[:] = 0
    theirs = network.heads.split(lstm(network.dense(features).relu())[0])
    ours = network(features, torch.zeros(9, 128))[:2]
    torch.testing.assert_close(ours, theirs)
    gradients = (torch.autograd.grad(each[0].square().sum(), features) for each in (ours, theirs))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("name", ["paper", "tog"])
def test_the_papers_sum_of_rows_is_its_dense_layer_in_value_and_gradient(name):
    settings = {"name": "coin", "rows": 4, "columns": 4, "coins_per_colour": 2, "walls": [[1, 2]]}
    (network,) = learner(game=settings, network=name).model.networks
    game, rng = make_game(Choice(**settings), 30), np.random.default_rng(0)
    game.reset(rng)
    for _ in range(5):
        game.step(rng.integers(5, size=(30, 2)))
    seen = torch.from_numpy(network.read(game, np.arange(30), np.zeros(30, int)))
    results = []
    for features in (network.features(seen, seen), network.one_hots(seen)):
        scores = network(features.unflatten(0, (3, 10)), torch.zeros(10, 128))[0]
        results.append([scores, *torch.autograd.grad(scores.square().sum(), network.dense.weight)])
    torch.testing.assert_close(*results)


def test_the_papers_network_learns_from_every_plane_but_that_of_empty_cells(tmp_path):
    trained = learner(network="paper", rule="a3c")
    before = trained.model.networks[0].dense.weight.clone()
    train(trained, tmp_path)
    moved = (trained.model.networks[0].dense.weight != before).any(0)
    assert moved.tolist() == [False] * 12 + [True] * 33  # the second plane is for walls


def test_bfloat16_is_the_default_exactly_where_the_processor_has_it():
    """It rests on a private function of torch's."""
    flags = Path("/proc/cpuinfo").read_text().split()
    assert has_bfloat16(torch.device("cpu")) == ("avx512_bf16" in flags)


def test_route_lengths_are_the_shortest_of_all_orders():
    points = np.random.default_rng(0).integers(8, size=(7, 2))
    apart = torch.tensor(abs(points[:, None] - points).sum(2))
    lengths = routes._Lengths(6)(apart[:6, :6].reshape(-1, 1), apart[:6, 6].reshape(6, 1, 1))
    for mask in range(1, 63):
        orders = permutations(coin for coin in range(6) if mask >> coin & 1)
        assert lengths[mask] == min(sum(apart[leg] for leg in pairwise((6, *o))) for o in orders)


def test_route_counts_equal_a_count_of_every_pair_of_routes():
    game = CoinGame(CoinOptions(coins_per_colour=2))
    within = np.random.default_rng(0).random((16, 6)) < 0.4
    expected = np.zeros((5, 3, 3))
    for action, mine, theirs in np.ndindex(5, 16, 16):
        totals = ((mine | theirs) >> 2).bit_count(), ((mine | theirs) & 3).bit_count()
        expected[action][totals] += within[mine, action] and within[theirs, 5]
    found = routes.Network(game, 0, routes.Options())._route_counts(
        torch.tensor(within[..., None]).float(), torch.zeros(2, 1, dtype=torch.int64)
    )
    assert found[0, 5:10].numpy().ravel() == pytest.approx((expected / (expected + 0.5)).ravel())


def test_the_comparison_runs_resumes_and_draws_figure_6(cli, tmp_path):
    words = ["reproduce", "figure6", "--out", tmp_path, "--seeds", 1, "--workers", 1, "--json"]
    words += ["--steps", 2560, "--long-steps", 5120]
    result = json.loads(cli(*words).stdout)
    assert set(result["rewards"]) == {"icl", "a3c", "tog", "som"}
    assert set(result["rewards"]["icl"]) == {"2560", "5120"}
    assert (tmp_path / "figure6.png").stat().st_size > 10_000
    assert json.loads(cli(*words).stdout)["rewards"] == result["rewards"]
