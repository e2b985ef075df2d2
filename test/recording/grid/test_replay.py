import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from made_policies import believing_policy
from recorded_run import Run, Said, altered, where, without

from icl_robot.games.actions import Discrete
from icl_robot.policy.file import TOLERANCE, Policy
from icl_robot.recording.bag.topics import ARRAY


@pytest.fixture(scope="module")
def warehouse():
    return [Policy.load("warehouse")] * 4, {"name": "warehouse", "robots": 4}


@pytest.fixture(scope="module")
def docking(warehouse):
    return Run(*warehouse, closures={8: (1,), 16: (2,)}).play(30).said


def counted(found, subject):
    return {verdict: count for verdict, count in found["checked"][subject].items() if count}


def place(finding):
    return finding["episode"], finding["robot"], finding["step"]


def test_every_move_belief_and_estimate_is_confirmed(coin, bag_of, replay, cli):
    found = replay(bag := bag_of(coin))
    assert (found["status"], found["verdict"], found["losses"]) == (0, "confirmed", [])
    assert counted(found, "moves") == {"confirmed": 240}
    assert counted(found, "outputs") == {"confirmed": 120}
    assert counted(found, "estimates") == {"confirmed": 24}
    score = coin[where(coin, "results")[-1]].content.score
    assert {key: found[key] for key in dict(score)} == pytest.approx(dict(score))
    assert "Every decision is confirmed." in cli("replay", bag).stdout


def test_recurrent_state_carries_across_batches(coin, bag_of, replay, monkeypatch):
    monkeypatch.setattr("icl_robot.recording.replay.moves.WAITING", 7)
    assert counted(replay(bag_of(coin)), "moves") == {"confirmed": 240}


def test_replay_imports_neither_ros_nor_torch(coin, bag_of):
    code = "import sys; sys.modules.update(rclpy=None, torch=None); import icl_robot.__main__"
    words = [sys.executable, "-c", f"{code}; from icl_robot.cli.main import main; main()"]
    done = subprocess.run([*words, "replay", bag_of(coin)], capture_output=True, text=True)
    assert "Every decision is confirmed." in done.stdout, done.stderr


@pytest.mark.parametrize("robot", ["robot_0", "robot_1"])
def test_the_first_changed_action_is_named(coin, bag_of, replay, cli, robot):
    for episode, step in ((9, 0), (4, 7)):
        index = where(coin, f"{robot}/action", episode=episode, step=step)[0]
        coin = altered(coin, index, action=(coin[index].content.action + 2) % 5)
    found = replay(bag := bag_of(coin))
    assert (found["status"], counted(found, "moves")) == (1, {"confirmed": 238, "different": 2})
    assert place(found["first_different"][0]) == (4, f"sim/{robot}", 7)
    assert f"first difference: Episode 4, sim/{robot}, step 7" in cli("replay", bag).stdout


@pytest.mark.parametrize("change", [{"action": 99}, {"goal": 7}, {"step": 2**40}])
def test_an_impossible_action_is_a_difference(coin, bag_of, replay, change):
    index = where(coin, "robot_0/action", episode=2, step=3)[0]
    assert replay(bag_of(altered(coin, index, **change)))["first_different"][0]["episode"] == 2


@pytest.mark.parametrize("values", [np.zeros(3), np.full(100, np.nan)])
def test_an_observation_that_no_agent_would_answer_is_a_difference(coin, bag_of, replay, values):
    number = coin[where(coin, "robot_0/action", episode=2, step=3)[0]].content.number
    (index,) = where(coin, "observation", number=number)
    found = replay(bag_of(altered(coin, index, values=values)))
    assert "refuses its observation" in found["first_different"][0]["text"]


def test_a_changed_reward_and_a_changed_belief_are_found(coin, bag_of, replay):
    coin = altered(coin, where(coin, "robot_0/observation", episode=5)[-1], reward=-99.0)
    coin = altered(coin, where(coin, "belief", episode=7)[2], values=np.array([2.0, -1.0]))
    found = replay(bag_of(coin))
    assert [place(each) for each in found["first_different"]] == [
        (5, "sim/robot_0", None),
        (7, "sim/robot_1", 2),
    ]


