"""Our reading and writing of CDR against that of ROS."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from icl_robot.errors import UserError
from icl_robot.sensing.scan import Scan

pytestmark = pytest.mark.ros
pytest.importorskip("rclpy")

from geometry_msgs.msg import PoseStamped, Twist, TwistStamped  # noqa: E402
from nav_msgs.msg import Odometry  # noqa: E402
from rclpy.serialization import deserialize_message, serialize_message  # noqa: E402
from sensor_msgs.msg import LaserScan  # noqa: E402
from std_msgs.msg import Float64MultiArray, MultiArrayDimension  # noqa: E402

from icl_robot.ros import cdr, motion  # noqa: E402

FRAMES = st.text("base_link/é", max_size=12)
NUMBERS = st.floats(-1e6, 1e6)


def stamped(message, frame):
    message.header.frame_id = frame
    message.header.stamp.sec, message.header.stamp.nanosec = 1_800_000_000, 123_456_789
    return message


@given(FRAMES, st.lists(st.sampled_from([0.0, 1.5, math.inf, -math.inf, math.nan]), max_size=9))
def test_a_scan_reads_as_ros_reads_it(frame, ranges):
    numbers = {"angle_min": -3.0, "angle_max": 3.0, "angle_increment": 0.1, "scan_time": 0.2}
    numbers |= {"time_increment": 1e-4, "range_min": 0.12, "range_max": 3.5}
    data = serialize_message(stamped(LaserScan(ranges=ranges, intensities=[7.0], **numbers), frame))
    ours, theirs = cdr.read_scan(data), Scan.from_message(deserialize_message(data, LaserScan))
    assert ours[1:] == theirs[1:]
    np.testing.assert_array_equal(ours.ranges, theirs.ranges)


@given(FRAMES, FRAMES, st.tuples(NUMBERS, NUMBERS, NUMBERS), st.floats(-3, 3))
def test_poses_read_as_ros_reads_them(frame, child, numbers, yaw):
    odometry = stamped(Odometry(child_frame_id=child), frame)
    pose, twist = odometry.pose.pose, odometry.twist.twist
    pose.position.x, pose.position.y, pose.position.z = numbers
    pose.orientation.z, pose.orientation.w = math.sin(yaw), math.cos(yaw)
    twist.linear.x, twist.linear.y, twist.angular.z = numbers
    read = cdr.read_odometry(serialize_message(odometry))
    assert read[3] == (*numbers[:2], 0, 0, 0, numbers[2])
    tracked = cdr.read_pose(serialize_message(stamped(PoseStamped(pose=pose), frame)))
    assert motion.reading_of(*read[:3]) == motion.to_reading(odometry)
    assert tracked[:3] == read[:3]


@given(st.lists(NUMBERS, max_size=5), st.integers(0, 9), st.booleans())
def test_arrays_pass_between_us_and_ros(values, offset, dimensions):
    for given_as in (tuple, np.array):
        message = deserialize_message(cdr.write_array(given_as(values), offset), Float64MultiArray)
        assert (list(message.data), message.layout.data_offset) == (values, offset)
    message.layout.dim = [MultiArrayDimension(label="x")] * dimensions
    data, read_offset = cdr.read_array(serialize_message(message))
    assert (list(data), read_offset) == (values, offset)


@given(FRAMES, st.tuples(NUMBERS, NUMBERS, NUMBERS))
def test_ros_reads_our_velocities(frame, velocity):
    message = deserialize_message(cdr.write_twist(*velocity, 5 * 10**9 + 7, frame), TwistStamped)
    header = message.header
    assert (header.stamp.sec, header.stamp.nanosec, header.frame_id) == (5, 7, frame)
    assert motion.to_velocity(message) == velocity
    assert deserialize_message(cdr.write_twist(*velocity), Twist) == message.twist


def test_a_big_endian_sender_is_understood():
    data = b"\0\0\0\0" + bytes([0] * 7 + [2, 0, 0, 0, 1] + [0] * 4) + np.array(2.5, ">f8").tobytes()
    assert cdr.read_array(data) == ((2.5,), 2)


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (cdr.read_scan, LaserScan(ranges=[1.0] * 99)),
        (cdr.read_odometry, Odometry()),
        (cdr.read_pose, PoseStamped()),
        (cdr.read_array, Float64MultiArray(data=[1.0] * 9)),
    ],
)
def test_a_message_that_is_cut_off_is_refused(read, message):
    for length in (0, 3, 10, 50):
        with pytest.raises(UserError, match=f"not a valid {type(message).__name__}"):
            read(serialize_message(message)[:length])
