"""A robot with no floor as real nodes: its agent, its watchdog and a mock base."""

import json
import math

import pytest
from sensor_policies import SEEKER, seeker, wrapped

from icl_robot.ros.launching.node_plan import NodePlan, parameters
from icl_robot.runtime.protocol import EstimatorUpdate
from icl_robot.runtime.sensor.protocol import AgentInfo, Decision, GoalResult, policy_id
from icl_robot.runtime.watchdog.protocol import ZERO, Report
from icl_robot.settings.robots import Base, WatchdogSettings
from icl_robot.settings.sensor_agent import SensorAgentSettings
from icl_robot.settings.world import MockBaseSettings

pytestmark = pytest.mark.ros
pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from geometry_msgs.msg import PoseStamped, Twist  # noqa: E402
from lifecycle_msgs.msg import Transition  # noqa: E402
from lifecycle_msgs.srv import ChangeState  # noqa: E402
from rosbags.highlevel import AnyReader  # noqa: E402
from sensor_msgs.msg import JointState, LaserScan  # noqa: E402
from std_msgs.msg import Empty, Float32, Float64MultiArray, String  # noqa: E402
from std_srvs.srv import Trigger  # noqa: E402
from tf_links import broadcast, needs_tf  # noqa: E402

from icl_robot.ros import messages, motion  # noqa: E402
from icl_robot.ros.launching.nodes import recorder_node  # noqa: E402

PATIENT = {"timeout_s": 1.0, "outage_s": 30}
"""A loaded machine stalls a node now and then."""
BASE = Base(radius_m=0.11, speed_m_s=0.22, turn_rad_s=2, scan_pose=(0, 0, 0), **PATIENT).mocked()


class Robot:
    def __init__(self, graph, policy):
        def packed(kind, topic, qos=messages.STREAM):
            unpack = lambda each: kind.unpack(*messages.contents(each))  # noqa: E731
            return graph.listen(Float64MultiArray, f"/tb/{topic}", unpack, qos)

        self.graph, body = graph, {"base": BASE, "rehearsal": True}
        self.reports = packed(Report, motion.REPORT, motion.RECENT)
        self.decisions = packed(Decision, "decision")
        self.results = graph.listen(
            String, "/tb/goal_result", lambda each: messages.from_text(GoalResult, each)
        )
        self.estimator_updates = graph.listen(
            DiagnosticArray, "/tb/estimator", EstimatorUpdate.unpack
        )
        self._echoes = graph.listen(PoseStamped, "/tb/agent/goal_pose")
        self._goals = graph.node.create_publisher(PoseStamped, "/tb/goal_pose", 1)
        self.base, self.watchdog, self.agent = (
            graph.start(NodePlan(f"{executable}_node", name, "/tb", parameters(settings)))
            for executable, name, settings in (
                ("mock_base", "base", MockBaseSettings(base=BASE)),
                ("watchdog", "watchdog", WatchdogSettings(**body)),
                ("sensor_agent", "agent", SensorAgentSettings(policy=str(policy.path), **body)),
            )
        )
        graph.meet(Empty, "/tb/heartbeat")
        graph.wait(lambda: self.reports and self.reports[-1].armed)

    def send(self, x, y, frame="odom"):
        goal, echoes = PoseStamped(), len(self._echoes)
        goal.header.frame_id, goal.pose.position.x, goal.pose.position.y = frame, x, y
        self.graph.wait(self._goals.get_subscription_count)
        self._goals.publish(goal)
        self.graph.wait(lambda: len(self._echoes) > echoes)

    def go(self, *goal):
        known = len(self.results)
        self.send(*goal)
        return self.graph.wait(lambda: self.results[known:])[0]

    def wait_until_moving(self):
        self.graph.wait(lambda: self.reports[-1].velocity != ZERO)