@pytest.mark.parametrize(
    ("scores", "choose", "chance", "taken", "picked", "allowed"),
    [
        ([1.0, 0.9995, 0], "argmax", 0, 1, 0, True),
        ([1.0, 0.99, 0], "argmax", 0, 1, 0, False),
        ([1.0, 0.9995, 0], "argmax", 0, 2, 0, False),
        ([0, 0], "sample", 0.4999, 1, 0, True),
        ([0, 0], "sample", 0.5001, 0, 1, True),
        ([0, 0], "sample", 0.49, 1, 0, False),
        ([0, 0, 0], "sample", 0.3333, 2, 0, False),
    ],
)
def test_only_a_near_tie_passes_for_rounding(scores, choose, chance, taken, picked, allowed):
    space, scores = Discrete("abc"[: len(scores)]), np.float32(scores)
    assert space.pick(scores[None], choose, chance) == picked
    assert space.could_pick(scores, TOLERANCE * (1 + abs(scores)), choose, chance, taken) == allowed


def test_a_lost_observation_leaves_one_move_or_the_rest_of_a_recurrent_episode_open(
    coin, bag_of, replay
):
    for robot, unverifiable in (("robot_0", 1), ("robot_1", 4)):
        lost = where(coin, f"{robot}/observation", episode=3, step=6)
        found = replay(bag_of(without(coin, lost)))
        assert (found["status"], found["first_different"]) == (3, [])
        assert found["checked"]["moves"]["unverifiable"] == unverifiable
        assert place(found["first_unverifiable"][0]) == (3, f"sim/{robot}", 6)


def test_a_lost_last_action_is_noticed(coin, bag_of, replay):
    found = replay(bag_of(without(coin, where(coin, "robot_0/action", episode=3, step=9))))
    assert counted(found, "moves") == {"confirmed": 239, "unverifiable": 1}


def test_goals_are_chosen_again_from_the_estimator(docking, bag_of, replay):
    found = replay(bag_of(docking))
    assert (found["status"], counted(found, "goals")) == (0, {"confirmed": 120})
    for index in where(docking, "robot_2/action", episode=20):
        docking = altered(docking, index, goal=(docking[index].content.goal + 1) % 5)
    assert "the estimator chooses" in replay(bag_of(docking))["first_different"][0]["text"]


def test_a_gap_is_never_called_a_difference(docking, bag_of, replay):
    rng, latched = np.random.default_rng(0), where(docking, "policy") + where(docking, "info")
    for start in rng.integers(len(docking) - 400, size=5):
        lost = set(range(start, start + rng.integers(30, 400))) - set(latched)
        found = replay(bag_of(without(docking, lost)))
        assert (found["status"], found["first_different"]) == (3, [])
    found = replay(bag_of(without(docking, set(range(3, len(docking), 17)) - set(latched))))
    assert (found["status"], found["first_different"]) == (3, [])


def test_a_second_experiment_with_the_same_agents_is_confirmed(warehouse, bag_of, replay):
    run = Run(*warehouse, closures={9: (0, 1, 2, 3)}).play(10)
    earlier = range(4, len(run.said))
    run.start_floor()
    found = replay(bag_of(without(run.play(5).said, earlier)))
    assert (found["status"], counted(found, "goals")) == (0, {"confirmed": 20})


def test_a_bag_begun_late_takes_up_the_published_estimates(docking, bag_of, replay):
    earlier = range(5, where(docking, "results", episode=14)[0])
    found = replay(bag_of(without(docking, earlier)))
    assert (found["status"], found["first_different"]) == (3, [])
    assert found["checked"]["goals"]["confirmed"] >= 4 * 14


def test_repeats_and_late_results_are_followed_in_the_robots_order(warehouse, bag_of, replay):
    said = Run(*warehouse, loss=0.25, closures={5: (0, 1)}).play(25).said
    estimator_updates = [said[index].content.episode for index in where(said, "robot_0/estimator")]
    first_moves = [
        where(said, "robot_0/action", episode=number + 1)[:1] for number in estimator_updates
    ]
    learned = where(said, "robot_0/estimator")
    assert any(move and move[0] < at for move, at in zip(first_moves, learned, strict=True))
    assert replay(bag_of(said))["verdict"] == "confirmed"


@pytest.mark.parametrize("game", ["coin", "warehouse"])
def test_agents_and_floors_may_restart_in_a_bag(game, warehouse, recurrent, bag_of, replay):
    run = Run(*warehouse) if game == "warehouse" else Run([recurrent] * 2)
    run.play(4, moves=5).start_agent(1)
    run.play(8, moves=5).reset_estimator(0)
    run.play(10, moves=3).start_floor()
    found = replay(bag_of(run.play(6).said))
    assert (found["first_different"], found["first_unverifiable"]) == ([], [])
    assert found["losses"] == ["Episodes with no result: 1. The first is episode 10."]


