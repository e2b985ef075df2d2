"""A policy over bags that we did not record. Their stamps are 21 days behind."""

import csv
import math

import numpy as np
import pytest
from recorded_trips import drivers_only, goal_at, link, new, turned, twist

from icl_robot.recording.bag.decoding import Decoder
from icl_robot.recording.sensor.frames import RecordedTf
from icl_robot.runtime.sensor.protocol import GoalResult

GOAL = "--goal", "0.5,0.2"


@pytest.fixture
def trial(policies, trip_bag, replay, tmp_path):
    """The first robot's figures, with the velocities from the table."""

    def run(said, *words, kind="plain"):
        table = tmp_path / "table.csv"
        words = "--policy", policies[kind].path, "--table", table, "--force", *words
        found = replay(trip_bag(said), *words)
        rows = list(csv.DictReader(table.read_text().splitlines()))
        assert (found["status"], len(rows)) == (0, found["decisions"])
        velocities = [(float(row["linear.x"]), float(row["angular.z"])) for row in rows]
        return found["tried"][0] | {"velocities": np.array(velocities)}

    return run


@pytest.fixture
def foreign(trips):
    return drivers_only(trips["plain"])


def test_it_commands_what_the_live_policy_did(trips, foreign, trial):
    live = [(t, x.velocity[:2]) for t, topic, x in trips["plain"] if topic == "/tb/decision"][:20]
    sent = [(t, "/tb/cmd_vel", twist(*velocity)) for t, velocity in live]
    # The first message sets the phase of the trial's decisions: just after the live ones.
    said = [(-0.099, "/tb/cmd_vel", twist()), *sent, (0.3, "/tb/goal_pose", goal_at(0.5 + 0.2j))]
    found = trial([*said, *foreign])
    assert found["velocities"][:20] == pytest.approx(np.array([v for _, v in live]), abs=1e-3)
    assert found["robot"] == "tb"
    assert "lidar at (-0.032, 0.000), turned by 180" in found["notes"][0]


def test_with_no_goal_it_heads_for_where_the_robot_ended_up(foreign, trial):
    found = trial(foreign, kind="history")
    assert "where the robot ended up" in found["notes"][0]
    assert found["decisions"] > 10
    assert found["skipped"]["at the goal"]


def test_it_stops_deciding_where_the_robots_goal_ended(foreign, trial):
    said = [*foreign, (0, "/tb/goal_pose", goal_at(5 + 0j))]
    result = GoalResult(run=1, episode=0, outcome="interrupted", goal=(5, 0))
    assert trial([*said, (1, "/tb/goal_result", result)])["decisions"] <= 11
    assert trial(said)["decisions"] > 30


def test_a_goal_in_the_map_goes_through_tf(foreign, trial):
    in_odom = trial([*foreign, (0, "/tb/goal_pose", goal_at(0.5 + 0.2j))])
    tf = 0, "/tf", link("map", "odom", 3, 1, turned(math.pi / 2))
    in_map = trial([*foreign, tf, (0, "/tb/goal_pose", goal_at(2.8 + 1.5j, "map"))])
    assert in_map["velocities"] == pytest.approx(in_odom["velocities"], abs=1e-5)


def test_a_gap_is_skipped_and_named_however_long(foreign, trial):
    gapped = [each for each in foreign if not (each[1] == "/tb/scan" and 1 < each[0] < 2.3)]
    found = trial([*gapped, (3e7, "/tb/scan", foreign[1][2])], "--goal", "5,5")
    assert found["skipped"]["for a gap in /tb/scan"] == pytest.approx(8, abs=1)
    assert found["decisions"] == pytest.approx(35, abs=2)


def test_topics_and_the_mount_can_be_given(foreign, trial):
    renamed = [(t, topic.replace("/tb/scan", "/front"), x) for t, topic, x in foreign[:-1]]
    given = trial(renamed, *GOAL, "--remap", "scan:=/front", "--scan-pose", "-0.032,0,180")
    assert given["velocities"] == pytest.approx(trial(foreign, *GOAL)["velocities"])


@pytest.mark.parametrize(
    ("edit", "words", "message"),
    [
        (
            lambda said: said[:-1],
            GOAL,
            "scan's frame 'laser'. The bag has no TF. Give it as --scan",
        ),
        (lambda said: [x for x in said if x[1] != "/tb/scan"], ("--robot", "tb"), "--remap scan"),
        (lambda said: [*said, (0, "/tb/goal_pose", goal_at(1, "world"))], (), "'odom' to 'world'"),
        (list, ("--robot", "tc"), "/tb/odom (nav_msgs/msg/Odometry)"),
        (list, ("--remap", "scann:=a"), "Did you mean 'scan'"),
        (list, ("--remap", "scan:=odom"), "no sensor_msgs/msg/LaserScan on /tb/odom"),
        (list, ("--goal", "1"), "should be 2 numbers"),
        (list, ("--goal", "1,nan"), "should be 2 numbers"),
    ],
)
def test_what_the_bag_cannot_say_is_asked_for(
    policies, foreign, trip_bag, cli, edit, words, message
):
    result = cli("replay", trip_bag(edit(foreign)), "--policy", policies["plain"].path, *words)
    assert result.exit_code == 2
    assert message in result.stderr


def test_with_no_policy_or_a_games_it_says_what_to_give(foreign, trip_bag, cli):
    bag = trip_bag(foreign)
    assert "give --policy FILE" in cli("replay", bag).stderr
    assert "reads no sensors" in cli("replay", bag, "--policy", "coin_icl").stderr


def test_tf_finds_a_lidar_that_hangs_upside_down_on_another_branch():
    tf = RecordedTf()
    tf.add(link("footprint", "base_link", 0.1, 0, turned(math.pi / 2)))
    tf.add(link("footprint", "mast", 0.1, 0.3, turned(0)))
    tf.add(link("/mast", "laser", 0, 0, new("Quaternion", 1, 0, 0, 0)))
    (point, yaw_rad), tilt_deg = tf.lookup("base_link", "laser")
    assert (point, yaw_rad, tilt_deg) == pytest.approx((0.3, -math.pi / 2, 180))
    assert tf.lookup("base_link", "camera") is None


@pytest.mark.parametrize(
    ("kind", "text"),
    [("a/msg/B", ""), ("a/msg/B", "c/D e"), ("a/msg/B:\n", "bool c"), ("a/msg/B", "?")],
)
def test_a_definition_that_is_broken_makes_its_messages_unreadable(kind, text):
    with pytest.raises(ValueError, match="no usable definition"):
        Decoder({kind: text}).decode(bytes(8), kind)
