"""The watchdog in MuJoCo. benchmarks/collisions.py runs the same scenes for longer."""

import physics_world as scenes
import pytest
from physics_world import FULL_SPEED, SQUARE, Guarded

from icl_robot.runtime.watchdog.protocol import Velocity
from icl_robot.simulation.lidar import DIALECTS

ROOM = SQUARE | {"size_m": (4, 4), "lidar": "lds01"}


def freeze_pose(guarded):
    """From now on it repeats, with fresh stamps."""
    last = guarded.watchdogs[0].locator.odometry
    guarded.tamper = lambda reading: reading._replace(pose=last)


@pytest.mark.parametrize("pose", ["odometry", "mocap"])
def test_a_pose_that_freezes_in_mid_move_stops_the_robot_within_15_cm(pose):
    guarded = Guarded(ROOM, pose=pose).run(2, lambda *_: FULL_SPEED)
    freeze_pose(guarded)
    froze_at = guarded.point
    guarded.until(lambda: guarded.stops, 2)
    assert abs(guarded.run(0.7).point - froze_at) < 0.15
    assert guarded.stops == {"POSE_FROZEN": 1}


def test_a_pose_that_freezes_in_mid_turn_stops_the_robot():
    guarded = Guarded(ROOM).run(2, lambda *_: Velocity(0, 2))
    freeze_pose(guarded)
    guarded.until(lambda: guarded.stops["POSE_FROZEN"], 0.5)


@pytest.mark.parametrize("lidar", DIALECTS)
@pytest.mark.parametrize(
    "thing",
    [
        {"boxes": [{"at_m": (0.8, 0), "size_m": (0.3, 0.3)}]},
        {"posts": [{"at_m": (0.67, 0.08), "radius_m": 0.015}]},
    ],
    ids=["box", "chair leg"],
)
def test_what_the_lidar_sees_is_never_touched_and_can_be_backed_away_from(thing, lidar):
    guarded = Guarded(ROOM | thing | {"lidar": lidar}).run(6, lambda *_: FULL_SPEED)
    assert not guarded.physics.contacts
    assert 0.02 < guarded.least_gap_m < 0.15
    assert guarded.run(2.5, lambda *_: Velocity(-0.22, 0)).point.real < 0.2
    assert not guarded.stops


def test_a_box_below_the_lidar_is_noticed_by_the_slip_of_the_wheels():
    low = {"at_m": (0.6, 0), "size_m": (0.3, 0.3), "height_m": 0.1}
    guarded = Guarded(ROOM | {"boxes": [low]}).run(0, lambda *_: FULL_SPEED)
    guarded.until(lambda: guarded.crashes, 5)
    guarded.until(lambda: guarded.stops["SLIPPING"], 3)


def test_a_random_drive_hits_something_only_without_the_check():
    checked = scenes.random_drive(60, "lds01")
    assert (checked.crashes, checked.stops) == ([], {})
    assert checked.driven_m > 3
    assert scenes.random_drive(60, "lds01", checked=False).crashes


def test_clear_floor_never_slows_a_robot():
    for guarded in scenes.clear_floor(10, "lds01"):
        assert not guarded.holds
        assert guarded.driven_m > 2.1


def test_a_doorway_of_the_robots_width_and_20_cm_is_passed():
    guarded, seconds = scenes.doorway("lds01")
    assert seconds < 12
    assert not guarded.physics.contacts


@pytest.mark.parametrize("offset_m", [0, 0.2])
def test_robots_that_see_only_each_others_turret_do_not_touch(offset_m):
    guarded = scenes.head_on("lds01", offset_m)
    assert not guarded.physics.contacts
    assert guarded.driven_m > 0.8


@pytest.mark.parametrize(("angle_deg", "lead_m", "seed"), [(45, 0.06, 8), (90, 0, 15)])
def test_robots_whose_paths_converge_do_not_touch(angle_deg, lead_m, seed):
    guarded = scenes.crossing("ld06", angle_deg, lead_m, seed)
    assert not guarded.physics.contacts
    assert guarded.driven_m > 0.8


@pytest.mark.parametrize("seed", range(8))
def test_odometry_stays_within_its_default_bound(seed):
    errors = scenes.odometry_errors(seed, moves=5)
    assert all(error_m <= bound_m for error_m, bound_m in errors)
    assert errors[-1][0] > 0.005
