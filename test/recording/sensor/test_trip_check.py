"""Replay of bags that our own recorder could have written."""

import shutil

import pytest
from recorded_trips import changed, nearer, play
from sensor_policies import SEEKER, seeker, wrapped

from icl_robot.runtime.watchdog.protocol import Velocity


def counts(found, subject):
    return {verdict: n for verdict, n in found["checked"][subject].items() if n}


@pytest.mark.parametrize("kind", ["plain", "history", "sampling", "recurrent"])
def test_every_observation_is_rebuilt_and_every_decision_confirmed(trips, trip_bag, replay, kind):
    found = replay(trip_bag(trips[kind]))
    assert (found["status"], found["goals"]) == (0, {"reached": 1, "no_progress": 1})
    assert counts(found, "observations") == counts(found, "moves") == {"confirmed": 40}
    assert counts(found, "estimates") == {"confirmed": 2}


def test_it_follows_a_shadow_a_swap_in_mid_goal_and_a_rollback(trips, trip_bag, replay):
    found = replay(trip_bag(trips["swapped"]))
    assert found["status"] == 0
    assert counts(found, "observations") == counts(found, "moves") == {"confirmed": 40}
    assert (
        counts(found, "shadow observations") == counts(found, "shadow moves") == {"confirmed": 12}
    )
    assert [each["shadow"] for each in found["policies"]] == [False, False, True]
    wrong = changed(trips["swapped"], "shadow_decision", 4, lambda x: x._replace(output=-x.output))
    assert replay(trip_bag(wrong))["first_different"][0]["robot"] == "the shadow of tb"


def test_a_copy_of_a_file_in_the_bag_counts_once(trips, trip_bag, replay):
    bag = trip_bag(trips["swapped"])
    shutil.copy(next(bag.glob("*.mcap")), bag / "copy.mcap")
    found = replay(bag)
    assert (counts(found, "moves"), sum(found["goals"].values())) == ({"confirmed": 40}, 2)


def test_sensors_may_reach_the_recorder_late_and_two_robots_share_a_bag(
    policies, trips, trip_bag, replay
):
    late = [
        (t + 3 * topic.endswith(("scan", "info")), topic, x) for t, topic, x in trips["history"]
    ]
    bag = trip_bag([*late, *play(policies["other"], name="site/second")], "SQLITE3")
    assert counts(replay(bag), "observations") == {"confirmed": 80}
    assert counts(replay(bag, "--robot", "/site/second"), "moves") == {"confirmed": 40}


@pytest.mark.parametrize(
    ("topic", "change", "subject", "text"),
    [
        ("scan", nearer, "observations", "at scan[4], and its sensors give"),
        ("decision", lambda x: x._replace(velocity=Velocity(0.01)), "moves", "has linear.x=0.01"),
        ("decision", lambda x: x._replace(output=x.output + 1), "moves", "has the output"),
        ("decision", lambda x: x._replace(output=x.output[:1]), "moves", "has the output"),
        ("decision", lambda x: x._replace(observation=x.observation[1:]), "moves", "size"),
        ("estimator", lambda x: x._replace(reward=0.1), "estimates", "the estimator gives"),
    ],
)
def test_what_does_not_follow_from_the_sensors_is_named(
    trips, trip_bag, replay, topic, change, subject, text
):
    found = replay(trip_bag(changed(trips["history"], topic, 3 if topic == "scan" else 1, change)))
    assert found["status"] == 1
    assert counts(found, subject)["different"] <= 2
    assert text in found["first_different"][0]["text"]


@pytest.mark.parametrize(
    ("kind", "topic", "index", "moves", "observations"),
    [
        ("history", "scan", 3, 0, 2),
        ("history", "decision", 5, 1, 0),
        ("history", "decision", 0, 1, 0),
        ("history", "decision", 39, 1, 0),
        ("sampling", "decision", 5, 1, 0),
        ("recurrent", "decision", 5, 15, 0),
        ("swapped", "/decision", 12, 1, 0),
        ("swapped", "/decision", 15, 1, 0),
        ("plain", "agent/info", 0, 40, 0),
    ],
)
def test_a_lost_message_leaves_only_what_depends_on_it_open(
    trips, trip_bag, replay, kind, topic, index, moves, observations
):
    found = replay(trip_bag(changed(trips[kind], topic, index, None)))
    assert (found["status"], found["first_different"]) == (3, [])
    for subject, expected in (("moves", moves), ("observations", observations)):
        assert found["checked"].get(subject, {}).get("unverifiable", 0) == expected


def test_the_policy_in_the_bag_outlives_the_file_that_ran(tmp_path, trip_bag, replay, cli):
    policy = seeker(tmp_path / "policy.onnx")
    bag, kept = trip_bag(play(policy)), shutil.copy(policy.path, tmp_path / "kept")
    seeker(policy.path, gain=3)
    assert "Give that file with --policy" in cli("replay", bag).stderr
    (bag / "policies").mkdir()
    shutil.move(kept, bag / "policies" / f"{policy.sha256}.onnx")
    assert replay(bag)["verdict"] == "confirmed"
    assert f"tb ran policy.onnx ({policy.sha256[:12]})" in cli("replay", bag).stdout


def test_a_candidate_decides_on_the_robots_own_messages(
    policies, trips, trip_bag, replay, tmp_path
):
    bag = trip_bag(trips["plain"])
    same = replay(bag, "--policy", seeker(tmp_path / "same.onnx", method="Again").path)
    assert (same["compared"], counts(same, "moves")) == (True, {"confirmed": 40})
    other = replay(bag, "--policy", policies["other"].path)
    assert other["status"] == 0
    assert "other.onnx would command" in other["first_different"][0]["text"]
    assert other["tried"][0]["commands"]["angular.z"]["rms_difference"] > 0.1


def test_a_candidates_nan_outputs_are_counted(trips, trip_bag, replay, tmp_path):
    signature = "(float[n, 2] obs) => (float[n, 2] out)"
    described = SEEKER | {"inputs": {"obs": [{"source": "goal_offset"}]}}
    policy = wrapped(tmp_path / "nan.onnx", described, signature, "out = Log(obs)")
    (tried,) = replay(trip_bag(trips["plain"]), "--policy", policy.path)["tried"]
    assert tried["skipped"]["for a NaN or infinite output"] == 40 - tried["decisions"] > 10


def test_a_candidate_of_another_rate_keeps_its_own_time(trips, trip_bag, replay, tmp_path):
    quick = seeker(tmp_path / "quick.onnx", rate_hz=2 * SEEKER["rate_hz"], goal_tolerance_m=0.01)
    found = replay(trip_bag(trips["plain"]), "--policy", quick.path)
    # Each of the two goals lasts for 19 of the robot's periods, and nothing is decided between.
    assert found["decisions"] == pytest.approx(2 * 2 * 19 + 1, abs=1)


def test_only_a_game_can_be_shown(trips, trip_bag, cli):
    assert "icl-robot report" in cli("replay", trip_bag(trips["plain"]), "--play").stderr