def test_it_reaches_refuses_and_cancels_goals_and_records_what_it_decided_from(
    graph, tmp_path, home, cli
):
    policy, bag = seeker(tmp_path / "policy.onnx"), tmp_path / "bag"
    recorder = graph.start(recorder_node(bag, "/", ["tb"], {}, "", follow=False))
    states = graph.listen(DiagnosticArray, "/tb/agent/state", lambda each: each.status, qos=10)
    robot = Robot(graph, policy)
    graph.wait(lambda: states and graph.node.count_subscribers("/tb/decision") == 2)
    graph.wait(lambda: graph.node.count_subscribers("/tb/agent/goal_pose"))
    graph.wait(lambda: graph.node.count_subscribers("/tb/mock/scan") == 3)

    refused = robot.go(1.0, 0.0, "warehouse")
    assert (refused.outcome, "'warehouse'" in refused.reason) == ("refused", True)
    assert {each.velocity for each in robot.reports} == {ZERO}
    graph.wait(lambda: "'warehouse'" in robot.agent.err())

    reached = robot.go(0.4, 0.2)
    assert (reached.outcome, reached.episode) == ("reached", 1)
    graph.wait(lambda: robot.estimator_updates and robot.reports[-1].still)
    assert abs(robot.reports[-1].pose.point - (0.4 + 0.2j)) < 0.16
    assert [each.step for each in robot.decisions] == list(range(reached.decisions))
    assert 0 < robot.estimator_updates[0].reward == robot.estimator_updates[0].estimate.mu <= 1
    seen = next(group for state in states for group in state if group.name == "observation")
    assert [each.key for each in seen.values] == [t["source"] for t in SEEKER["inputs"]["obs"]]
    graph.wait(lambda: ("sigma", "0.05") in [(x.key, x.value) for x in states[-1][0].values])

    robot.send(9.0, 0.0)
    robot.wait_until_moving()
    assert graph.call(Trigger, "/tb/cancel_goal").success
    graph.wait(lambda: robot.results[-1].outcome == "cancelled" and robot.reports[-1].still)

    robot.send(9.0, 0.0)
    robot.wait_until_moving()
    for name in ("DEACTIVATE", "CLEANUP", "CONFIGURE", "ACTIVATE"):
        transition = Transition(id=getattr(Transition, f"TRANSITION_{name}"))
        assert graph.call(ChangeState, "/tb/agent/change_state", transition=transition).success
    graph.wait(lambda: robot.results[-1].outcome == "interrupted" and not robot.reports[-1].armed)
    graph.wait(lambda: robot.reports[-1].armed)
    here = robot.reports[-1].pose.point
    assert robot.go(here.real, here.imag).outcome == "reached"
    for node in (robot.agent, recorder):
        node.terminate()
        assert graph.exit_status(node) == 0
    stored = json.loads((home / ".local/state/icl_robot/tb.estimator.json").read_text())
    assert stored["table"]["means"] == [robot.estimator_updates[0].reward]

    recorded = {}
    with AnyReader([bag]) as reader:
        for each, _, data in reader.messages():
            recorded.setdefault(each.topic, []).append(reader.deserialize(data, each.msgtype))
    info = AgentInfo.model_validate_json(recorded["/tb/agent/info"][-1].data)
    assert [each.topic for each in info.inputs] == ["/tb/mock/odom", "/tb/mock/scan"]
    for index, each in enumerate(info.inputs):
        stamps = (message.header.stamp for message in recorded[each.topic])
        used = {decision.stamps_s[index] for decision in robot.decisions}
        assert used <= {stamp.sec + stamp.nanosec * 1e-9 for stamp in stamps}
    assert len(recorded["/tb/decision"]) == len(robot.decisions)
    assert len(recorded["/tb/agent/goal_pose"]) == len(recorded["/tb/goal_result"]) == 5
    assert (bag / "policies" / f"{policy.sha256}.onnx").is_file()
    assert cli("replay", bag).exit_code == 0


