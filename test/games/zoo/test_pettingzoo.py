import json
import shutil
import warnings

import numpy as np
import pytest
from gymnasium import spaces
from made_policies import recurrent_policy
from pettingzoo import ParallelEnv
from pettingzoo.test import parallel_api_test, parallel_seed_test

import icl_robot
from icl_robot.errors import UserError
from icl_robot.evaluation.play import play
from icl_robot.games.actions import acting
from icl_robot.games.catalogue import make_game
from icl_robot.games.players import RandomPlayer
from icl_robot.games.zoo.game import ZooGame, ZooOptions
from icl_robot.runtime.grid.clocked_floor import make_floor
from icl_robot.runtime.protocol import Action, Result
from icl_robot.settings.choice import Choice, game_of
from icl_robot.settings.nodes import FloorSettings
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
        assert environment.state_space.contains(environment.state())
        seen = environment.step({a: environment.action_space(a).sample() for a in seen})[0]


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"gatherer_0": 5}, "0 to 4"),
        ({"gatherer_0": -1}, "0 to 4"),
        ({"gatherer_0": 1.5}, "0 to 4"),
        ({"gatherer0": 1}, "Did you mean 'gatherer_0'"),
    ],
)
def test_our_environments_refuse_what_is_no_action(actions, message):
    environment = icl_robot.parallel_env("coin")
    environment.reset(seed=0)
    environment.step({"gatherer_0": np.array(4), "gatherer_1": np.int32(0)})
    with pytest.raises(UserError, match=message):
        environment.step(actions)


def test_a_render_mode_that_we_lack_is_refused():
    with pytest.raises(UserError, match="no render_mode 'rgb_array'"):
        icl_robot.parallel_env("coin", render_mode="rgb_array")


class Relay(ParallelEnv):
    """Of four steps, runner 0 has the first two and runner 1 the last three. Pay is the action."""

    possible_agents = ("runner_0", "runner_1")

    def __init__(self, mask_in=None, tidy=True, pay=1.0, show=0.0):
        self.mask_in, self.tidy, self.pay, self.show = mask_in, tidy, pay, show

    def action_space(self, agent):
        return spaces.Discrete(3, start=10)

    def observation_space(self, agent):
        parts = {
            "far": spaces.Box(0, 9 if agent == "runner_1" else 1, (1,)),
            "more": spaces.Tuple([spaces.Discrete(5, start=1), spaces.MultiDiscrete([2, 2])]),
        }
        mask = {"action_mask": spaces.MultiBinary(3)} if self.mask_in == "observation" else {}
        return spaces.Dict(parts | mask)

    def reset(self, seed=None, options=None):
        self.time, self.agents = 0, ["runner_0"]
        return self.tell(self.agents)

    def step(self, actions):
        assert list(actions) == self.agents
        self.time += 1
        ended = {agent: self.time == {"runner_0": 2, "runner_1": 4}[agent] for agent in actions}
        if self.tidy or self.time < 4:
            self.agents = [agent for agent in actions if not ended[agent]]
        self.agents += ["runner_1"] * (self.time == 1)
        seen, infos = self.tell({*actions, *self.agents})
        paid = {agent: np.float32(action * self.pay) for agent, action in actions.items()}
        return seen, paid, dict.fromkeys(ended, False), ended, infos

    def tell(self, agents):
        mask = {"action_mask": np.array([0, 1, 1], np.int8)}
        seen = {"far": np.array([self.show], np.float32), "more": (self.time + 1, np.array([0, 1]))}
        seen |= mask if self.mask_in == "observation" else {}
        info = mask if self.mask_in == "info" else {}
        return dict.fromkeys(agents, seen), dict.fromkeys(agents, info) | {"common": {}}


def play_relay(action=0, **args):
    game, able = ZooGame(ZooOptions(args=args), 1, Relay), []
    game.seeded_reset(0, 0)
    while game.can_act().any():
        able.append(game.can_act()[0].tolist())
        game.step(np.where(game.can_act(), action, -1))
        game.observe(0)
    return game, able


@pytest.mark.parametrize("tidy", [True, False])
def test_agents_leave_and_join_and_the_last_truncation_ends_the_episode(tidy):
    game, able = play_relay(2, tidy=tidy)
    assert able == [[True, False], [True, True], [False, True], [False, True]]
    assert game.rewards().tolist() == [[24, 36]]
    assert game.observe(0)[0, :-1].tolist() == [0, 0, 0, 1, 0, 0, 1, 0, 0, 1]  # its last sight


@pytest.mark.parametrize("place", ["observation", "info"])
def test_a_masked_action_never_reaches_the_environment(place):
    assert play_relay(0, mask_in=place)[0].rewards().tolist() == [[22, 33]]
    assert play_relay(2, mask_in=place)[0].rewards().tolist() == [[24, 36]]


def test_agents_that_share_a_policy_file_share_bounds_that_hold_for_each():
    first, second = play_relay()[0].roles
    assert first == second
    assert first.fields[0].high == 9


@pytest.mark.parametrize(
    ("args", "message"), [({"pay": np.nan}, "paid runner_0 nan"), ({"show": np.nan}, "a NaN")]
)
def test_a_nan_from_the_environment_is_refused(args, message):
    with pytest.raises(UserError, match=message):
        play_relay(**args)


