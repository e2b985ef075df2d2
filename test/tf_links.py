"""Publishes transforms for tests, where tf2_ros is installed."""

import math

import pytest

from icl_robot.ros import transforms

needs_tf = pytest.mark.skipif(not transforms.installed(), reason="needs tf2_ros")


def broadcast(graph, topic, parent, child, x=0.0, y=0.0, yaw=0.0, roll=0.0):
    """On `tf_static` once, and on `tf` ten times a second. Returns the link, to be changed."""
    from geometry_msgs.msg import TransformStamped
    from tf2_msgs.msg import TFMessage

    link = TransformStamped(child_frame_id=child)
    link.header.frame_id = parent
    link.transform.translation.x, link.transform.translation.y = x, y
    turn = link.transform.rotation
    turn.w, turn.z = (math.cos(roll / 2) * f(yaw / 2) for f in (math.cos, math.sin))
    turn.x, turn.y = (math.sin(roll / 2) * f(yaw / 2) for f in (math.cos, math.sin))
    static = topic.endswith("static")
    publisher = graph.node.create_publisher(TFMessage, topic, transforms.STATIC if static else 10)
    publisher.publish(TFMessage(transforms=[link]))
    if not static:
        graph.node.create_timer(0.1, lambda: publisher.publish(TFMessage(transforms=[link])))
    return link
