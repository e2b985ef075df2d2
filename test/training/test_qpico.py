import json

import numpy as np
import pytest
import torch
from torch.nn.functional import conv2d

from icl_robot.errors import UserError
from icl_robot.games.base import NO_ACTION
from icl_robot.games.juiced import entities as the
from icl_robot.games.juiced.entities import HUMAN, ROBOT
from icl_robot.games.juiced.game import JuicedGame, JuicedOptions
from icl_robot.policy.file import Policy
from icl_robot.settings.training import TrainingConfig
from icl_robot.training.qpico.episodes import PLAIN
from icl_robot.training.qpico.habits import Habits
from icl_robot.training.qpico.networks import THETA, GridEncoder, Human, Robot
from icl_robot.training.qpico.replay import Replay
from icl_robot.training.qpico.shaping import RewardShaping, ShapingWeights
from icl_robot.training.qpico.starts import skip_ahead
from icl_robot.training.qpico.transitions import TransitionBuffer, joined
from icl_robot.training.run import make_learner, train

pytestmark = pytest.mark.timeout(900)  # two of these train, which a busy machine slows tenfold

# Each turns to a fruit, takes it, turns back and serves.
TOY = {"map": "a#a\nHCR\no#o", "moves": 4}
SMALL = {"name": "qpico", "drills": 128, "width": 32, "replay": 5000, "q_updates": 8}


def config(rule=None, **changes):
    given = {"game": {"name": "juiced", "level": TOY}, "boards": 64, "steps": 30_000}
    return TrainingConfig(**given | {"rule": SMALL | (rule or {}), "speed_ratio": 3} | changes)


def game_of(level, boards=1):
    return JuicedGame(JuicedOptions(level=level), boards)


def test_the_robot_learns_to_wait_for_the_human_and_serve_the_same():
    level = {"name": "juiced", "level": TOY | {"moves": 6}}
    learner = make_learner(config({"learning_rate": 0.004}, game=level, steps=70_000))
    while learner.progress < 1:
        learner.advance()
    episodes = learner.play(np.random.default_rng(0), (PLAIN,), exploration=0)
    assert episodes.mean_reward(PLAIN) > 1.8  # a robot that guesses earns 1.5


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path):
    whole, first, second = (make_learner(config(steps=2500)) for _ in range(3))
    train(whole, tmp_path / "whole")
    train(first, tmp_path / "broken", enough=lambda row: row["steps"] > 1000)
    assert first.steps < whole.steps
    train(second, tmp_path / "broken")
    for agent in ("human", "robot"):
        ends = (getattr(each, agent).state_dict() for each in (whole, second))
        torch.testing.assert_close(*ends, rtol=0, atol=0)


def test_the_ablation_has_no_belief_no_state_and_is_never_told_the_order():
    learner = make_learner(config({"belief": False}))
    assert "belief_loss" not in learner.advance()
    metadata = learner.deployables()[0].metadata
    assert (metadata.state_size, metadata.extras) == (0, {})
    situations = learner.state_dict()["robot_dqn"]["replay"]["columns"][0]
    assert (situations[:500, THETA] == 0.5).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"game": "coin"}, "not 'coin'"),
        ({"workers": 2}, "Leave workers out"),
        ({"reward": "icl"}, "Leave reward out"),
        ({"boards": 3}, "8 or more"),
    ],
)
def test_settings_that_the_rule_cannot_honour_are_refused(changes, message):
    with pytest.raises(UserError, match=message):
        make_learner(config(**changes))


def test_the_encoder_is_two_convolutions_of_the_entity_planes():
    game, rng = game_of("chain", 8), np.random.default_rng(0)
    encoder = GridEncoder(game)
    skip_ahead(game, np.arange(8), rng)
    empty = np.eye(the.ENTITIES)[game.furniture].T.reshape(-1, game.rows, game.columns)
    planes = torch.tensor(game.planes() - empty).float()
    cells = conv2d(planes, (encoder.traits @ encoder.each_cell).T[..., None, None])
    expected = encoder.around(cells).relu().permute(0, 2, 3, 1).flatten(1)
    torch.testing.assert_close(encoder(torch.tensor(game.grid)), expected, atol=1e-4, rtol=0)


@torch.no_grad()
def test_a_slow_robot_reads_every_move_once_and_in_order_as_training_does():
    game = game_of("standin")
    robot, moves = Robot(game, 16, predicts=True), [the.LEFT, the.DOWN, the.INTERACT]
    state, beliefs = torch.zeros(1, robot.state_size), []
    for turn in range(6):
        for move in moves if turn == 1 else ():
            game.move(HUMAN, move)
        state, belief = robot.watch(torch.tensor(game.observe(ROBOT)).float(), state)
        beliefs.append(belief)
    grids = torch.tensor(game.grid).expand(1, 3, -1)
    trained = robot.pin(grids, torch.tensor([moves]), torch.tensor([[0, 0, 1]]))[0]
    torch.testing.assert_close(torch.cat(beliefs), trained[[0, 1, 2, 3, 3, 3]])


