"""Goals, stale inputs and rewards, with a real watchdog and a mock base."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from sensor_policies import SEEKER, seeker
from sensor_robot import BURGER, ROOM, Robot, passing

from icl_robot.errors import UserError
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.protocol import EstimatorUpdate
from icl_robot.runtime.sensor.agent import SITE_KEY
from icl_robot.runtime.sensor.controller import SensorController
from icl_robot.runtime.sensor.protocol import Decision, GoalResult, fingerprint
from icl_robot.runtime.sensor.status import describe
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.runtime.watchdog.protocol import ZERO, OrderType, Velocity
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.sensing.readings import Readings
from icl_robot.settings.world import World
from icl_robot.simulation.obstacles import Obstacles


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return seeker(tmp_path_factory.mktemp("policy") / "seeker.onnx")


def test_it_drives_to_a_goal_that_overtook_the_news_of_its_arming_and_stops_there(policy):
    robot = Robot(policy).arm().go(0.5 + 0.5j)
    result = robot.finish()
    assert (result.outcome, result.goal, result.frame) == ("reached", (0.5, 0.5), "odom")
    assert result.remaining_m <= 0.15
    assert result.path_m == pytest.approx(0.58, abs=0.08)
    assert (
        result.decisions
        == len(robot.told(Decision))
        == pytest.approx(10 * result.duration_s, abs=2)
    )
    robot.stays_still()
    assert abs(robot.base.pose.point - (0.5 + 0.5j)) < 0.15
    (estimator_update,) = robot.told(EstimatorUpdate)
    assert estimator_update.reward == pytest.approx(
        (0.707 - 0.15) / 0.22 / result.duration_s, abs=0.02
    )
    assert estimator_update.estimate.mu == estimator_update.reward


def test_each_decision_names_the_readings_that_repeat_it(policy):
    robot, again = Robot(policy).arm().go(1j), SensorController(policy, base=BURGER)
    robot.finish()
    again.reset(0)
    for decision in (Decision.unpack(*each.pack()) for each in robot.told(Decision)):
        pose, scan = robot.poses[decision.stamps_s[0]].pose, robot.scans[decision.stamps_s[1]]
        where = [(each.point.real, each.point.imag, each[1]) for each in (pose, decision.goal)]
        step = again.step(Readings(scan, decision.mount, *where))
        assert (step.observation == decision.observation).all()
        assert step.velocity == decision.velocity


def test_a_goal_for_a_disarmed_robot_is_refused_and_arming_later_moves_nothing(policy):
    robot = Robot(policy).go(1)
    assert "not armed" in robot.finish().reason
    robot.arm().stays_still()
    assert robot.outcomes == ["refused"]


def test_a_stop_ends_the_goal_for_good_and_teaches_nothing(policy):
    robot = Robot(policy).arm().go(1.5).run(1)
    robot.watchdog.stop(Reason.EMERGENCY)
    assert "emergency stop" in robot.finish().reason
    robot.order(OrderType.RESET)
    robot.arm().stays_still()
    assert (robot.outcomes, robot.told(EstimatorUpdate)) == (["interrupted"], [])


def test_a_stop_and_an_arming_that_the_agent_missed_still_end_the_goal(policy):
    robot = Robot(policy).arm().go(1.5).run(1)
    robot.agent.on_report(robot.report._replace(epoch=robot.report.epoch + 2), robot.now)
    robot.run(0.1).stays_still()
    assert robot.outcomes == ["interrupted"]


def test_the_robot_stays_where_teleop_left_it(policy):
    robot = Robot(policy).arm().go(1.5).run(1)
    robot.each_step = lambda: robot.watchdog.on_twist(Velocity(0, 0.5), *robot.now, teleop=True)
    assert robot.finish().reason == "Teleop took over."
    assert "Teleop has the robot" in robot.go(1j).finish().reason
    robot.each_step = lambda: None
    robot.run(1).stays_still(5)


def test_a_new_goal_replaces_the_last_but_a_repeat_does_not(policy):
    robot = Robot(policy).arm().go(1.5).run(1).go(1.5).run(1).go(0.5j).run(0.1)
    assert robot.finish().goal == (0, 0.5)
    assert robot.outcomes == ["replaced", "reached"]
    assert robot.run(1).go(robot.base.pose.point).finish().decisions == 0
    assert len(robot.told(EstimatorUpdate)) == 1


@pytest.mark.parametrize(
    ("lost", "topic", "limit_s"), [("scan", "scan", 0.55), ("pose", "odom", 0.25)]
)
def test_a_stale_input_is_named_and_commands_nothing_until_it_is_back(policy, lost, topic, limit_s):
    robot = Robot(policy).arm().go(1.5).run(1)
    robot.lost = {lost}
    decided = len(robot.run(limit_s + 0.03).told(Decision))
    robot.stays_still(1)
    assert len(robot.told(Decision)) == decided
    assert f"It commands nothing. {topic} is stale" in describe(robot.agent, robot.now[0])[0]
    robot.lost = set()
    assert robot.finish().outcome == "reached"
    assert max(max(each.ages_s) for each in robot.told(Decision)) <= 0.55


@pytest.mark.parametrize(("lost", "reason"), [("scan", "scan is stale"), ("report", "watchdog")])
def test_a_long_outage_ends_the_goal(policy, lost, reason):
    robot = Robot(policy).arm().go(1.5).run(1)
    robot.lost = {lost}
    assert reason in robot.finish().reason
    robot.lost = set()
    robot.stays_still()


def test_a_goal_outlasts_an_obstacle_but_not_for_ever(policy):
    robot = Robot(policy, progress_timeout_s=8).arm()
    blocked = Obstacles(World(**ROOM, boxes=[{"at_m": (0.6, 0), "size_m": (0.2, 1)}]))
    clear, robot.base.obstacles = robot.base.obstacles, blocked
    assert robot.go(1.2).run(7).report.hold is Reason.OBSTACLE
    robot.base.obstacles = clear
    assert robot.finish().outcome == "reached"
    robot.base.obstacles = blocked
    assert "An obstacle is in its way" in robot.go(0).finish().reason
    assert (robot.outcomes[-1], robot.told(EstimatorUpdate)[-1].reward) == ("no_progress", 0)


def test_a_nan_output_moves_nothing(tmp_path):
    root = passing(tmp_path, {"source": "goal_bearing"}, "s = Sqrt(obs) out = Tanh(s)")
    robot = Robot(root).arm().go(1 - 1j)
    robot.stays_still()
    assert (robot.outcomes, robot.watchdog.armed) == (["failed"], True)
    assert "NaN" in robot.told(GoalResult)[0].reason


@pytest.mark.parametrize(
    ("goal", "reason"),
    [
        (
            (1, "map"),
            "the frame 'map', which nothing connects to the robot's pose. Send it in 'odom'",
        ),
        ((1, ""), "no header.frame_id"),
        ((complex(math.nan, 0), "odom"), "no finite position"),
        ((math.inf, "odom"), "no finite position"),
    ],
)
def test_a_goal_that_cannot_be_placed_is_refused_and_stops_the_last(policy, goal, reason):
    robot = Robot(policy).arm().go(1.5).run(1).go(*goal)
    robot.stays_still(4)
    assert robot.outcomes == ["replaced", "refused"]
    assert reason in robot.told(GoalResult)[-1].reason


def test_a_goal_in_the_map_follows_amcls_corrections(policy):
    robot = Robot(policy, BURGER.model_copy(update={"pose": "amcl"})).arm()
    assert "give AMCL an initial pose" in robot.go(5 + 6j, "map").finish().reason

    def fix(odometry_in_map):
        late = robot.poses[sorted(robot.poses)[-15]]
        robot.agent.frames.on_fix(Reading(odometry_in_map.then(late.pose), late.stamp_s, "/map"))

    fix(Pose(5 + 5j, math.pi / 2))
    robot.go(5 + 6j, "map").run(2)
    fix(Pose(5.3 + 5j, math.pi / 2))
    assert robot.finish().outcome == "reached"
    assert robot.told(Decision)[0].goal.point == pytest.approx(1)
    assert robot.told(Decision)[-1].goal.point == pytest.approx(1 + 0.3j)


def test_a_goal_in_the_bases_own_frame_is_placed_once(policy):
    tf = SimpleNamespace(lookup=lambda *_: (robot.base.pose, 0), is_below=lambda *_: True)
    robot = Robot(policy, tf=tf).arm()
    assert robot.go(0.5, "base_link").finish().outcome == "reached"


def test_a_sites_rewards_count_from_a_goals_start_until_just_after_its_end(policy):
    robot = Robot(policy).arm()
    robot.agent.site_pays = True
    robot.go(0.4).run(0.5).agent.on_reward(2.0)
    robot.finish()
    robot.go(-1).run(0.5).agent.on_reward(5.0)
    with pytest.raises(UserError, match="The reward is nan"):
        robot.agent.on_reward(math.nan)
    (estimator_update,) = robot.run(1).told(EstimatorUpdate)
    assert (estimator_update.episode, estimator_update.reward, estimator_update.estimate.key) == (
        0,
        7.0,
        SITE_KEY,
    )


def test_a_policy_with_no_goal_runs_once_for_each_arming_on_a_topic_with_no_stamps(tmp_path):
    term = {"source": "topic", "topic": "throttle", "field": "data"}
    robot = Robot(passing(tmp_path, term))
    throttle, message = robot.agent.inputs.topics["throttle"], SimpleNamespace(data=0.125)
    robot.each_step = feed = lambda: throttle.on_message(message, robot.now.steady_s)
    robot.stays_still(1)
    assert robot.arm().run(1).watchdog.velocity == Velocity(0.125)
    assert robot.told(Decision)[-1].stamps_s[-1] == fingerprint([0.125])
    assert "reads no goal" in robot.go(1).finish().reason
    robot.each_step = lambda: None
    assert "throttle is stale" in robot.finish().reason
    robot.each_step = feed
    robot.stays_still()
    assert "`reset` and `arm`" in describe(robot.agent, robot.now.steady_s)[0]
    robot.watchdog.stop(Reason.EXITED)
    assert robot.arm().run(1).watchdog.velocity == Velocity(0.125)


def test_a_measured_velocity_names_both_of_its_odometry_messages(tmp_path):
    term = {"source": "velocity", "axes": "linear.x", "scale": 0, "offset": 0.2}
    robot = Robot(passing(tmp_path, term)).arm().run(2)
    names = [name for name, _ in robot.agent.inputs.listed()]
    last = robot.told(Decision)[-1]
    stamps_s = dict(zip(names, last.stamps_s, strict=True))
    newer, older = (robot.poses[stamps_s[name]] for name in ("velocity", "velocity_since"))
    moved_m = (newer.pose.point - older.pose.point).real
    assert last.observation[0] == pytest.approx(moved_m / (newer.stamp_s - older.stamp_s), abs=0.01)


def test_a_covered_lidar_commands_nothing(policy):
    robot = Robot(policy).arm().go(1.5).run(1)
    scan = robot.scans[max(robot.scans)]
    covered = scan._replace(ranges=np.zeros(360), stamp_s=scan.stamp_s + 0.01)
    robot.agent.on_scan(covered, robot.mount, robot.now)
    assert robot.agent.decide(robot.now) is None
    assert (robot.agent.velocity, "no valid beam" in robot.agent.waiting) == (ZERO, True)
    assert robot.finish().outcome == "reached"


def test_a_policy_that_drives_sideways_is_refused_on_a_base_that_cannot(tmp_path):
    sideways = {"out": [{"target": "linear.x"}, {"target": "linear.y"}]}
    with pytest.raises(UserError, match="cannot move sideways"):
        Robot(seeker(tmp_path / "policy.onnx", outputs=sideways))


def test_its_state_names_each_term_of_the_observation(policy):
    robot = Robot(policy).arm().go(1j).run(0.5)
    summary, groups = describe(robot.agent, robot.now.steady_s)
    assert summary == "It follows its policy."
    assert list(groups["observation"]) == [term["source"] for term in SEEKER["inputs"]["obs"]]
    assert groups["goal"]["remaining_m"] == pytest.approx(1, abs=0.05)
