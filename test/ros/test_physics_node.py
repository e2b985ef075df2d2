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


def test_it_stands_in_for_the_drivers_of_a_robot_that_any_node_drives(graph, tmp_path):
    from geometry_msgs.msg import PoseWithCovarianceStamped, TwistStamped
    from nav_msgs.msg import Odometry

    from icl_robot.ros import motion
    from icl_robot.ros.messages import LATCHED
    from icl_robot.runtime.watchdog.protocol import Report
    from icl_robot.runtime.watchdog.reasons import Reason

    base = {"stamped": True, "scan_pose": [0, 0, 180], "pose": "amcl", "scan_topic": "laser"}
    world = {"boxes": [{"at_m": [0.6, 0], "size_m": [0.2, 1]}], "starts": [[0, 0, 0]]}
    path, reports = scenario(tmp_path, base, robots=[{"name": "tb"}], world=world), []
    truth = graph.listen(Odometry, "/tb/physics/truth", motion.to_reading, motion.RECENT)
    fixes = graph.listen(PoseWithCovarianceStamped, "/tb/amcl_pose", qos=LATCHED)
    motion.ArraySubscription(
        graph.node, f"/tb/{motion.REPORT}", Report.unpack, lambda r, _: reports.append(r)
    )
    graph.command("sim", path, "--drivers-only", "--domain", graph.domain)
    graph.command("robot", path, "tb")
    graph.wait(lambda: truth and fixes and reports and not reports[-1].arm_blocker)
    assert (fixes[0].header.frame_id, fixes[0].pose.covariance[7]) == ("map", 0.25)
    assert not reports[-1].armed
    assert graph.exit_status(graph.command("arm")) == 0

    forward, publisher = (
        TwistStamped(),
        graph.node.create_publisher(TwistStamped, "/tb/cmd_vel_in", 1),
    )
    forward.twist.linear.x = 0.2
    graph.node.create_timer(0.05, lambda: publisher.publish(forward))
    graph.wait(lambda: reports[-1].hold is Reason.OBSTACLE and reports[-1].still)
    assert 0.2 < truth[-1].pose.point.real < 0.38
