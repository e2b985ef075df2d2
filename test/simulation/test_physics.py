import cmath
import math

import numpy as np
import pytest

from icl_robot.errors import UserError
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.watchdog.protocol import ZERO, Velocity
from icl_robot.sensing.scan import clean, directions
from icl_robot.settings.world import PhysicsSettings
from icl_robot.simulation import people
from icl_robot.simulation.physics import Physics

EXACT = dict.fromkeys(("placement_m", "placement_deg", "wheel_error", "track_error"), 0)


def make(world=None, starts=((0, 0, 0),), seed=0, **base):
    robots = [
        {"name": f"r{index}", "base": {"radius_m": 0.11} | base, "start": start}
        for index, start in enumerate(starts)
    ]
    return Physics(PhysicsSettings(robots=robots, world=EXACT | (world or {}), seed=seed))


def drive(physics, velocity, seconds):
    """The time and the first robot's messages, for each tick."""
    physics.drivers[0].command = velocity
    return [(physics.step()[0], physics.now) for _ in range(round(50 * seconds))]


@pytest.mark.parametrize("radius_m", [0.05, 0.11, 0.5])
def test_a_robot_of_any_size_drives_the_arc_that_it_is_sent_and_holds_it(radius_m):
    physics = make(radius_m=radius_m, turn_acceleration_rad_s2=2.5)
    drive(physics, Velocity(0.2, 1), 3)
    drive(physics, ZERO, 1)
    end = Pose(0.2j - 0.2j * cmath.rect(1, 3), 3)
    assert physics.poses[0] == pytest.approx(end, abs=0.01)
    assert physics.drivers[0].odometry == pytest.approx(end, abs=0.01)
    assert not physics.contacts


@pytest.mark.parametrize("base", [{"radius_m": 110}, {"speed_m_s": 22}, {"lateral_m_s": 0.1}])
def test_a_base_that_cannot_be_modelled_is_refused(base):
    with pytest.raises(UserError, match="leave out --physics"):
        make(**base)


def test_wheels_slip_against_a_wall_and_odometry_counts_on():
    physics = make({"size_m": (2, 2)})
    drive(physics, Velocity(0.2, 0), 10)
    assert physics.poses[0].point == pytest.approx(0.89, abs=0.005)
    assert physics.drivers[0].odometry.point.real > 1.7
    (contact,) = physics.contacts
    assert (contact.touched, contact.drove_into) == ("a wall or a box", True)
    assert contact.at_m == pytest.approx((1, 0), abs=0.01)


def test_only_the_robot_that_moved_is_blamed_for_a_contact():
    physics = make(starts=[(0, 0, 0), (0.5, 0, 90)])
    drive(physics, Velocity(0.2, 0), 1.8)
    blame = {(each.robot, each.touched, each.drove_into) for each in physics.contacts}
    assert blame == {("r0", "r1", True), ("r1", "r0", False)}


def test_mujoco_and_the_mock_base_see_the_same_room():
    world = {
        "size_m": (30, 3),
        "boxes": [{"at_m": (1, 0.5), "size_m": (0.6, 0.2), "yaw_deg": 30}],
        "posts": [{"at_m": (-1, -0.4), "radius_m": 0.015}, {"at_m": (0, 1), "radius_m": 0.2}],
    }
    physics = make(world, starts=[(0.1, -0.2, 40)], scan_pose=(-0.03, 0.01, 100))
    scan, mount = drive(physics, ZERO, 0.12)[-1][0].scans[0], physics.drivers[0].mount
    lidar = physics.poses[0].then(Pose(mount.origin, 0))
    beams = directions(scan, mount) * cmath.rect(1, lidar.heading_rad)
    expected = physics.obstacles.cast(lidar.point, beams, 3.5)
    near = expected < 3.4
    assert clean(scan, mount)[near] == pytest.approx(expected[near], abs=0.04)
    assert np.isinf(scan.ranges[expected > 3.5]).all()


def test_a_lidar_sees_only_the_turret_of_another_robot_and_nothing_of_a_low_box():
    low = {"at_m": (-0.5, 0), "size_m": (0.3, 0.3), "height_m": 0.1}
    physics = make({"boxes": [low]}, starts=[(0, 0, 0), (1, 0, 0)])
    ranges = drive(physics, ZERO, 0.12)[-1][0].scans[0].ranges
    assert ranges[0] == pytest.approx(1 - 0.055, abs=0.03)
    assert np.isfinite(ranges).sum() == 7


def test_amcl_is_silent_at_rest_and_converges_only_by_updates():
    physics = make({"size_m": (4, 4)}, starts=[(1, 1, 180)], pose="amcl")

    def fixes(velocity, seconds):
        return [fix for due, _ in drive(physics, velocity, seconds) for fix in due.fixes]

    assert [fix.sigma_m for fix in fixes(ZERO, 2)] == [0.5]
    physics.drivers[0].amcl.request_update()
    assert [fix.sigma_m for fix in fixes(ZERO, 2)] == [0.25]
    turning = fixes(Velocity(0, 1), 20)[5:]
    assert {(fix.sigma_m, fix.frame) for fix in turning} == {(0.012, "map")}
    assert np.std([fix.pose.point.real - 1 for fix in turning]) == pytest.approx(0.012, rel=0.3)


def test_gaps_hold_messages_up_as_in_the_real_bag():
    ticks = drive(make({"gaps": True, "lidar": "lds01"}), ZERO, 200)
    gaps_s = np.diff([now for due, now in ticks if due.odometry])
    assert 30 <= (gaps_s > 0.25).sum() <= 45
    assert 1.1 < gaps_s.max() < 1.3
    assert sum(len(due.odometry) for due, _ in ticks) >= 25 * 198, "they come late, but they come"
    assert 960 < sum(len(due.scans) for due, _ in ticks) < 995


def test_a_person_stops_in_the_way_but_never_walks_into_a_robot():
    person = {"path_m": [(-1.5, 0.1), (-1.5, 1)], "blocks": True, "pause_s": 2}
    physics, ahead_s = make({"people": [person]}), 0
    for _ in range(1000):
        physics.step()
        point = physics.people[0].pose.point
        assert abs(point) > 0.11 + people.GAP_M + people.RADIUS_M - 0.001
        ahead_s += 0.02 * (abs(point - 0.55) < 0.05)
    assert ahead_s > 2
    assert not physics.contacts


def test_a_seed_fixes_how_far_off_each_robot_is_stood():
    def stood(seed):
        world = {"placement_m": None, "placement_deg": None}
        return make(world, seed=seed, placement_m=0.01, placement_deg=2).poses[0]

    poses = [stood(seed) for seed in range(30)]
    assert poses[3] == stood(3)
    assert 0.007 < max(abs(pose.point) for pose in poses) <= 0.01
    assert 1.5 < max(abs(math.degrees(pose.heading_rad)) for pose in poses) <= 2
