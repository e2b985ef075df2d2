import math

import pytest

from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.watchdog.locator import Locator, Reading
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.settings.robots import Base


def locator(pose, **options):
    return Locator(Base(radius_m=0.1, pose=pose), "map", **options)


def feed(locator, began_s, ended_s, pose=lambda now: Pose(0, 0), stamp=lambda now: now + 3600):
    """Returns the reasons to stop that came up."""
    times = [tick / 50 for tick in range(round(began_s * 50), round(ended_s * 50) + 1)]
    found = {locator.track(Reading(pose(now), stamp(now), "map"), now) for now in times}
    return found - {Reason.NONE}


def test_odometry_is_carried_on_from_where_the_robot_was_placed():
    odometry = locator("odometry")
    feed(odometry, 0, 2, lambda now: Pose(5 + 5j, math.pi / 2))
    assert odometry.place(Pose(1, 0), 2)
    feed(odometry, 2, 7, lambda now: Pose(5 + 5j + 0.1j * (now - 2), math.pi / 2))
    assert odometry.pose == pytest.approx((1.5, 0))
    assert not odometry.place(Pose(1, 0), 7), "it is moving"
    feed(odometry, 7, 13, lambda now: Pose(5 + 5j + 0.1j * (now - 2), math.pi / 2))
    assert odometry.fault(13) is Reason.RANGE_SPENT


def test_after_a_long_gap_odometry_may_have_a_new_zero():
    odometry = locator("odometry")
    feed(odometry, 0, 2)
    odometry.place(Pose(1, 0), 2)
    feed(odometry, 8, 9)
    assert odometry.fault(9) is Reason.UNPLACED


def test_a_pose_counts_only_when_its_stamp_advances():
    mocap = locator("mocap")
    feed(mocap, 0, 1)
    assert not mocap.fault(1)
    for now in range(1, 10):
        feed(mocap, now, now + 1, stamp=lambda now: 3601)
        assert mocap.fault(now + 1) is Reason.POSE_STALE


@pytest.mark.parametrize("step_s", [-3600, -1, -0.2, -0.01, 1, 3600])
@pytest.mark.parametrize("gap_s", [0, 1.5])
def test_after_a_step_of_its_clock_odometry_is_believed_within_5_s_and_keeps_its_place(
    step_s, gap_s
):
    odometry = locator("odometry")
    feed(odometry, 0, 2)
    odometry.place(Pose(1, 0), 2)
    feed(odometry, 2.02 + gap_s, 7, stamp=lambda now: now + 3600 + step_s)
    assert (odometry.fault(7), odometry.pose) == (Reason.NONE, (1, 0))
    assert odometry.age_s(7) < 0.02


def test_a_stream_that_stays_late_is_believed_again_only_after_a_stop():
    mocap = locator("mocap")
    feed(mocap, 0, 1)
    assert feed(mocap, 2, 6, stamp=lambda now: now + 3599.1) == {Reason.POSE_STALE}


def test_stamps_in_whole_seconds_never_locate_a_robot():
    mocap, faults = locator("mocap"), set()
    for tick in range(250):
        feed(mocap, tick / 50, tick / 50, stamp=lambda now: float(3600 + int(now)))
        faults.add(mocap.fault(tick / 50))
    assert faults == {Reason.POSE_STALE, Reason.COARSE_STAMPS}


def test_a_robot_that_turns_on_the_spot_is_not_at_rest():
    odometry = locator("odometry")
    feed(odometry, 0, 3, lambda now: Pose(0, 0.1 * now))
    assert not odometry.place(Pose(1, 0), 3)


