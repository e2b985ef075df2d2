import json
import shutil
import warnings

import numpy as np
import pytest
from made_policies import recurrent_policy
from pettingzoo.test import parallel_api_test, parallel_seed_test

import icl_robot
from icl_robot.errors import UserError
from icl_robot.games.catalogue import make_game
from icl_robot.settings.choice import Choice
from icl_robot.settings.shipped import share

SPREAD = "mpe2.simple_spread_v4"


@pytest.mark.parametrize("name", ["coin", "juiced", "warehouse"])
def test_our_games_pass_pettingzoos_own_tests(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        parallel_api_test(icl_robot.parallel_env(name), num_cycles=300)
        parallel_seed_test(lambda: icl_robot.parallel_env(name))
    environment = icl_robot.parallel_env(name)
    seen, _ = environment.reset(seed=0)
    while environment.agents:
        assert all(environment.observation_space(agent).contains(seen[agent]) for agent in seen)
        seen = environment.step({a: environment.action_space(a).sample() for a in seen})[0]


def test_an_imported_environment_plays_as_it_does_by_itself():
    from mpe2 import simple_spread_v4

    game, bare = make_game(Choice(name=SPREAD, args={"N": 2})), simple_spread_v4.parallel_env(N=2)
    game.reset(np.random.default_rng(3))
    bare.reset(seed=int(np.random.default_rng(3).integers(2**31, size=1)[0]))
    total = np.zeros(2)
    while bare.agents:
        game.step(np.array([[3, -1]]))  # the agent that does not act idles
        seen, paid, *_ = bare.step({"agent_0": 3, "agent_1": 0})
        total += list(paid.values())
        assert game.observe(1)[0, :-1] == pytest.approx(seen["agent_1"])
    assert not game.can_act().any()
    assert game.rewards()[0] == pytest.approx(total)
    assert game.reward_baseline < 0 < game.reward_scale


def test_the_user_can_supply_the_key(tmp_path, monkeypatch):
    (tmp_path / "my_keys.py").write_text(
        "def side(agent, seen, reward):\n    return 7 + (seen[2] > 0)\n"
    )
    monkeypatch.chdir(tmp_path)
    game = make_game(Choice(name=SPREAD, outcome="my_keys:side"), 8)
    game.deal(0, 0)
    assert (game.observe(0)[:, -1] == 7 + (game.observe(0)[:, 2] > 0)).all()


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (
            {"name": SPREAD, "args": {"continuous_actions": True}},
            "Make the environment's actions Discrete",
        ),
        ({"name": SPREAD, "args": {"robots": 2}}, "refuses the args"),
        ({"name": f"{SPREAD}:env"}, "Name its parallel_env"),
        ({"name": "no_such.module"}, "Cannot import"),
    ],
)
def test_what_cannot_be_played_is_refused_with_the_reason(choice, message):
    with pytest.raises(UserError, match=message):
        make_game(Choice(**choice))


def test_a_policy_file_cannot_make_us_import_code(cli, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("open('ran', 'w').close()")
    monkeypatch.chdir(tmp_path)
    recurrent_policy(
        tmp_path / "p.onnx", game=Choice(name="planted:Game", import_from=str(tmp_path))
    )
    assert cli("inspect", "p.onnx").exit_code == 0
    result = cli("evaluate", "p.onnx")
    assert result.exit_code == 2
    assert "--config" in result.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.ros
def test_agents_with_different_spaces_go_from_a_config_to_ros_nodes(cli, graph, tmp_path):
    config = shutil.copy(share() / "examples/speaker_listener.yaml", tmp_path)
    with open(config, "a") as file:  # noqa: PTH123
        file.write("shared: false\n")
    trained = cli(
        "train", config, "--out", tmp_path / "run", "--steps", 800, "--workers", 1, "--json"
    )
    policies = json.loads(trained.stdout)["policies"]
    assert [icl_robot.Policy.load(each).role.name for each in policies] == ["speaker", "listener"]
    scenario = {
        "game": "mpe2.simple_speaker_listener_v4",
        "robots": [{"policy": p} for p in policies],
    }
    (tmp_path / "sim.yaml").write_text(json.dumps(scenario))
    sim = graph.command("sim", tmp_path / "sim.yaml", "--fast", "--episodes", 3, "--json")
    assert graph.exit_status(sim) == 0, sim.err()
    assert json.loads(sim.out())["episodes"] == 3