def test_a_moving_robot_is_shadowed_swapped_and_rolled_back_and_its_bag_holds_it_all(
    graph, tmp_path
):
    old, new = seeker(tmp_path / "old.onnx"), seeker(tmp_path / "new.onnx", gain=2.0)
    (tmp_path / "cut.onnx").write_bytes(new.path.read_bytes()[:300])
    graph.start(recorder_node(tmp_path / "bag", "/", ["tb"], {}, "", follow=False))
    states = graph.listen(
        DiagnosticArray,
        "/tb/agent/state",
        lambda each: {g.name: {v.key: v.value for v in g.values} for g in each.status},
        qos=10,
    )
    shadows = graph.listen(Float64MultiArray, "/tb/shadow_decision")
    robot = Robot(graph, old)
    robot.send(100.0, 20.0)
    robot.wait_until_moving()

    def run(*words, status=0):
        process = graph.command(*words, cwd=tmp_path)
        assert graph.exit_status(process) == status, process.err()
        return process.out() + process.err()

    assert "tb refused, and goes on as before" in run("swap", "tb", "cut.onnx", status=1)
    assert "as a shadow" in run("swap", "tb", "new.onnx", "--shadow")
    graph.wait(lambda: shadows and "It disagreed" in states[-1].get("shadow", {}).get("text", ""))
    assert {each.policy for each in robot.decisions} == {policy_id(old.sha256)}
    assert "It runs new.onnx" in run("swap", "tb", "new.onnx")
    graph.wait(lambda: robot.decisions[-1].policy == policy_id(new.sha256))
    graph.wait(lambda: states[-1]["agent"]["policy"] == "new.onnx" and "shadow" not in states[-1])
    assert "Too few episodes to compare with old.onnx" in states[-1]["comparison"]["text"]
    old.path.unlink()
    assert "It runs old.onnx" in run("rollback", "tb")
    graph.wait(lambda: robot.decisions[-1].policy == policy_id(old.sha256))
    assert (robot.results, len({each.epoch for each in robot.reports if each.armed})) == ([], 1)
    graph.wait(lambda: len(list(tmp_path.glob("bag/policies/*.onnx"))) == 2)


def joint_policy(path, joint):
    """Its speed is a joint's position, and it publishes the square root of that."""
    term = {"source": "topic", "topic": "joints", "field": "position", "joints": [joint]}
    outputs = {"out": [{"target": "linear.x"}], "root": {"publish": "root"}}
    description = {"rate_hz": 20, "inputs": {"obs": [term | {"max_age_s": 1}]}, "outputs": outputs}
    signature = "(float[n,1] obs) => (float[n,1] out, float[n,1] root)"
    return wrapped(path, description, signature, "out = Identity(obs) root = Sqrt(obs)")


def publish_joints(graph):
    joints = JointState(name=["arm", "lever"], position=[9.0, 0.0625])
    publisher = graph.node.create_publisher(JointState, "/tb/joints", 1)
    return joints, graph.node.create_timer(0.05, lambda: publisher.publish(joints))


def test_a_stale_topic_is_named_and_a_nan_or_a_dead_watchdog_moves_nothing(graph, tmp_path):
    joints, timer = publish_joints(graph)
    roots = graph.listen(Float64MultiArray, "/tb/outputs/root", lambda each: list(each.data))
    sent = graph.listen(Twist, "/tb/mock/cmd_vel", motion.to_velocity, qos=10)
    robot = Robot(graph, joint_policy(tmp_path / "policy.onnx", "lever"))
    graph.wait(lambda: roots and sent and sent[-1].linear_m_s == 0.0625)
    assert roots[0] == [0.25]

    timer.cancel()
    graph.wait(lambda: "/tb/joints is stale" in robot.agent.err() and sent[-1] == ZERO)
    timer.reset()
    robot.wait_until_moving()

    joints.position[1] = -1.0
    (result,) = graph.wait(lambda: robot.results)
    assert (result.outcome, "NaN" in result.reason) == ("failed", True)
    graph.wait(lambda: robot.reports[-1].still)
    assert {each.linear_m_s for each in sent} == {0, 0.0625}
    assert not any(math.isnan(each[0]) for each in roots)

    robot.watchdog.kill()
    graph.exit_status(robot.watchdog)
    known = len(sent)
    graph.wait(lambda: len(sent) > known + 30)
    assert set(sent[known:]) == {ZERO}