@pytest.mark.parametrize("askew_deg", [-2, 2])
@pytest.mark.parametrize("turns_rad", [(0, 0, 0), (1.57, 1.57, 1.57), (3.14, -1.57, 0)])
def test_the_error_bound_covers_a_skewed_start_and_miscounted_turns(askew_deg, turns_rad):
    odometry = Locator(Base(radius_m=0.1, pose_error_m=0.15), "map")
    feed(odometry, 0, 2)
    odometry.place(Pose(0, 0), 2)
    counted, true, now = Pose(0, 0), Pose(0, math.radians(askew_deg)), 2
    for turn_rad in turns_rad * 3:
        for speed, turn in [(0, turn_rad / 3)] * 150 + [(0.15, 0)] * 180:
            counted, true = counted.after(speed, turn * 1.02, 0.02), true.after(speed, turn, 0.02)
            odometry.track(Reading(counted, 3600 + (now := now + 0.02)), now)
            if odometry.fault(now):
                assert odometry.fault(now) is Reason.RANGE_SPENT
                assert odometry.bound.driven_m > 0.9
                return
            assert abs(odometry.pose.point - true.point) < 0.15
    pytest.fail("It never stopped.")


@pytest.mark.parametrize(("height_m", "tilt_rad"), [(-1.2, 0), (1.0, 0), (0.2, math.pi / 2)])
def test_y_up_motion_capture_is_named(height_m, tilt_rad):
    reading = Reading(Pose(1 + 0.2j, 0), 1.5, "map", height_m=height_m, tilt_rad=tilt_rad)
    assert locator("mocap").track(reading, 1) is Reason.POSE_TILTED


def test_a_fix_counts_only_if_its_covariance_fits():
    amcl = locator("amcl")
    feed(amcl, 0, 2)
    vague = Reading(Pose(0.4, 0), 3602, "map", sigma_m=0.5)
    assert amcl.correct(vague, 2) is amcl.fault(2) is Reason.UNCERTAIN
    amcl.correct(vague._replace(pose=Pose(0, 0), sigma_m=0.02), 2)
    amcl.correct(vague._replace(pose=Pose(0.02, 0), sigma_m=0.04), 2)
    assert (amcl.fault(2), amcl.pose) == (Reason.NONE, (0, 0)), "odometry carries the good one on"
    assert amcl.correct(vague, 2) is amcl.fault(2) is Reason.UNCERTAIN


def test_amcl_is_given_time_to_converge_before_a_robot_is_armed():
    amcl, found = locator("amcl"), []
    for now, sigma_m in enumerate((0.029, 0.025, 0.025, 0.025, 0.014), 1):
        feed(amcl, now - 1, now)
        amcl.correct(Reading(Pose(0, 0), 3600 + now, "map", sigma_m), now)
        found.append(amcl.converging(now))
    assert found == [True, True, True, False, False]


def test_simulated_time_may_run_slow():
    mocap = locator("mocap", real_time=False)
    feed(mocap, 0, 2, stamp=lambda now: now / 4)
    assert not mocap.fault(2)


@pytest.mark.parametrize(
    ("pose", "frame", "reason"),
    [
        (Pose(complex(math.nan, 0), 0), "map", Reason.POSE_INVALID),
        (Pose(1e300 + 0j, 0), "map", Reason.POSE_INVALID),
        (Pose(0, math.nan), "map", Reason.POSE_INVALID),
        (Pose(0, 0), "world", Reason.POSE_FRAME),
        (Pose(0.1, 0), "map", Reason.POSE_JUMPED),
        (Pose(0, math.pi), "map", Reason.POSE_JUMPED),
    ],
)
def test_a_pose_that_cannot_be_is_a_reason_to_stop(pose, frame, reason):
    mocap = locator("mocap")
    assert not feed(mocap, 0, 1)
    assert mocap.track(Reading(pose, 3601.02, frame), 1.02) is reason


def test_amcl_corrects_odometry_as_of_its_own_stamp():
    amcl = locator("amcl")
    feed(amcl, 0, 2, lambda now: Pose(0.1 * now, 0))
    assert amcl.fault(2) is Reason.UNFIXED
    assert not amcl.correct(Reading(Pose(3 + 3j, math.pi / 2), 3601, "map"), 2)
    assert amcl.pose == pytest.approx((3 + 3.1j, math.pi / 2))
    assert not amcl.fault(2)
    assert not amcl.correct(Reading(Pose(9, 0), 3600.2, "map"), 2), "older than the last"
    assert amcl.correct(Reading(Pose(3 + 3.5j, math.pi / 2), 3602, "map"), 2) is Reason.POSE_JUMPED
