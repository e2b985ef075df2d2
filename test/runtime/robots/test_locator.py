import math

import pytest

from icl_robot.runtime.robots.locator import Locator, Reading
from icl_robot.runtime.robots.plane import Pose
from icl_robot.runtime.robots.reasons import Reason
from icl_robot.settings.robots import Base


def locator(pose, **options):
    return Locator(Base(radius_m=0.1, pose=pose, odometry_range_m=1), "map", **options)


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
    feed(odometry, 6, 7)
    assert odometry.fault(7) is Reason.UNPLACED


def test_a_pose_counts_only_when_its_stamp_advances():
    mocap = locator("mocap")
    feed(mocap, 0, 1)
    assert not mocap.fault(1)
    for now in range(1, 10):
        feed(mocap, now, now + 1, stamp=lambda now: 3601)
        assert mocap.fault(now + 1) is Reason.POSE_STALE


def test_a_source_whose_clock_was_set_back_is_believed_again_after_a_stop():
    mocap = locator("mocap")
    feed(mocap, 0, 1)
    feed(mocap, 1, 2, stamp=lambda now: now)
    assert mocap.fault(2) is Reason.POSE_STALE
    feed(mocap, 2, 5, stamp=lambda now: now)
    assert not mocap.fault(5)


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
