"""A watchdog with no floor guards a mock base from whatever a node of the user's asks for."""

import cmath
import math
import random

import numpy as np
import pytest

from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.watchdog.checks.lidar import free_distance
from icl_robot.runtime.watchdog.protocol import ZERO, Order, OrderType, Velocity
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.runtime.watchdog.watchdog import Watchdog
from icl_robot.sensing.scan import Scan
from icl_robot.settings.robots import Base, WatchdogSettings
from icl_robot.settings.world import World
from icl_robot.simulation.mock_base import MockBase
from icl_robot.simulation.obstacles import Obstacles

BURGER = {"radius_m": 0.11, "speed_m_s": 0.22, "turn_rad_s": 2.0, "scan_pose": (-0.032, 0, 0)}
DIALECTS = ["lds01", "lds02", "rplidar", "ld06", "gazebo"]
AHEAD, BACK, SPIN = Velocity(0.22, 0), Velocity(-0.22, 0), Velocity(0, 2)


class Robot:
    """`edit_pose` and `edit_scan` change a reading on its way, or drop it by returning None."""

    def __init__(self, fleet=False, base=None, **world):
        self.settings = Base(**BURGER | (base or {}))
        self.base = MockBase(self.settings, world=World(**{"size_m": (6, 6)} | world))
        self.dog = Watchdog(WatchdogSettings(base=self.settings, source="cmd_vel_in", fleet=fleet))
        self.now, self.edit_pose, self.edit_scan = 0.0, lambda each: each, lambda each: each
        self.drive(None, 1.5)
        self.arm()

    def arm(self):
        self.dog.on_order(Order(self.dog.tick(self.now).token, 0, OrderType.ARM), self.now)

    def drive(self, velocity, seconds, teleop=None):
        """Returns what the base was sent, at 50 Hz."""
        dog, sent = self.dog, []
        for _ in range(round(seconds * 50)):
            self.now = now = self.now + 0.02
            if (reading := self.base.advance(now)) and (reading := self.edit_pose(reading)):
                dog.on_reading(reading, now)
            if (scan := self.base.scan(now)) and (scan := self.edit_scan(scan)):
                dog.on_scan(scan, now)
            for asked, is_teleop in ((velocity, False), (teleop, True)):
                if asked:
                    dog.on_twist(asked, now + 500, now, is_teleop)
            self.report = dog.tick(now)
            self.base.command = dog.velocity
            sent.append(dog.velocity)
        return sent


def with_sector(scan, from_deg, to_deg, value):
    angles = np.degrees(scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges)))
    inside = (angles - from_deg) % 360 <= to_deg - from_deg
    return scan._replace(ranges=np.where(inside, value, scan.ranges))


@pytest.mark.parametrize("lidar", DIALECTS)
def test_it_stops_short_of_a_chair_leg_and_may_turn_and_back_away(lidar):
    robot = Robot(lidar=lidar, posts=[{"at_m": (1, 0.08), "radius_m": 0.015}])
    assert set(robot.drive(AHEAD, 2)) == {AHEAD}, "clear floor does not slow it"
    robot.drive(AHEAD, 6)
    assert 0.02 < abs(robot.base.pose.point - (1 + 0.08j)) - 0.125 < 0.12
    assert (robot.report.state, robot.report.hold) == ("holding", Reason.OBSTACLE)
    assert set(robot.drive(Velocity(0, 0.3), 0.2)) == {Velocity(0, 0.3)}
    assert set(robot.drive(BACK, 1)) == {BACK}


def test_it_goes_on_by_itself_when_the_way_clears_but_not_after_obstacle_s():
    for waited_s, armed in ((25, True), (60, False)):
        robot = Robot(base={"obstacle_s": 30}, posts=[{"at_m": (0.4, 0), "radius_m": 0.1}])
        robot.drive(AHEAD, waited_s)
        robot.base.obstacles = Obstacles(World())
        assert (robot.drive(AHEAD, 2)[-1] == AHEAD, robot.report.armed) == (armed, armed)


@pytest.mark.parametrize("lidar", DIALECTS)
def test_a_doorway_of_its_width_and_20_cm_is_passed_at_full_speed(lidar):
    jambs = [{"at_m": (1, side * 0.71), "size_m": (0.1, 1)} for side in (-1, 1)]
    robot = Robot(lidar=lidar, boxes=jambs, fleet=lidar == "gazebo")
    assert set(robot.drive(AHEAD, 7)) == {AHEAD}