def test_two_floors_in_one_bag_leave_no_gap_in_each_other(bag_of, replay):
    policies = [Policy.load("coin_icl")] * 2
    ours, theirs = (Run(policies).play(4).said for _ in range(2))
    ours = altered(ours, where(ours, "robot_0/observation", episode=3)[-1], reward=-99.0)
    theirs = [Said(topic.replace("/sim", "/lab"), content) for topic, content in theirs]
    found = replay(bag_of([item for pair in zip(ours, theirs, strict=True) for item in pair]))
    assert counted(found, "estimates") == {"confirmed": 15, "different": 1}


def test_a_long_output_is_abridged_in_a_finding(coin, bag_of, replay):
    found = replay(bag_of(altered(coin, where(coin, "belief")[0], values=np.ones(10_000))))
    assert "1.0] and 9,980 more, and the policy" in found["first_different"][0]["text"]


def test_the_order_between_topics_does_not_matter(docking, bag_of, replay):
    delays = {topic: 40 * (index % 7) for index, topic in enumerate(sorted(dict(docking)))}
    order = sorted(range(len(docking)), key=lambda index: index + delays[docking[index].topic])
    found = replay(bag_of([docking[index] for index in order]))
    assert (found["verdict"], counted(found, "goals")) == ("confirmed", {"confirmed": 120})


def test_garbled_messages_are_counted_and_passed_over(coin, bag_of, replay):
    junk = [Said("/sim/robot_0/action", (ARRAY, data)) for data in (b"", b"\0\1\0\0" + b"\xff" * 9)]
    found = replay(bag_of([*coin[:50], *junk, *coin[50:]]))
    assert found["verdict"] == "confirmed"
    assert found["losses"][0].startswith("Unreadable messages: 2. The first was on /sim/robot_0")


def test_a_person_is_left_out_but_an_agent_with_no_identity_is_a_gap(coin, bag_of, replay):
    nameless = without(coin, where(coin, "robot_0/policy"))
    assert counted(replay(bag_of(nameless)), "moves") == {"confirmed": 120, "unverifiable": 120}
    found = replay(bag_of(without(nameless, where(nameless, "robot_0/estimator"))))
    assert (found["verdict"], found["people"]) == ("confirmed", ["sim/robot_0"])


def test_another_policy_shows_where_it_would_differ(recurrent, bag_of, replay, cli, tmp_path):
    bag = bag_of(Run([recurrent] * 2).play(3).said)
    other = believing_policy(tmp_path / "other.onnx", seed=1)
    found = replay(bag, "--policy", other.path)
    assert (found["status"], found["compared"], list(found["checked"])) == (0, True, ["moves"])
    assert 0 < found["checked"]["moves"]["different"] < 60
    assert "other.onnx would choose" in cli("replay", bag, "--policy", other.path).stdout
    unfit = cli("replay", bag, "--policy", "warehouse")
    assert (unfit.exit_code, "was not used" in unfit.stderr) == (2, True)


def test_a_policy_is_loaded_only_if_its_hash_matches(bag_of, replay, cli, tmp_path, monkeypatch):
    path = tmp_path / "lab" / "mine.onnx"
    bag = bag_of(Run([believing_policy(path)] * 2).play(1).said)
    moved = shutil.copy(path, tmp_path / "moved.onnx")
    believing_policy(path, seed=1)
    with monkeypatch.context() as patch:
        patch.setattr("icl_robot.policy.file.open_session", lambda *_: pytest.fail("loaded"))
        refused = cli("replay", bag)
        assert (refused.exit_code, "Give that file with --policy" in refused.stderr) == (2, True)
        path.unlink()
        os.mkfifo(path)
        assert cli("replay", bag).exit_code == 2
    assert replay(bag, "--policy", moved)["verdict"] == "confirmed"
    shutil.copy(moved, bag / "mine.onnx")
    assert replay(bag)["verdict"] == "confirmed"


def test_a_shadows_moves_are_confirmed_and_reported(recurrent, bag_of, replay, cli):
    said = Run([Policy.load("coin_icl")] * 2).play(1).start_shadow(1, recurrent).play(3).said
    found = replay(bag := bag_of(said))
    assert (found["status"], found["checked"]["shadow moves"]["confirmed"]) == (0, 20)
    assert "The shadow recurrent.onnx of sim/robot_1: It disagreed in" in cli("report", bag).stdout
    at = where(said, "shadow_action")[3]
    found = replay(bag_of(altered(said, at, action=(said[at].content.action + 1) % 5)))
    assert found["first_different"][0]["robot"] == "the shadow of sim/robot_1"
