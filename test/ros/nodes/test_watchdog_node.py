"""A real watchdog with no floor, between a node of the user's and a mock base."""

import json

import pytest

pytestmark = pytest.mark.ros
BASE = {"radius_m": 0.11, "timeout_s": 1.5, "scan_pose": [0, 0, 0], "stamped": True}


def plan(executable, name, **more):
    from icl_robot.ros.launching.node_plan import NodePlan

    return NodePlan(executable, name, "/one", {"base": json.dumps(BASE)} | more)


def test_it_guards_a_users_node_and_teleop_of_either_twist_type(graph):
    from diagnostic_msgs.msg import DiagnosticArray
    from geometry_msgs.msg import Twist, TwistStamped

    world = json.dumps({"posts": [{"at_m": [0.6, 0], "radius_m": 0.02}]})
    graph.start(plan("mock_base_node", "base", world=world))
    graph.start(plan("backstop_node", "backstop"))
    watchdog = graph.start(plan("watchdog_node", "watchdog", source="cmd_vel_in"))
    sent = graph.listen(TwistStamped, "/one/cmd_vel", lambda message: message.twist.linear.x)
    states = graph.listen(
        DiagnosticArray,
        "/one/watchdog/state",
        lambda message: {each.key: each.value for each in message.status[0].values},
    )

    def publish(kind, topic, speed_m_s):
        message, publisher = kind(), graph.node.create_publisher(kind, topic, 1)
        getattr(message, "twist", message).linear.x = speed_m_s
        return graph.node.create_timer(0.05, lambda: publisher.publish(message))

    publish(TwistStamped, "/one/cmd_vel_in", 9.0)
    graph.wait(lambda: states and states[-1]["reason"] == "NONE")
    assert not any(sent), "it is disarmed"
    arm = graph.command("arm", "one")
    assert (graph.exit_status(arm), arm.out()) == (0, "one is armed.\n"), arm.err()
    graph.wait(lambda: states[-1]["reason"] == "OBSTACLE" and sent[-1] == 0)
    assert 0 < max(sent) <= 0.15

    publish(Twist, "/one/cmd_vel_teleop", -0.1)
    graph.wait(lambda: sent[-1] == -0.1 and states[-1]["teleop"] == "True")
    watchdog.kill()
    sent.clear()
    graph.wait(lambda: sent[-10:] == [0] * 10)


def test_a_command_is_stamped_only_while_the_base_shares_our_clock(graph):
    from geometry_msgs.msg import TwistStamped
    from nav_msgs.msg import Odometry

    graph.start(plan("watchdog_node", "watchdog"))
    stamps = graph.listen(TwistStamped, "/one/cmd_vel", lambda message: message.header.stamp.sec)
    publisher, odometry, skews_s = (
        graph.node.create_publisher(Odometry, "/one/odom", 1),
        Odometry(),
        [0],
    )

    def publish():
        odometry.header.stamp = graph.node.get_clock().now().to_msg()
        odometry.header.stamp.sec += skews_s[-1]
        publisher.publish(odometry)

    graph.node.create_timer(0.03, publish)
    graph.wait(lambda: stamps and stamps[-1] > 0)
    skews_s.append(3600)
    graph.wait(lambda: stamps[-50:] == [0] * 50)


def test_a_simulated_robot_cannot_arm_itself_in_a_real_ones_namespace(graph):
    watchdog = graph.start(plan("watchdog_node", "watchdog", rehearsal=True, physics=True))
    assert graph.exit_status(watchdog) == 2
    assert "could move a real one" in watchdog.err()
