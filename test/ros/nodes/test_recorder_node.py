import contextlib
import json
import os
import re
import resource
from collections import Counter

import pytest
import yaml
from recorded_run import Run, where
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from icl_robot.errors import UserError
from icl_robot.policy.file import Policy
from icl_robot.recording.bag import topics
from icl_robot.recording.bag.formats import DAMAGE, read_mcap
from icl_robot.recording.grid.bag import Bag
from icl_robot.ros.launching import plan
from icl_robot.ros.launching.node_plan import NodePlan
from icl_robot.ros.launching.nodes import recorder_node
from icl_robot.runtime.protocol import ACKNOWLEDGE, Action, Result
from icl_robot.settings.scenario import LaunchRequest

pytestmark = pytest.mark.ros


def whole_episodes(bag):
    try:
        return [each.number for each in Bag(bag).episodes() if each.result]
    except UserError:
        return []


def topics_in(bag):
    """Those that a recorder which is still running has synced."""
    found = set()
    with contextlib.suppress(OSError, *DAMAGE), (bag / "bag_0.mcap").open("rb") as file:
        for (topic, _), *_ in read_mcap(file, {}, lambda: None):
            found.add(topic)
    return found


def start_endless_run(graph, bag):
    """The recorder's process, and a list that grows with the floor's results."""
    from std_msgs.msg import String

    request = LaunchRequest(scenario="coin_sim", episodes=0, rates=(100,), record=bag)
    nodes = [node for node in plan.simulation(request) if node.name != "monitor"]
    nodes[0].parameters |= {"followers": '["recorder"]', "pause_s": 0.0}
    started = {node.name: graph.start(node) for node in nodes}
    return started["recorder"], graph.listen(String, "/sim/floor/results")