def test_the_arc_counts_and_not_the_line_ahead():
    post = [{"at_m": (0.3, 0.3), "radius_m": 0.03}]
    assert set(Robot(posts=post).drive(AHEAD, 3)) == {AHEAD}
    robot = Robot(posts=post)
    robot.drive(Velocity(0.22, 0.22 / 0.3), 2.4)
    assert robot.report.hold is Reason.OBSTACLE
    assert abs(robot.base.pose.point - (0.3 + 0.3j)) > 0.16


@pytest.mark.parametrize("speed_m_s", [0, 0.2, 1, -1])
def test_a_sudden_turn_does_not_steer_a_fast_base_into_the_wall_beside_it(speed_m_s):
    robot = Robot(base={"radius_m": 0.33, "speed_m_s": 1}, size_m=(40, 1.06))
    assert robot.drive(Velocity(1, 0), 2.6)[-1] == Velocity(1, 0)
    for _ in range(30):
        robot.drive(Velocity(speed_m_s, 1.5), 0.1)
        assert abs(robot.base.pose.point.imag) < 0.2


def test_it_goes_no_faster_than_it_can_stop_within_its_lidars_range():
    robot = Robot(base={"speed_m_s": 2}, size_m=(20, 20))
    assert 1.4 < max(robot.drive(Velocity(2, 0), 10)).linear_m_s < 1.7
    assert 9 < robot.base.pose.point.real < 10 - 0.11


@pytest.mark.parametrize("fov_deg", [60, 360])
def test_a_leg_that_some_scans_miss_or_that_leaves_the_view_is_remembered(fov_deg):
    robot, rng = Robot(posts=[{"at_m": (0.6, 0.1), "radius_m": 0.015}]), random.Random(0)

    def edit(scan):
        ranges = np.roll(scan.ranges, fov_deg // 2)[:fov_deg]
        ranges = np.where(ranges < (rng.random() < 0.4), math.inf, ranges)
        return scan._replace(ranges=ranges, angle_min=-math.radians(fov_deg // 2))

    robot.edit_scan = edit
    robot.drive(AHEAD, 15)
    assert robot.base.pose.point.real < 0.5


def test_the_free_distance_is_that_of_stepping_along_the_arc():
    rng = random.Random(0)
    for _ in range(300):
        curvature = rng.choice([0, 1e-4, 2e-3, rng.uniform(-3, 3), rng.uniform(-30, 30)])
        point = cmath.rect(rng.uniform(0.21, 1), rng.uniform(0, 7))
        along_m = np.arange(0, 2, 1e-3)
        path = (np.exp(1j * curvature * along_m) - 1) / (1j * curvature) if curvature else along_m
        expected_m = along_m[np.abs(path - point) < 0.2].min(initial=2)
        found_m = free_distance(np.array([point]), np.array([0.2]), curvature)
        assert min(found_m, 2) == pytest.approx(expected_m, abs=5e-3)


def test_a_base_that_moves_sideways_is_guarded_that_way():
    robot = Robot(base={"lateral_m_s": 0.2}, size_m=(6, 2))
    robot.drive(Velocity(0, 0, 0.2), 8)
    assert 0.75 < robot.base.pose.point.imag < 1 - 0.11 - 0.03


def test_in_a_fleet_a_turret_is_taken_for_a_whole_robot():
    turret = [{"at_m": (1, 0.25), "radius_m": 0.05}]
    assert set(Robot(posts=turret).drive(AHEAD, 6)) == {AHEAD}
    assert Robot(posts=turret, fleet=True).drive(AHEAD, 6)[-1] == ZERO


@pytest.mark.parametrize(
    "edit",
    [
        lambda scan: Scan([3.0] * 181, -math.pi / 2, math.pi / 180, *scan[3:]),
        lambda scan: with_sector(with_sector(scan, 150, 200, math.nan), 90, 95, math.inf),
    ],
    ids=["half a circle", "NaN behind"],
)
def test_it_never_backs_into_a_blind_sector(edit):
    robot = Robot()
    robot.edit_scan = edit
    robot.drive(None, 0.3)
    assert (set(robot.drive(BACK, 1)), robot.report.hold) == ({ZERO}, Reason.BLIND)
    assert set(robot.drive(SPIN, 0.5) + robot.drive(AHEAD, 0.5)) == {SPIN, AHEAD}


@pytest.mark.parametrize(("lidar", "within_s"), [("lds01", 0.6), ("gazebo", 0.3)])
def test_a_silent_lidar_holds_it_in_time(lidar, within_s):
    robot, arrivals = Robot(lidar=lidar), []
    robot.edit_scan = lambda scan: arrivals.append(robot.now) or scan
    robot.drive(AHEAD, 1)
    robot.edit_scan, cut_s = lambda scan: None, robot.now
    sent = robot.drive(AHEAD, 1)
    assert cut_s + 0.02 * (sent.index(ZERO) + 1) - arrivals[-1] < within_s
    assert (robot.report.hold, sent[-1]) == (Reason.SCAN_STALE, ZERO)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda scan: {"ranges": [math.nan] * 360}, Reason.SCAN_INVALID),
        (lambda scan: {"ranges": [0.0] * 360}, Reason.SCAN_INVALID),
        (lambda scan: {"ranges": []}, Reason.SCAN_INVALID),
        (lambda scan: {"angle_increment": math.nan}, Reason.SCAN_INVALID),
        (lambda scan: {"stamp_s": 1.0}, Reason.SCAN_STALE),
        (lambda scan: {"stamp_s": scan.stamp_s - 2}, Reason.SCAN_STALE),
    ],
)
def test_a_scan_that_says_nothing_or_is_old_holds_it(change, reason):
    robot = Robot()
    robot.edit_scan = lambda scan: scan._replace(**change(scan))
    assert set(robot.drive(Velocity(0.1, 1), 2)[15:]) == {ZERO}
    assert robot.report.hold is reason