@needs_tf
def test_a_goal_in_the_map_goes_through_tf_and_follows_its_corrections(graph, tmp_path):
    link = broadcast(graph, "/tf", "map", "odom", x=5.0, y=5.0, yaw=math.pi / 2)
    robot = Robot(graph, seeker(tmp_path / "policy.onnx"))
    robot.send(5.0, 5.8, "map")
    robot.wait_until_moving()
    link.transform.translation.x = 5.3
    assert graph.wait(lambda: robot.results)[0].outcome == "reached"
    assert robot.decisions[0].goal.point == pytest.approx(0.8)
    assert robot.decisions[-1].goal.point == pytest.approx(0.8 + 0.3j)
    assert "/tf has the frames 'map', 'odom'" in robot.go(1.0, 0.0, "world").reason


def test_doctor_tries_every_input_of_each_policy_live(graph, tmp_path):
    policies = {
        "tb": joint_policy(tmp_path / "joint.onnx", "levre"),
        "good": seeker(tmp_path / "seeker.onnx"),
        "deaf": joint_policy(tmp_path / "joint.onnx", "levre"),
    }
    robots = [{"name": name, "policy": str(policy.path)} for name, policy in policies.items()]
    scenario = tmp_path / "site.yaml"
    scenario.write_text(json.dumps({"base": BASE.model_dump(), "robots": robots}))
    publish_joints(graph)
    graph.node.create_publisher(Float32, "/good/reward", 1)
    graph.node.create_publisher(PoseStamped, "/goal_pose", 1)
    for name in ("tb", "good"):
        mock = parameters(MockBaseSettings(base=BASE))
        graph.start(NodePlan("mock_base_node", "base", f"/{name}", mock))
        graph.wait(lambda name=name: graph.node.count_publishers(f"/{name}/mock/scan"))
    doctor = graph.command("doctor", scenario, "--json")
    assert graph.exit_status(doctor) == 1, doctor.err()
    found = json.loads(doctor.out())
    text = "\n".join(found["findings"])
    assert "has no joint 'levre'. Did you mean 'lever'?" in text
    assert "/deaf/joints, where nothing arrives. Start its source. Topics like it: /tb/j" in text
    assert sum("/deaf/mock/scan" in each for each in found["findings"]) == 1
    assert "/good/reward: it is sent as std_msgs/msg/Float32" in text
    assert "Tool Properties to /good/goal_pose" in text
    assert "inputs of /good" not in text
    rates = {each["topic"]: each["rate_hz"] for each in found["inputs"]}
    assert rates["/good/mock/scan"] == pytest.approx(10, rel=0.5)
    assert found["mounts"][0]["source"] == "scan_pose"


@needs_tf
def test_doctor_holds_a_scan_pose_against_tf(graph, tmp_path):
    scenario = tmp_path / "site.yaml"
    scenario.write_text(json.dumps({"base": BASE.model_dump(), "robots": [{"name": "tb"}]}))
    scans = graph.listen(LaserScan, "/tb/mock/scan", qos=motion.RECENT)
    graph.start(NodePlan("mock_base_node", "base", "/tb", parameters(MockBaseSettings(base=BASE))))
    frame = graph.wait(lambda: scans)[0].header.frame_id
    broadcast(graph, "/tf_static", "base_link", frame, x=0.05, yaw=math.pi / 2, roll=math.pi)
    doctor = graph.command("doctor", scenario)
    assert graph.exit_status(doctor) == 1
    assert "/tb/mock/scan is from a lidar at [0.0, 0.0, 0.0], by scan_pose." in doctor.out()
    assert "but TF has it at [0.05, 0.0, 90.0], upside down." in doctor.out()