def test_a_simulation_is_recorded_whole_for_an_independent_reader(graph, tmp_path, cli):
    bag = tmp_path / "my bag"
    sim = graph.command("sim", "--fast", "--episodes", 30, "--record", bag, "--json")
    assert graph.exit_status(sim) == 0, sim.err()
    results, actions = [], set()
    with AnyReader([bag]) as reader:
        for connection, _, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            if connection.topic.endswith("results"):
                results.append(Result.model_validate_json(message.data))
            elif connection.topic.endswith("action"):
                action = Action.unpack(message.data, message.layout.data_offset)
                actions.add((int(connection.topic.split("/")[2][-1]), action))
        (info,) = reader.topics["/sim/floor/info"].connections
        assert info.ext.offered_qos_profiles[0].durability.name == "TRANSIENT_LOCAL"
        if os.environ.get("ROS_DISTRO") != "humble":
            assert all(
                c.digest == reader.typestore.hash_rihs01(c.msgtype) for c in reader.connections
            )
    assert [each.episode for each in results] == list(range(30))
    applied = Counter((each.episode, *move) for each in results for move in each.moves)
    sent = Counter((a.episode, robot, a.action) for robot, a in actions if a.action != ACKNOWLEDGE)
    assert sent == applied
    found = json.loads(cli("replay", bag, "--json").stdout)
    assert (found["verdict"], found["losses"]) == ("confirmed", [])
    assert found["checked"]["estimates"]["confirmed"] == 60
    assert found["mean_reward"] == pytest.approx(json.loads(sim.out())["mean_reward"])
    facts = yaml.safe_load((bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert facts["custom_data"]["scenario"].endswith("coin_sim.yaml")
    assert Policy.load("coin_icl").sha256 in facts["custom_data"]["/sim/robot_1/policy"]
    (kept,) = (bag / "policies").iterdir()
    assert (
        kept.name == f"{Policy.load(kept).sha256}.onnx" == f"{Policy.load('coin_icl').sha256}.onnx"
    )

    again = cli("sim", "--fast", "--record", bag)
    assert (again.exit_code, "already exists" in again.stderr) == (2, True)


def test_a_killed_recorder_leaves_what_it_had_synced(graph, tmp_path, cli):
    recorder, _ = start_endless_run(graph, bag := tmp_path / "bag")
    graph.wait(lambda: len(whole_episodes(bag)) >= 5)
    synced = whole_episodes(bag)
    recorder.kill()
    graph.exit_status(recorder)
    assert whole_episodes(bag)[: len(synced)] == synced == list(range(len(synced)))
    shown = cli("replay", bag).stdout
    assert "bag_0.mcap is cut off" in shown
    assert "difference" not in shown


def test_the_robots_go_on_when_the_disk_takes_no_more(graph, tmp_path):
    recorder, results = start_endless_run(graph, bag := tmp_path / "bag")
    graph.wait(lambda: whole_episodes(bag))
    limit = (bag / "bag_0.mcap").stat().st_size + 1000
    resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (limit, limit))
    graph.wait(lambda: "The recording has stopped: File too large" in recorder.err())
    played = len(results)
    graph.wait(lambda: len(results) > played + 12)
    recorder.terminate()
    assert graph.exit_status(recorder) == 1
    assert "Traceback" not in recorder.err()
    assert whole_episodes(bag)[0] == 0


def test_garbled_results_do_not_stop_the_recorder(graph, tmp_path):
    from std_msgs.msg import Empty, Float64MultiArray, Int64, String

    from icl_robot.ros.messages import STREAM

    beats = {"/floor/heartbeat": Float64MultiArray, "/tb/heartbeat": Empty}
    hearts = {graph.node.create_publisher(kind, name, 1): kind() for name, kind in beats.items()}
    results = graph.node.create_publisher(String, "/floor/results", STREAM)
    seen = graph.listen(Int64, "/floor/seen/recorder", lambda each: each.data)
    recorder = graph.start(recorder_node(tmp_path / "bag", "/", ["tb"], {}, "", follow=True))
    graph.wait(lambda: [heart.publish(beat) for heart, beat in hearts.items()] and seen)
    said = Run([Policy.load("coin_icl")] * 2).play(1).said
    result = said[where(said, "results")[0]].content
    huge = result.model_copy(update={"episode": 10**30}).model_dump_json()
    for garbled in (b"\0\1\0\0\3\0\0\0\xff\xfe\0", b"\0\1\0\0\xff\0\0\0a", String(data=huge)):
        results.publish(garbled)
        later = len(seen) + 3
        graph.wait(lambda later=later: len(seen) > later)
    results.publish(String(data=result.model_dump_json()))
    graph.wait(lambda: seen[-1] == 1)
    recorder.terminate()
    assert graph.exit_status(recorder) == 0


def test_messages_that_were_sent_again_after_a_stall_keep_their_order(graph, tmp_path):
    from diagnostic_msgs.msg import DiagnosticArray
    from rclpy.duration import Duration
    from std_msgs.msg import Float64MultiArray

    from icl_robot.ros.messages import STREAM

    actions = graph.node.create_publisher(Float64MultiArray, "/tb/action", STREAM)
    figures = graph.listen(DiagnosticArray, "/diagnostics", lambda each: each.status[0].values)
    recorder = graph.start(recorder_node(tmp_path / "bag", "/", ["tb"], {}, "", follow=False))
    graph.wait(lambda: figures and actions.get_subscription_count())
    recorder.suspend()
    for number in range(900):
        if number == 800:  # more than the middleware's queue holds
            recorder.resume()
        actions.publish(Float64MultiArray(data=[float(number)]))
        if number >= 800:
            os.sched_yield()
    graph.wait(lambda: actions.wait_for_all_acked(Duration(seconds=0.1)))
    recorder.terminate()
    assert graph.exit_status(recorder) == 0
    with AnyReader([tmp_path / "bag"]) as reader:
        taken = reader.messages(reader.topics["/tb/action"].connections)
        numbers = [reader.deserialize(data, each.msgtype).data[0] for each, _, data in taken]
    assert numbers == list(range(900))


def test_poses_are_recorded_and_a_gap_in_them_is_reported(graph, tmp_path):
    from diagnostic_msgs.msg import DiagnosticArray
    from nav_msgs.msg import Odometry

    from icl_robot.ros.messages import NEWEST
    from icl_robot.ros.nodes.raw_subscriptions import DEPTH

    odometry, pose = graph.node.create_publisher(Odometry, "/tb/odom", NEWEST), Odometry()
    pose.twist.twist.linear.x = 0.25
    figures = graph.listen(DiagnosticArray, "/diagnostics", lambda each: each.status[0].values)
    recorder = graph.start(recorder_node(tmp_path / "bag", "/", ["tb"], {}, "", follow=False))

    def poses_arrive():
        odometry.publish(pose)
        return figures and int(figures[-1][0].value) > len(figures) + 20

    graph.wait(poses_arrive)
    recorder.suspend()
    for _ in range(DEPTH + 500):
        odometry.publish(pose)
    recorder.resume()
    gap = r"has gaps: .* on /tb/odom"
    graph.wait(lambda: poses_arrive() and re.search(gap, recorder.err()))
    recorder.terminate()
    assert graph.exit_status(recorder) == 0
    with AnyReader([tmp_path / "bag"]) as reader:
        connection, _, data = next(reader.messages(reader.topics["/tb/odom"].connections))
        assert reader.deserialize(data, connection.msgtype).twist.twist.linear.x == 0.25


def test_a_policy_that_is_not_on_the_recorders_machine_is_fetched_from_its_agent(graph, tmp_path):
    from std_msgs.msg import String

    from icl_robot.ros.messages import LATCHED

    shipped, path = Policy.load("coin_icl"), tmp_path / "policy.onnx"
    path.write_bytes(content := shipped.path.read_bytes())
    named = graph.listen(String, "/tb/policy", qos=LATCHED)
    graph.start(NodePlan("agent_node", "agent", "/tb", {"policy": str(path)}))
    graph.wait(lambda: named)
    path.write_bytes(Policy.load("coin_best").path.read_bytes())  # as training on would
    graph.start(recorder_node(tmp_path / "bag", "/", ["tb"], {}, "", follow=False))
    kept = tmp_path / "bag" / "policies" / f"{shipped.sha256}.onnx"
    graph.wait(kept.exists)
    assert kept.read_bytes() == content


def test_a_run_in_which_nothing_happened_leaves_no_bag_in_the_way(graph, tmp_path):
    graph.start(NodePlan("agent_node", "agent", "/tb", {"policy": "coin_icl"}))
    recorder = graph.start(recorder_node(tmp_path / "bag", "/", ["tb"], {}, "", follow=False))
    graph.wait(lambda: list(tmp_path.glob("bag/policies/*.onnx")))
    recorder.terminate()
    assert graph.exit_status(recorder) == 0
    assert not (tmp_path / "bag").exists()


def test_named_topics_of_any_type_and_qos_and_a_bases_scans_are_recorded(graph, tmp_path):
    from sensor_msgs.msg import BatteryState, LaserScan
    from shape_msgs.msg import SolidPrimitive

    from icl_robot.ros.messages import LATCHED, NEWEST

    sent = {"/tb/battery": BatteryState(voltage=11.5), "/tb/scan": LaserScan(ranges=[2.0])}
    array_publishers = {
        name: graph.node.create_publisher(type(sent[name]), name, NEWEST) for name in sent
    }
    load = graph.node.create_publisher(SolidPrimitive, "/load", LATCHED)
    load.publish(SolidPrimitive(dimensions=[0.5]))
    node = recorder_node(bag := tmp_path / "bag", "/", ["tb"], {}, "", follow=False)
    node.parameters["topics"] = '["battery", "/load"]'
    recorder = graph.start(node)

    def all_in_bag():
        for name, publisher in array_publishers.items():
            publisher.publish(sent[name])
        return {*sent, "/load"} <= topics_in(bag)

    graph.wait(all_in_bag)
    recorder.terminate()
    assert graph.exit_status(recorder) == 0
    with AnyReader([bag]) as reader:
        read = {c.topic: reader.deserialize(data, c.msgtype) for c, _, data in reader.messages()}
    assert read["/tb/battery"].voltage == 11.5
    assert (list(read["/tb/scan"].ranges), list(read["/load"].dimensions)) == ([2.0], [0.5])


BOUNDED = ["shape_msgs/msg/SolidPrimitive", "type_description_interfaces/msg/FieldType"]


@pytest.mark.parametrize(
    "kind", [topics.ARRAY, topics.TEXT, topics.STATUSES, topics.ODOMETRY, topics.SCAN, *BOUNDED]
)
def test_our_definitions_have_the_fields_of_the_standard_types(kind):
    from icl_robot.ros.definitions import definition

    pytest.importorskip(kind.partition("/")[0])
    standard, ours = get_typestore(Stores.ROS2_JAZZY), get_typestore(Stores.EMPTY)
    ours.register(get_types_from_msg(definition(kind), kind))
    assert ours.hash_rihs01(kind) == standard.hash_rihs01(kind)
