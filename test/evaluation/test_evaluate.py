import json
from itertools import product

import numpy as np
import pytest

from icl_robot.games.coin import boards
from icl_robot.games.coin.baselines import ceiling
from icl_robot.games.coin.game import ACTIONS, CoinGame, CoinOptions, team_reward
from icl_robot.policy.file import Policy


@pytest.fixture
def evaluate(cli):
    return lambda *words: json.loads(cli("evaluate", *words, "--json").stdout)


@pytest.mark.parametrize(
    ("player", "least", "most"),
    [
        ("random", 0.5, 1.2),
        ("own_colour", 14, 15.5),
        ("coin_icl", 19, 21),
        ("coin_icl_routes", 23, 24.5),
        ("coin_best", 24, 25.5),
        ("ceiling", 26, 27.2),
    ],
)
def test_players_score_what_the_docs_say(evaluate, player, least, most):
    result = evaluate(player, "--episodes", 1100)
    assert result["episodes"] == 1100
    assert least < result["mean_reward"] < most
    assert 0 < result["ci95"] < 0.5


def test_the_ceiling_equals_a_search_of_every_pair_of_routes():
    rules, count = CoinOptions(rows=3, columns=4, walls=[(1, 1)], coins_per_colour=2, moves=3), 25
    game, hauls = CoinGame(rules, count), [[set() for _ in range(count)] for _ in range(2)]
    game.seeded_reset(0, 0)
    coins = game.observe(0)[:, game.roles[0].span("coin_cells")]
    for agent, board, route in product(range(2), range(count), product(range(5), repeat=3)):
        cells = [game.positions[board, agent]]
        for action in route:
            there = game.neighbours(ACTIONS)[cells[-1], action]
            cells.append(cells[-1] if game.walls[there] else there)
        hauls[agent][board].add(tuple(np.isin(coins[board], cells)))
    for board, found in enumerate(ceiling(game)):
        held = [
            np.logical_or(*pair).reshape(3, 2).sum(1)
            for pair in product(*(h[board] for h in hauls))
        ]
        assert found == team_reward(np.array(held), 3 - game.colours[board].sum()).max()


def test_a_trace_replays_to_its_rewards_and_can_be_read_as_boards(evaluate, tmp_path):
    trace = tmp_path / "trace.jsonl"
    first = evaluate("coin_icl", "--episodes", 20, "--trace", trace, "--speed-ratio", 3)
    game = CoinGame(CoinOptions())
    for line in map(json.loads, trace.read_text().splitlines()):
        boards.place(game, [boards.Board(**line)])
        assert [agent for agent, _ in line["moves"][:4]] == [0, 0, 0, 1]
        for agent, action in line["moves"]:
            game.move(agent, ACTIONS.index(action))
        assert game.rewards()[0, 0] == line["reward"]
    trace.write_bytes(trace.read_text().replace("\n", " \r\n\r\n").encode("utf-8-sig"))
    assert evaluate("coin_icl", "--boards", trace, "--speed-ratio", 3) == first


GOOD = '{"board": "01abc.../' + "/".join(["." * 8] * 7) + '", "colours": ["a", "c"]}\n'


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (GOOD[:30], "not valid JSON"),
        (GOOD.replace("01", "00"), "one 0 and one 1"),
        (GOOD.replace("abc.", "abc"), "rows of"),
        (GOOD.replace("abc", "abx"), "'x'"),
        (GOOD.replace("abc..", "aaaaa"), "at most 4"),
        (GOOD.replace('"c"', '"a"'), "different colours"),
    ],
)
def test_a_faulty_board_is_refused_by_line_and_an_old_trace_is_kept(cli, tmp_path, line, message):
    (tmp_path / "boards").write_text(GOOD + line)
    (tmp_path / "trace").write_text('{"reward": 1}')
    files = "--boards", tmp_path / "boards", "--trace", tmp_path / "trace"
    result = cli("evaluate", "coin_icl", *files, "--force")
    assert result.exit_code == 2
    assert "line 2" in result.stderr
    assert message in result.stderr
    assert (tmp_path / "trace").read_text() == '{"reward": 1}'


@pytest.mark.parametrize(
    "words",
    [
        ["--loss", 2],
        ["--speed-ratio", 0],
        ["--speed-ratio", "nan"],
        ["--delay", -1],
        ["--episodes", 0],
        ["warehouse"],
        ["ceiling"],
    ],
)
def test_a_mistake_exits_2(cli, words):
    assert cli("evaluate", "coin_icl", *words).exit_code == 2


def test_a_sweep_shows_what_delay_and_loss_cost_and_draws_it(evaluate, tmp_path):
    result = evaluate("own_colour", "--episodes", 300, "--plot", tmp_path / "sweep.png")
    at = {(row["delay"], row["loss"]): row["mean_reward"] for row in result["sweep"]}
    assert at[0, 0] == result["mean_reward"]
    assert max(at[4, 0], at[0, 0.4]) < at[0, 0] - 2
    assert (tmp_path / "sweep.png").read_bytes()[1:4] == b"PNG"


def test_cross_play_scores_every_pair(evaluate):
    pairs = evaluate("coin_icl", "random", "--cross-play", "--episodes", 300)["cross_play"]
    both, one, other, neither = (pair["mean_reward"] for pair in pairs)
    assert both > one + 5 > neither + 7
    assert one == pytest.approx(other, abs=1.5)


@pytest.mark.parametrize("players", [("warehouse", "random"), ("random", "random", "warehouse")])
def test_every_pair_of_a_cross_play_plays_the_first_policys_game(evaluate, tmp_path, players):
    config = tmp_path / "its_game.yaml"
    config.write_text(Policy.load("warehouse").metadata.model_dump_json(include={"game"}))
    pairs = evaluate(*players, "--cross-play", "--episodes", 50)["cross_play"]
    alone = evaluate("random", "--config", config, "--episodes", 50)
    found = {each["mean_reward"] for each in pairs if each["players"] == ["random"] * 2}
    assert found == {alone["mean_reward"]}


def test_a_score_says_when_the_goals_were_handed_out(cli):
    assert "handed out" in cli("evaluate", "warehouse", "--episodes", 2).stdout
    assert "handed out" not in cli("evaluate", "coin_icl", "--episodes", 2).stdout


def test_a_trace_replaces_a_file_only_by_force_and_never_its_boards(cli, tmp_path):
    (trace := tmp_path / "trace").write_text(GOOD)
    words = "evaluate", "random", "--episodes", 1, "--trace", trace
    assert cli(*words).exit_code == cli(*words, "--boards", trace, "--force").exit_code == 2
    assert trace.read_text() == GOOD
    assert cli(*words, "--force").exit_code == 0


def test_each_agents_own_reward_is_given_beside_the_mean(cli):
    result = json.loads(cli("evaluate", "warehouse", "random", "--episodes", 20, "--json").stdout)
    rewards = [each["mean_reward"] for each in result["agents"]]
    assert min(rewards[::2]) > max(rewards[1::2])
    assert sum(rewards) / len(rewards) == pytest.approx(result["mean_reward"])