def test_each_agents_pay_is_discounted_by_its_own_turns_and_the_wrong_fruit_costs():
    game = game_of(TOY)
    game.orders[:] = 0
    shaping = RewardShaping(game, ShapingWeights(discount=0.5, effort=0, waste=1, advance=0))
    buffer = TransitionBuffer(shaping, 1)
    for action in (the.DOWN, the.INTERACT):
        buffer.turn(np.array([0]), torch.zeros(1, 1), np.array([action]))
        shaping.step(np.array([[NO_ACTION, action]]))
    for action in (the.UP, the.INTERACT, the.RIGHT, the.INTERACT):
        shaping.step(np.array([[action, NO_ACTION]]))
    buffer.end()
    transitions = joined([buffer])
    assert transitions.rewards.tolist() == [[0, 0], [0.125, -1]]
    assert transitions.discounts.tolist() == [[1, 0.5], [0, 0]]


def test_pay_in_advance_adds_nothing_to_a_whole_serving():
    game = game_of(TOY)
    game.orders[:] = 0
    shaping, totals = (
        RewardShaping(game, ShapingWeights(discount=1, effort=0, waste=0, advance=1)),
        [],
    )
    for action in (the.UP, the.INTERACT, the.RIGHT, the.INTERACT):
        shaping.step(np.array([[action, NO_ACTION]]))
        totals.append(shaping.totals[0, HUMAN])
    assert totals == pytest.approx([0, 0.2, 0.2, 1])


def test_people_walk_towards_either_fruit_but_take_only_the_right_one():
    game, rng = game_of(TOY | {"moves": 10}, 2000), np.random.default_rng(0)
    habits, human = Habits(game, np.ones(2000, bool), rng), Human(game, 8)

    def best(situations):
        pose = situations[:, game.homes[HUMAN]].numpy() - the.FIRST_POSE[HUMAN]
        way = np.where(situations[:, THETA][:, 0] == 1, the.UP, the.DOWN)
        return np.select([pose >= 4, pose == way - the.UP], [the.STAY, the.INTERACT], way)

    for _ in range(10):
        situations = human.situation(torch.tensor(game.observe(HUMAN)).float())
        actions = habits.act(np.arange(2000), situations, best)
        game.step(np.stack([actions, np.full(2000, NO_ACTION)], 1))
    for order, fruit in enumerate(the.FRUITS):
        boards = np.flatnonzero(game.orders == order)
        first = np.bincount(game.human_moves[boards, 0], minlength=6) / len(boards)
        assert first[the.UP] == pytest.approx(first[the.DOWN], abs=0.08)
        assert first[the.STAY] > 0.1
        assert set(game.pose(HUMAN, boards)[0]) == {the.NOTHING, fruit}


@pytest.mark.parametrize("level", ["standin", "memory", "chain"])
def test_exploring_starts_are_sound_boards(level):
    game = game_of(level, 500)
    skip_ahead(game, np.arange(500), np.random.default_rng(0))
    assert ((game.grid >= the.FIRST_POSE[HUMAN]).sum(axis=1) == 2).all()
    assert (game.furniture[game.positions] == the.FLOOR).all()
    assert game.can_act()[:, ROBOT].all()
    assert len(np.unique(game.grid, axis=0)) > 100


def test_replay_keeps_the_newest_and_corrects_for_its_priorities():
    replay = Replay(4)
    replay.add([torch.arange(3)], torch.ones(3))
    replay.add([torch.arange(3, 6)], torch.tensor([1.0, 1.0, 7.0]))
    sample = replay.sample(np.random.default_rng(0), 20_000, torch.device("cpu"))
    (values,) = sample.columns
    assert set(values.tolist()) == {2, 3, 4, 5}
    assert (values == 5).float().mean() == pytest.approx(0.7, abs=0.02)
    assert (values * sample.rarity).mean() == pytest.approx(3.5, abs=0.05)


def test_figure_3_is_drawn_from_runs_of_both_methods(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("icl_robot.training.papers.figure3.BELIEF_EPISODES", 100)
    words = "reproduce", "figure3", "--out", tmp_path, "--steps", 100, "--json"
    result = json.loads(cli(*words).stdout)
    assert list(result["rewards"]) == ["Q-PICo", "Without the PIN"]
    assert [row["episodes"] for row in result["belief_phases"][0]] == [0, 32, 64, 96]
    assert (tmp_path / "figure3-standin.png").read_bytes().startswith(b"\x89PNG")
    robot = Policy.load(tmp_path / "juice_standin-0/policy.onnx").metadata
    assert robot.extras == {"belief": ("apple", "orange")}
    assert robot.game.options["level"]["map"].startswith(".a.o.")
    assert not Policy.load(tmp_path / "juice_standin_ablation-0/policy.onnx").metadata.extras
