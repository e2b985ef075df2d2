"""`status`, and `stop` by name, on real watchdogs."""

import json
import sys

import pytest

pytestmark = pytest.mark.ros
BASE = json.dumps({"radius_m": 0.11, "timeout_s": 1.5, "lidar": False})


@pytest.fixture
def watchdogs(graph):
    from icl_robot.ros.launching.node_plan import NodePlan

    started = {}
    for name in ("one", "two"):
        graph.start(NodePlan("mock_base_node", "base", f"/{name}", {"base": BASE}))
        given = {"base": BASE, "source": "cmd_vel_in"}
        started[name] = graph.start(NodePlan("watchdog_node", "watchdog", f"/{name}", given))
    assert run(graph, "arm", "one", "two")[0] == 0
    return started


def run(graph, *words):
    command = graph.command(*words)
    return graph.exit_status(command), command.out() or command.err()


def test_one_robot_is_stopped_by_name_and_one_that_is_silent_is_unknown(graph, watchdogs):
    from sensor_msgs.msg import BatteryState

    battery = graph.node.create_publisher(BatteryState, "/two/battery_state", 1)
    graph.node.create_timer(0.1, lambda: battery.publish(BatteryState(percentage=0.5)))
    assert run(graph, "stop", "one") == (0, "one has stopped.\n")
    status, said = run(graph, "status", "--json")
    one, two = json.loads(said)["robots"].values()
    assert (status, one["state"], one["reason"]) == (0, "stopped", "EMERGENCY")
    assert (two["state"], two["battery_percent"]) == ("armed", 50)
    assert two["input_ages_s"]["pose"] < 1.5

    watchdogs["two"].suspend()
    commands = [graph.command(command, "two") for command in ("status", "stop", "arm", "reset")]
    assert [graph.exit_status(each) for each in commands] == [1] * 4
    assert "unknown" in commands[0].out()


def test_the_live_view_forgets_a_silent_robot_and_one_key_stops_all(graph, watchdogs, terminal):
    words = sys.executable, "-m", "icl_robot", "status", "--live"
    view = graph.run(*words, **terminal.options(graph.environment))
    graph.wait(lambda: terminal.shows(r"one +armed") and terminal.shows(r"two +armed"))
    watchdogs["two"].suspend()
    graph.wait(lambda: terminal.shows(r"two +unknown"))
    terminal.type(" ")
    graph.wait(lambda: terminal.shows(r"one +stopped"))
    watchdogs["two"].resume()
    graph.wait(lambda: terminal.shows(r"two: An emergency stop"))
    terminal.type("q")
    graph.wait(lambda: terminal.text() and view.poll() is not None)
    assert view.returncode == 0


def test_a_name_that_an_observer_subscribes_to_is_no_robot(graph):
    import rclpy
    from std_msgs.msg import Float64MultiArray

    from icl_robot.ros.console.client_node import ClientNode
    from icl_robot.ros.console.operating import Operator

    floor = rclpy.create_node("floor", context=graph.node.context)
    floor.create_subscription(Float64MultiArray, "/awaited/watchdog/report", lambda _: None, 1)
    graph.node.create_publisher(Float64MultiArray, "/running/watchdog/report", 1)
    graph.node.create_subscription(Float64MultiArray, "/typo/watchdog/report", lambda _: None, 1)
    operator = Operator(ClientNode(graph.node, None))
    graph.wait(lambda: graph.node.count_subscribers("/typo/watchdog/report"))
    graph.wait(lambda: len(operator.discover()) >= 2)
    assert sorted(operator.discover()) == ["awaited", "running"]
    floor.destroy_node()