@pytest.mark.parametrize(
    ("ranges_m", "blocked"),
    [
        ((0.2, 0.16, 0.13, 0), True),
        ((0.55, 0.3, 0), True),
        ((-math.inf,), True),
        ((0.2, 0.3, 0), False),
        ((0.2, 0.16, 0.13, 0, 0, 1.5), False),
    ],
)
def test_a_return_that_vanishes_as_it_comes_close_is_still_there(ranges_m, blocked):
    robot, coming = Robot(lidar="lds01"), list(ranges_m)
    robot.edit_scan = lambda scan: with_sector(
        scan, 165, 195, coming.pop(0) if len(coming) > 1 else coming[0]
    )
    robot.drive(None, 4)
    assert (robot.drive(BACK, 0.5)[-1] == ZERO) is blocked
    assert robot.drive(AHEAD, 1)[-1] == AHEAD


def test_the_robots_own_parts_are_no_obstacle_once_they_are_declared():
    for self_m, expected in ((0, ZERO), (0.14, AHEAD)):
        robot = Robot(base={"scan_self_m": self_m})
        robot.edit_scan = lambda scan: with_sector(scan, 43, 47, 0.13)
        assert robot.drive(AHEAD, 1)[-1] == expected


@pytest.mark.parametrize(
    "commands",
    [[AHEAD], [BACK], [Velocity(0.03, 0)], [AHEAD, ZERO], [SPIN], [Velocity(0.1, -0.5)]],
    ids=["ahead", "back", "creeping", "stuttering", "spinning", "curving"],
)
@pytest.mark.parametrize("jitter_m", [0, 1e-4])
def test_a_pose_that_repeats_with_fresh_stamps_stops_it_within_15_cm(commands, jitter_m):
    if jitter_m and len(commands) > 1:
        commands = [AHEAD] * 6 + [ZERO]
    robot, rng = Robot(base={"lidar": False}), random.Random(0)
    robot.drive(commands[0], 2)
    (point, heading_rad), frozen = robot.base.pose, robot.dog.locator.odometry
    robot.edit_pose = lambda each: each._replace(
        pose=frozen.then(Pose(rng.gauss(0, jitter_m), rng.gauss(0, jitter_m)))
    )
    for command in commands * (30 // len(commands)):
        robot.drive(command, 0.1)
    assert (robot.report.armed, robot.report.cause) == (False, Reason.POSE_FROZEN)
    assert abs(robot.base.pose.point - point) < 0.15
    assert abs(math.remainder(robot.base.pose.heading_rad - heading_rad, math.tau)) < 1.6


def test_a_creep_does_not_go_on_for_ever_on_a_frozen_pose():
    robot = Robot()
    robot.edit_pose = lambda each: each._replace(pose=Pose(0, 0))
    robot.drive(Velocity(0.019, 0), 10)
    assert 0 < robot.base.pose.point.real < 0.1


def test_a_sender_whose_clock_was_set_back_while_it_was_idle_is_heard_again():
    robot = Robot()
    robot.drive(AHEAD, 0.5)
    robot.drive(None, 3)
    for _ in range(175):
        robot.drive(None, 0.02)
        robot.dog.on_twist(AHEAD, robot.now + 499, robot.now)
    assert robot.dog.velocity == AHEAD


def test_a_pose_that_turns_the_wrong_way_stops_it():
    robot = Robot()
    robot.edit_pose = lambda each: each._replace(pose=Pose(each.pose[0], -each.pose[1]))
    robot.drive(SPIN, 1)
    assert robot.report.cause is Reason.POSE_FROZEN


def test_commands_at_random_raise_no_false_alarm():
    robot, rng = Robot(lidar="lds02", size_m=(2, 3)), random.Random(0)
    for _ in range(200):
        command = Velocity(rng.choice([-0.22, 0, 0.22, 0.22]), rng.uniform(-2, 2))
        robot.drive(command, rng.choice([0.1, 0.1, 0.3, 1]))
        assert robot.report.armed, robot.report.cause


@pytest.mark.parametrize("command", [AHEAD, SPIN])
@pytest.mark.parametrize("lidar", DIALECTS)
def test_wheels_that_spin_against_what_the_lidar_cannot_see_stop_it(lidar, command):
    robot = Robot(lidar=lidar, size_m=(4, 3))
    robot.drive(AHEAD, 2)
    there = robot.base.pose
    while robot.report.armed and robot.now < 7:
        robot.base.start = there.then(robot.base.pose.inverse())
        robot.drive(command, 0.02)
    assert robot.report.cause is Reason.SLIPPING
    assert abs(robot.base.pose.point - there.point) < 0.5


def test_a_users_velocity_is_clipped_runs_out_and_moves_nothing_if_nan_or_late():
    robot = Robot()
    assert robot.drive(Velocity(3, -9, 1), 0.1)[-1] == Velocity(0.22, -2, 0)
    assert robot.drive(None, 0.28)[-1] == ZERO
    assert set(robot.drive(Velocity(0.1, math.nan), 0.1)) == {ZERO}
    sent_s = robot.now + 500.02
    robot.drive(None, 1)
    robot.dog.on_twist(AHEAD, sent_s, robot.now)
    assert (robot.dog.armed, robot.dog.velocity) == (True, ZERO)


def test_teleop_has_priority_under_the_same_checks_and_gives_it_back():
    robot = Robot(size_m=(2, 2))
    assert robot.drive(AHEAD, 0.2, teleop=BACK)[-1] == BACK
    assert (robot.drive(AHEAD, 8, teleop=BACK)[-1], robot.report.hold) == (ZERO, Reason.OBSTACLE)
    assert set(robot.drive(AHEAD, 1.5)) == {ZERO}
    assert (robot.drive(AHEAD, 1)[-1], robot.report.teleop) == (AHEAD, False)
    robot.dog.stop(Reason.EMERGENCY)
    assert set(robot.drive(AHEAD, 3, teleop=AHEAD)) == {ZERO}


def test_a_stream_of_teleop_moves_a_stopped_robot_only_after_a_zero_or_a_pause():
    robot = Robot()
    for release in (lambda: robot.drive(None, 0.1, teleop=ZERO), lambda: robot.drive(None, 2.1)):
        robot.dog.stop(Reason.EMERGENCY)
        robot.drive(None, 0.5, teleop=AHEAD)
        robot.dog.on_order(Order(robot.report.token, 0, OrderType.RESET), robot.now)
        assert set(robot.drive(None, 3, teleop=AHEAD)) == {ZERO}
        release()
        assert robot.drive(BACK, 0.5, teleop=AHEAD)[-1] == AHEAD
        assert (robot.report.armed, robot.report.cause) == (False, Reason.TELEOP)


def test_teleop_needs_no_pose_but_still_stops_for_the_lidar():
    robot = Robot(lidar="lds01", size_m=(2, 2))
    robot.edit_pose = lambda reading: None
    robot.drive(AHEAD, 6)
    assert (robot.report.armed, robot.report.cause) == (False, Reason.POSE_STALE)
    robot.drive(None, 8, teleop=AHEAD)
    assert 0.7 < robot.base.pose.point.real < 1 - 0.11 - 0.03
    robot.edit_scan = lambda scan: None
    assert robot.drive(None, 1, teleop=BACK)[-1] == ZERO


@pytest.mark.parametrize("has_pose", [True, False])
def test_teleop_that_ran_before_the_watchdog_moves_nothing(has_pose):
    robot = Robot()
    robot.dog = Watchdog(WatchdogSettings(base=robot.settings, source="cmd_vel_in"))
    robot.edit_pose = lambda reading: reading if has_pose else None
    assert set(robot.drive(None, 3) + robot.drive(None, 5, teleop=AHEAD)) == {ZERO}
    robot.drive(None, 0.1, teleop=ZERO)
    assert robot.drive(None, 0.5, teleop=AHEAD)[-1] == (ZERO if has_pose else AHEAD), "arm it first"
