"""Real nodes on robots in MuJoCo. The timeout is long, so that a busy machine causes no stop."""

import json

import pytest
from sensor_policies import seeker

pytestmark = pytest.mark.ros
BASE = {"radius_m": 0.11, "speed_m_s": 0.22, "turn_rad_s": 2, "timeout_s": 1, "outage_s": 20}


def scenario(folder, base, **content):
    (folder / "lab.yaml").write_text(json.dumps({"base": BASE | base} | content))
    return folder / "lab.yaml"


@pytest.mark.parametrize("words", [("--physics", "--lidar", "lds02"), ()], ids=["physics", "mock"])
def test_a_policy_is_handed_goals_in_turn_and_the_run_ends_with_how_each_went(
    graph, tmp_path, words
):
    world = {"size_m": [4, 4], "starts": [[1, 0, 90]], "goals_m": [[1, 0.4], [0.9, 0.8]]}
    path = scenario(tmp_path, {}, robots=[{"name": "tb"}], world=world)
    policy = seeker(tmp_path / "policy.onnx").path
    run = graph.command("sim", path, "--policy", policy, "--episodes", 2, "--json", *words)
    assert graph.exit_status(run) == 0, run.err()
    summary = json.loads(run.out())
    assert [(goal["goal_m"], goal["outcome"]) for goal in summary["goals"]] == [
        (goal, "reached") for goal in world["goals_m"]
    ]
    assert all(goal["true_remaining_m"] < 0.2 for goal in summary["goals"])
    assert summary["contacts"] == ([] if words else None)
    robot = summary["robots"]["tb"]
    assert robot["believed_pose"][:2] == pytest.approx(robot["true_pose"][:2], abs=0.1)


def test_a_game_whose_odometry_is_spent_ends_with_that_message(graph, tmp_path):
    robots = [{"policy": "coin_icl", "rate_hz": 0}]
    game = {"game": "coin", "room": {"cell_m": 1.2}, "robots": robots}
    run = graph.command("sim", scenario(tmp_path, {"odometry_range_m": 0.1}, **game), "--physics")
    assert graph.exit_status(run) == 1
    assert "would now need a person. Its odometry" in run.err()
    assert "Contacts: 0." in run.err()
