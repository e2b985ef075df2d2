"""Mounts from real TF. No registry has tf2_ros, so most of these need a ROS installation."""

import math

import pytest

from icl_robot.sensing.scan import Mount
from icl_robot.settings.robots import Base

pytestmark = pytest.mark.ros
pytest.importorskip("rclpy")

from tf_links import broadcast, needs_tf  # noqa: E402

from icl_robot.ros import transforms  # noqa: E402

BASE = Base(radius_m=0.1)


@pytest.fixture
def robot(graph):
    import rclpy

    node = rclpy.create_node("watchdog", namespace="/tb", context=graph.node.context)
    yield node
    node.destroy_node()


def test_a_mount_in_the_settings_or_a_scan_in_the_bases_frame_needs_no_tf(robot):
    given = transforms.MountFinder(robot, Base(radius_m=0.1, scan_pose=(0.1, 0, 180)))
    assert given.of("laser") == Mount(0.1, 0, math.pi)
    assert transforms.MountFinder(robot, BASE).of("/base_link") == Mount()


def test_a_mount_is_never_guessed(robot):
    finder = transforms.MountFinder(robot, BASE)
    assert finder.of("laser") is None
    assert "base.scan_pose" in finder.problem
    finder.close()


@needs_tf
@pytest.mark.parametrize(("home", "prefix"), [("", ""), ("/tb", ""), ("", "tb/")])
def test_a_turned_lidar_that_hangs_upside_down_is_found_and_tf_is_left(graph, robot, home, prefix):
    broadcast(graph, f"{home}/tf_static", f"{prefix}base_link", f"{prefix}plate", x=0.1, yaw=0.5)
    broadcast(graph, f"{home}/tf_static", f"{prefix}plate", f"{prefix}laser", roll=math.pi)
    finder = transforms.MountFinder(robot, BASE)
    assert graph.wait(lambda: finder.of(f"{prefix}laser")) == pytest.approx((0.1, 0, 0.5, True, 0))
    graph.wait(lambda: not graph.node.count_subscribers("/tf"))


@needs_tf
def test_a_robots_own_tf_comes_before_anothers_on_the_shared_topic(graph, robot):
    broadcast(graph, "/tf_static", "base_link", "laser", x=9.0)
    broadcast(graph, "/tb/tf_static", "base_link", "laser", x=0.1)
    finder = transforms.MountFinder(robot, BASE)
    assert graph.wait(lambda: finder.of("laser")).x_m == pytest.approx(0.1)


@needs_tf
def test_a_tilted_lidar_and_an_unconnected_frame_are_named(graph, robot):
    broadcast(graph, "/tf_static", "base_link", "laser", roll=0.5)
    finder = transforms.MountFinder(robot, BASE)
    graph.wait(lambda: not finder.of("laser") and "tilted by 29 degrees" in finder.problem)
    assert finder.of("lidar") is None
    assert "to the scan's frame 'lidar'. /tf has the frames 'base_link', 'laser'" in finder.problem
    finder.close()
