"""Each private part of rclpy that we use, on the real rclpy."""

import ast
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.ros
pytest.importorskip("rclpy")

from lifecycle_msgs.msg import Transition  # noqa: E402
from rclpy.lifecycle import LifecycleNodeMixin, TransitionCallbackReturn  # noqa: E402
from rclpy.node import Node  # noqa: E402
from rclpy.serialization import deserialize_message  # noqa: E402
from std_msgs.msg import String  # noqa: E402

import icl_robot  # noqa: E402
from icl_robot.ros.messages import LATCHED  # noqa: E402
from icl_robot.ros.rclpy_internals import Lifecycle, polled_node, take_message  # noqa: E402


class Managed(Lifecycle, Node):
    def __init__(self, context):
        Node.__init__(self, "managed", context=context)
        Lifecycle.__init__(self)


@pytest.mark.parametrize("raw", [False, True])
def test_a_message_is_taken_with_its_times_and_no_executor(graph, raw):
    node, began_ns = polled_node(graph.node, "test"), time.time_ns()
    subscription = node.create_subscription(String, "/words", lambda _: None, LATCHED, raw=raw)
    assert take_message(subscription) is None
    graph.node.create_publisher(String, "/words", LATCHED).publish(String(data="hello"))
    taken = []
    graph.wait(lambda: taken.append(take_message(subscription)) or taken[-1])
    message, info = taken[-1]
    assert (deserialize_message(message, String) if raw else message).data == "hello"
    assert began_ns <= info["source_timestamp"] <= info["received_timestamp"]
    assert info["publication_sequence_number"] == 1
    node.destroy_node()


def test_a_transition_from_the_wrong_state_fails_and_ends_nothing(graph):
    assert hasattr(LifecycleNodeMixin, "_LifecycleNodeMixin__change_state")
    node = Managed(graph.node.context)
    refused = node._LifecycleNodeMixin__change_state(Transition.TRANSITION_ACTIVATE)
    assert refused == TransitionCallbackReturn.FAILURE
    assert node.trigger_configure() == TransitionCallbackReturn.SUCCESS
    node.destroy_node()


def test_a_destroyed_lifecycle_node_leaves_the_graph(graph):
    node = Managed(graph.node.context)
    graph.wait(lambda: "managed" in graph.node.get_node_names())
    node.destroy_node()
    graph.wait(lambda: "managed" not in graph.node.get_node_names())


def test_no_node_of_ours_overwrites_an_attribute_of_rclpys(graph):
    node = Managed(graph.node.context)
    taken = set(vars(node))
    node.destroy_node()
    for path in Path(icl_robot.__file__).parent.rglob("*.py"):
        for each in ast.parse(path.read_text()).body:
            if isinstance(each, ast.ClassDef) and "Node" in "".join(map(ast.unparse, each.bases)):
                names = (x for x in ast.walk(each) if isinstance(x, ast.Attribute))
                stored = {x.attr for x in names if isinstance(x.ctx, ast.Store)}
                assert not stored & taken, path
