"""Real processes. The timeout is long, so that a busy machine causes no stop of its own."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.ros
BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
BASE = {
    "radius_m": 0.11,
    "timeout_s": 1.0,
    "delay_s": 0.06,
    "speed_m_s": 1.0,
    "acceleration_m_s2": 8,
    "turn_rad_s": 6,
    "turn_acceleration_rad_s2": 40,
    "pose_error_m": 0.1,
    "arrival_m": 0.1,
    "odometry_range_m": 1e6,
    "outage_s": 2,
    "scan_pose": [0, 0, 0],
    **dict.fromkeys(("placement_m", "placement_deg", "distance_drift", "turn_drift"), 0),
}


def scenario(folder, **base):
    robots = [
        {"name": name, "policy": "coin_icl", "rate_hz": 0, "start": {"cell": cell}}
        for name, cell in (("one", [3, 2]), ("two", [4, 5]))
    ]
    content = {"game": "coin", "room": {"cell_m": 3.2}, "base": BASE | base, "robots": robots}
    (folder / "lab.yaml").write_text(json.dumps(content))
    return folder / "lab.yaml"


def start(graph, node):
    """In a session of its own, as a launcher does it: Linux shares the processor out by session."""
    from ros_graph import node_command

    return graph.run(*node_command(node), start_new_session=True)


def mock_base(graph, name, **base):
    from icl_robot.ros.launching.node_plan import NodePlan

    given = {"base": json.dumps(BASE | base)}
    return start(graph, NodePlan("mock_base_node", "base", f"/{name}", given))


class Robot:
    def __init__(self, graph, path, name):
        from geometry_msgs.msg import Twist

        from icl_robot.ros import motion
        from icl_robot.runtime.watchdog.protocol import ZERO, Report

        self.graph, self.report = graph, None
        self.base, self.launcher = mock_base(graph, name), graph.command("robot", path, name)
        self.moves = graph.listen(
            Twist, f"/{name}/cmd_vel", lambda m: motion.to_velocity(m) != ZERO
        )
        topic = f"/{name}/{motion.REPORT}"
        motion.ArraySubscription(
            graph.node, topic, Report.unpack, lambda new, _: setattr(self, "report", new)
        )

    def wait_until_it_moves(self):
        self.moves.clear()
        self.graph.wait(lambda: self.moves[-3:] == [True] * 3)

    def wait_for_zeros(self):
        self.moves.clear()
        self.graph.wait(lambda: self.moves[-10:] == [False] * 10)


def operate(graph, *words):
    run = graph.command(*words)
    return graph.exit_status(run), run.out() + run.err()


def test_a_robot_moves_only_when_armed_and_each_fault_stops_it(graph, tmp_path):
    from std_msgs.msg import Bool

    path = scenario(tmp_path)
    floor = graph.command("floor", path)
    one, two = robots = [Robot(graph, path, name) for name in ("one", "two")]

    def arm(*words):
        graph.wait(lambda: all(r.report and (r.report.armed or r.report.still) for r in robots))
        status, said = operate(graph, "arm", *words)
        assert status == 0, said

    graph.wait(lambda: all(r.report and r.report.arm_blocker.name == "UNPLACED" for r in robots))
    assert set(one.moves) == {False}
    status, said = operate(graph, "arm")
    assert (status, "Place it on its start cell" in said) == (1, True)
    arm("--at-start")

    one.wait_until_it_moves()
    drive = one.launcher.node("drive")
    drive.suspend()
    graph.wait(lambda: one.report.arm_blocker.name == "DRIVE_SILENT")
    one.wait_for_zeros()
    drive.resume()
    graph.wait(lambda: not one.report.arm_blocker)
    # Near the end of a move, its last velocity takes it to the edge before the timeout.
    assert one.report.cause.name in ("DRIVE_SILENT", "STRAYED")
    assert (one.report.armed, any(one.moves[-10:])) == (False, False)
    arm()

    one.wait_until_it_moves()
    button = graph.node.create_publisher(Bool, "/emergency_stop", 10)
    graph.wait(
        lambda: button.publish(Bool(data=True)) or not (one.report.armed or two.report.armed)
    )
    one.wait_for_zeros()
    graph.wait(
        lambda: re.search("one is disarmed: [^\n]*An emergency stop is latched", floor.err())
    )
    process = one.report.process
    one.launcher.node("watchdog").kill()
    graph.wait(lambda: one.report.process != process)
    assert (one.report.armed, one.report.arm_blocker.name) == (False, "EMERGENCY")
    assert operate(graph, "reset", "one", "two")[0] == 0
    graph.wait(lambda: one.report.arm_blocker.name == "UNPLACED")
    assert floor.poll() is None


def test_the_drive_and_the_watchdog_each_send_zero_when_the_other_cannot(graph, tmp_path):
    path = scenario(tmp_path)
    graph.command("floor", path)
    one, two = robots = [Robot(graph, path, name) for name in ("one", "two")]
    graph.wait(lambda: all(r.report and r.report.arm_blocker.name == "UNPLACED" for r in robots))
    assert operate(graph, "arm", "--at-start")[0] == 0
    graph.wait(lambda: all(robot.moves[-3:] == [True] * 3 for robot in robots))
    one.launcher.node("watchdog").suspend()
    orphans = two.launcher.children()
    two.launcher.node("drive").kill()
    two.launcher.kill()
    one.wait_for_zeros()
    graph.wait(lambda: not any(alive(node) for node in orphans) and not two.moves[-1])


def test_ctrl_z_in_the_floors_terminal_stops_the_robots(graph, tmp_path, terminal):
    path = scenario(tmp_path)
    floor = graph.command("floor", path, **terminal.options(graph.environment))
    robots = [Robot(graph, path, name) for name in ("one", "two")]
    graph.node.create_timer(0.05, terminal.text)  # a terminal that nobody reads blocks its writers
    graph.wait(lambda: all(r.report and r.report.arm_blocker.name == "UNPLACED" for r in robots))
    assert operate(graph, "arm", "--at-start")[0] == 0
    robots[0].wait_until_it_moves()
    terminal.type("\x1a")
    assert graph.exit_status(floor) == 128 + signal.SIGTSTP
    graph.wait(lambda: not any(r.report.armed or any(r.moves[-10:]) for r in robots))


def test_the_drive_and_the_watchdog_share_no_lock_that_a_frozen_one_could_hold(graph, tmp_path):
    one = Robot(graph, scenario(tmp_path), "one")
    graph.wait(lambda: one.report and one.report.arm_blocker.name == "UNPLACED")
    graph.wait(lambda: graph.node.count_publishers("/one/drive/command"))

    def listens_in_shared_memory(process):
        return any(re.match(r"/dev/shm/fast.*_port", each.path) for each in process.open_files())

    nodes = one.base, one.launcher.node("drive"), one.launcher.node("watchdog")
    assert list(map(listens_in_shared_memory, nodes)) == [True, False, False]


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_stop_is_confirmed_and_ctrl_z_ends_the_watchdog_with_a_zero(graph, tmp_path):
    one = Robot(graph, scenario(tmp_path), "one")
    graph.wait(lambda: one.report)
    assert operate(graph, "stop") == (0, "one has stopped.\n")
    process = one.report.process
    one.launcher.node("watchdog").send_signal(signal.SIGTSTP)
    graph.wait(lambda: one.report.process != process)
    assert (one.report.arm_blocker.name, any(one.moves)) == ("EMERGENCY", False)


def test_a_rehearsal_moves_on_simulated_time_and_says_that_it_waits_for_it(graph, tmp_path):
    from rosgraph_msgs.msg import Clock
    from std_msgs.msg import Float64MultiArray

    from icl_robot.ros import messages
    from icl_robot.ros.launching import plan
    from icl_robot.runtime.protocol import Observation
    from icl_robot.settings.scenario import LaunchRequest

    started = {}
    for node in plan.simulation(LaunchRequest(scenario=str(scenario(tmp_path)))):
        node.parameters["use_sim_time"] = True
        started[node.name] = start(graph, node)
    graph.wait(lambda: "Waiting for /clock" in started["watchdog"].err())
    told = graph.listen(
        Float64MultiArray,
        "/sim/one/observation",
        lambda m: Observation.unpack(*messages.contents(m)),
    )
    clock, began_s = graph.node.create_publisher(Clock, "/clock", 10), time.monotonic()

    def tick():
        message = Clock()
        nanoseconds = round(0.7e9 * (time.monotonic() - began_s))
        message.clock.sec, message.clock.nanosec = divmod(nanoseconds, 10**9)
        clock.publish(message)

    graph.node.create_timer(0.01, tick)
    graph.wait(lambda: told and told[-1].step and (told[-1].values[:64] == 2).argmax() != 26)


def test_the_shipped_rehearsal_ends_each_move_where_the_floor_believes(graph):
    run = graph.run(sys.executable, BENCHMARKS / "rehearsal.py", "--episodes", 1, "--fast")
    assert graph.exit_status(run, 250) == 0, run.err()
    figures = json.loads(run.out())
    assert figures["moves"] == 20 or figures["cut_short"], "a starved node rightly stops a robot"
    assert figures["moves_ended_in_another_cell"] == 0
    assert figures["least_gap_between_footprints_m"] > 0


@pytest.mark.parametrize("source", ["mocap", "amcl"])
def test_a_map_frame_pose_locates_the_robot_and_a_lost_body_does_not(graph, tmp_path, source):
    from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped

    one = Robot(graph, scenario(tmp_path, pose=source), "one")
    message = PoseStamped() if source == "mocap" else PoseWithCovarianceStamped()
    topic = "/one/pose" if source == "mocap" else "/one/amcl_pose"
    publisher = graph.node.create_publisher(type(message), topic, 1)
    pose = getattr(message.pose, "pose", message.pose)
    pose.position.x, pose.orientation.z, pose.orientation.w = 6.4, 1.0, 0.0
    message.header.frame_id = "map"

    def publish():
        message.header.stamp = graph.node.get_clock().now().to_msg()
        publisher.publish(message)

    graph.node.create_timer(0.05, publish)
    graph.wait(lambda: one.report and one.report.located)
    point, heading_rad = one.report.pose
    assert (point, abs(heading_rad)) == pytest.approx((6.4, 3.14), abs=0.1)
    pose.orientation.z = 0.0
    graph.wait(lambda: not one.report.located)


def test_the_doctor_names_each_fault_and_its_fix(graph, tmp_path):
    from geometry_msgs.msg import Twist
    from rclpy.qos import DurabilityPolicy, QoSProfile
    from std_msgs.msg import Float64MultiArray

    path = scenario(tmp_path)
    mock_base(graph, "one", stamped=True, odom_topic="wheel_odom")
    mock_base(graph, "two")
    launchers = [graph.command("robot", path, name) for name in ("one", "two")]
    graph.node.create_publisher(Twist, "/two/cmd_vel", 1)
    graph.node.create_publisher(Float64MultiArray, "/one/action", 1)
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    graph.node.create_subscription(Twist, "/two/cmd_vel", lambda _: None, latched)
    graph.wait(lambda: "Nothing is arriving on /one/odom" in launchers[0].err())
    graph.wait(lambda: "Nothing is arriving on /two/grant" in launchers[1].err())
    doctor = graph.command("doctor", path, "--json")
    assert graph.exit_status(doctor) == 1
    found = json.loads(doctor.out())
    assert found["policies"][0]["test_vectors"]
    for parts in (
        ("Type mismatch on /one/cmd_vel", "Set `stamped: true`"),
        ("Nothing is arriving on /one/odom", "/one/wheel_odom"),
        ("Two controllers: /probe can drive /two/cmd_vel",),
        ("Two controllers: /one/agent, /probe", "Stop all but one agent"),
        ("QoS mismatch on /two/cmd_vel", "setting of /probe"),
        ("/two/watchdog says", "Start the floor"),
    ):
        assert any(all(part in text for part in parts) for text in found["findings"]), parts
    assert not any("/two/odom" in text.partition(" Topics")[0] for text in found["findings"])


def test_the_doctor_finds_a_policy_that_this_computer_cannot_run(cli, tmp_path):
    assert cli("doctor", "--offline").exit_code == 0
    path = tmp_path / "gpu.yaml"
    path.write_text("game: coin\nrobots: [{policy: coin_icl, providers: [NoSuchProvider]}]")
    result = cli("doctor", path, "--offline")
    assert result.exit_code == 1
    assert "no execution provider 'NoSuchProvider'" in result.output


def test_three_hosts_play_through_loss_and_skew_and_recover_from_a_partition(graph):
    tools = all(shutil.which(tool, path=f"{os.defpath}:/usr/sbin") for tool in ("ip", "nft"))
    able = tools and list(Path("/usr/lib").glob("*/faketime"))
    able = able and not subprocess.run(["unshare", "-rn", "true"], check=False).returncode
    if not able and not os.environ.get("CI"):
        pytest.skip("needs iproute2, nftables, libfaketime and network namespaces")
    words = ["--episodes", 0, "--timeout-s", 1, "--outage-s", 1, "--partition-s", 3]
    run = graph.run(sys.executable, BENCHMARKS / "bad_network.py", *words)
    try:
        assert graph.exit_status(run, 250) == 0, run.err()
    finally:
        if run.poll() is None:
            run.kill()
    figures = json.loads(run.out())
    assert figures["skews_h"] == [1, -1]
    assert figures["causes"] == ["FLOOR_LOST"] * 2
    assert figures["armed_after_healing"] == [False] * 2
    assert (figures["moved_after_arming_again"], figures["floor_restarted"]) == (True, False)