def test_random_play_waits_until_needed_and_leaves_the_boards_alone():
    game = ZooGame(ZooOptions(reward_scale=7), 1, Relay)
    game.seeded_reset(0, 0)
    game.step(np.array([[1, -1]]))
    assert game.options.reward_baseline is None
    assert (game.reward_scale, game.options.reward_baseline) == (7, game.reward_baseline)
    assert game.rewards().tolist() == [[11, 0]]


def test_an_environment_with_no_possible_agents_is_refused(monkeypatch):
    monkeypatch.delattr(Relay, "possible_agents")
    with pytest.raises(UserError, match="lists no possible_agents"):
        play_relay()


def test_a_module_that_an_installed_one_hides_is_named(tmp_path):
    (tmp_path / "queue.py").write_text("class Shop: ...")
    with pytest.raises(UserError, match="Rename yours"):
        make_game(Choice(name="queue:Shop", import_from=str(tmp_path)))


def test_a_dependency_that_the_environment_lacks_is_named(tmp_path):
    (tmp_path / "my_worlds").mkdir()
    (tmp_path / "my_worlds/yard.py").write_text("import absent_physics")
    with pytest.raises(UserError, match="No module named 'absent_physics'"):
        make_game(Choice(name="my_worlds.yard", import_from=str(tmp_path)))


def test_an_imported_environment_plays_as_it_does_by_itself():
    from mpe2 import simple_spread_v4

    game, bare = (
        make_game(Choice(name=SPREAD, args={"N": 2}, idle_action=0)),
        simple_spread_v4.parallel_env(N=2),
    )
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
    game.seeded_reset(0, 0)
    assert (game.observe(0)[:, -1] == 7 + (game.observe(0)[:, 2] > 0)).all()


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"name": "Foraging-8x8-2p-2f-coop"}, "Did you mean 'Foraging-8x8-2p-2f-coop-v3'"),
        ({"name": "rware-tinny-4ag-v2"}, "no Gymnasium task.*rware-tiny-4ag"),
        ({"name": "absent:Task-v0"}, "needs the package absent"),
        ({"name": "pettingzoo:make", "args": {"env_type": "parallel", "id": "a/b-v0"}}, "refuses"),
        ({"name": "coins"}, "Did you mean 'coin'"),
        ({"name": SPREAD, "args": {"robots": 2}}, "refuses the args"),
        ({"name": f"{SPREAD}:env"}, "Name its parallel_env"),
        ({"name": "pettingzoo.classic.tictactoe_v3"}, "has no parallel_env"),
        ({"name": "pettingzoo.sisl.pursuit_v0"}, "Cannot import"),
        ({"name": SPREAD, "idle_action": 5}, "idle_action 5 is not among the actions"),
        ({"name": SPREAD, "outcome": "math:pi"}, "not a function"),
        ({"name": SPREAD, "import_from": None}, "import_from is empty"),
        ({"name": "no_such.module"}, "Cannot import"),
    ],
)
def test_what_cannot_be_played_is_refused_with_the_reason(choice, message):
    if "rware" in choice["name"]:
        pytest.importorskip("rware")
    with pytest.raises(UserError, match=message):
        make_game(Choice(**choice))


@pytest.mark.parametrize(
    ("name", "agents"),
    [("Foraging-8x8-2p-2f-coop-v3", 2), ("rware:rware-tiny-4ag-v2", 4), ("Pendulum-v1", 1)],
)
def test_a_gymnasium_task_plays_by_its_id_and_is_stored_as_an_import(name, agents):
    pytest.importorskip("rware")
    game = make_game(Choice(name=name))
    assert (game.agents, game.choice.imported) == (agents, True)
    game = make_game(game.choice)
    game.seeded_reset(0, 0)
    steps = play(game, [RandomPlayer() for _ in game.roles], 0, traced=True).steps
    assert len(steps) == {2: 50, 4: 500, 1: 200}[agents]
    assert game.truncated().all() == (name == "Pendulum-v1")


def test_a_bare_module_name_is_found_beside_the_config(tmp_path):
    (tmp_path / "my_yard.py").write_text("from mpe2.simple_spread_v4 import parallel_env")
    (tmp_path / "config.yaml").write_text("game: my_yard")
    game = make_game(game_of(str(tmp_path / "config.yaml")))
    assert (make_game(game.choice).agents, game.choice.imported) == (3, True)


@pytest.mark.parametrize(("idle_action", "moves"), [(None, []), (2, [(0, 1), (1, 2)])])
def test_a_late_agent_idles_only_with_an_action_that_the_user_named(idle_action, moves):
    game = make_game(Choice(name=SPREAD, args={"N": 2}, idle_action=idle_action))
    floor = make_floor(game, FloorSettings(game=game.choice, tick_hz=10, move_timeout_s=5))
    for robot in range(2):
        floor.hear(robot, 0)
    asked = floor.tick(0)[0].observation
    floor.act(0, Action(*asked[1:5], 0, 1), 0)
    floor.tick(0.15)
    assert floor.moves == moves
    if idle_action is None:  # then it holds the episode up for no longer than any silent robot
        assert [each.end for each in floor.tick(5.1) if isinstance(each, Result)] == ["timed_out"]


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


def test_an_agent_that_joins_takes_no_move_from_the_others():
    game = ZooGame(ZooOptions(), 1, Relay)
    game.seeded_reset(0, 0)
    steps = play(game, [RandomPlayer(), RandomPlayer()], 0, traced=True).steps
    assert [acting(step.array)[0].tolist() for step in steps] == play_relay()[1]
