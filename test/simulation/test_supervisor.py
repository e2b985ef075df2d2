import math

import pytest

from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.sensor.protocol import GoalResult
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.runtime.watchdog.watchdog import Watchdog
from icl_robot.settings.robots import WatchdogSettings
from icl_robot.settings.world import SupervisorSettings
from icl_robot.simulation.supervisor import Supervisor

BASE = {"radius_m": 0.11}
ARMED = (
    Watchdog(WatchdogSettings(base=BASE))
    .tick(0)
    ._replace(armed=True, located=True, arm_blocker=Reason.NONE)
)
REACHED = GoalResult(run=1, episode=0, outcome="reached")


def watching(count, episodes):
    robots = [{"name": f"r{n}", "base": BASE, "start": (1, n, 90)} for n in range(count)]
    world = {"goals_m": [(1, 5), (3, 0)]}
    supervisor = Supervisor(
        SupervisorSettings(robots=robots, world=world, episodes=episodes, physics=True)
    )
    for index, robot in enumerate(supervisor.robots):
        supervisor.on_agent(robot, 1)
        robot.on_truth(Pose(complex(1, index), math.pi / 2), 0)
        robot.on_report(ARMED, 0)
    return supervisor


def test_a_goal_is_sent_in_the_odometrys_frame_until_the_agent_has_it():
    supervisor = watching(1, episodes=1)
    (robot,) = supervisor.robots
    goal, frame = supervisor.goal_for(robot, 0)
    assert (goal.point, frame) == (pytest.approx(5), "odom")
    assert not supervisor.goal_for(robot, 1)
    assert supervisor.goal_for(robot, 4)
    robot.resend_s = math.inf
    supervisor.on_agent(robot, 2)
    assert supervisor.goal_for(robot, 5), "an agent that restarted has forgotten it"
    assert supervisor.on_result(robot, REACHED).true_remaining_m == 5
    assert supervisor.finished


@pytest.mark.parametrize(
    ("pose", "grid", "believed"),
    [("amcl", False, (1, 4, 90)), ("amcl", True, (2, 0, 0)), ("mocap", False, (2, 0, 0))],
)
def test_a_believed_pose_is_given_in_the_maps_frame(pose, grid, believed):
    robots = [{"name": "r0", "base": BASE | {"pose": pose}, "start": (1, 2, 90)}]
    (robot,) = Supervisor(SupervisorSettings(robots=robots, grid=grid, physics=True)).robots
    robot.on_truth(Pose(complex(*believed[:2]) + 0.05, 0), 0)
    robot.on_report(ARMED._replace(pose=Pose(2, 0)), 0)
    assert (robot.summary().believed_pose, robot.summary().worst_error_m) == (believed, 0.05)


def test_no_two_robots_share_a_goal_and_no_more_are_handed_out_than_asked_for():
    supervisor = watching(3, episodes=3)
    for _ in range(2):
        for robot in supervisor.robots:
            supervisor.goal_for(robot, 0)
        assert [robot.goal for robot in supervisor.robots] == [(1, 5), (3, 0), None]
        supervisor.on_result(supervisor.robots[0], REACHED)
    assert not supervisor.goal_for(supervisor.robots[0], 9)


@pytest.mark.parametrize(
    ("reason", "episodes", "ends_after_s"),
    [
        (Reason.RANGE_SPENT, 0, 4),
        (Reason.SCAN_INVALID, 1, 31),
        (Reason.SCAN_INVALID, 0, None),
        (Reason.EMERGENCY, 1, None),
    ],
)
def test_a_run_that_would_need_a_person_ends(reason, episodes, ends_after_s):
    supervisor = watching(1, episodes)
    stopped = ARMED._replace(armed=False, epoch=9, cause=reason, arm_blocker=reason)
    supervisor.robots[0].on_report(stopped, 0)
    assert next((now for now in range(99) if supervisor.needs_person(now)), None) == ends_after_s
    assert supervisor.summary().robots["r0"].stops == {reason.name: 1}
