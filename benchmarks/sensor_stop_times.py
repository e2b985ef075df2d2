"""How long after each fault a robot with no floor, cruising in MuJoCo, is sent zero.

    python benchmarks/sensor_stop_times.py [--repeats N] [--only WORD]

This script relays the scan and the odometry, so that it can cut or spoil either. A cut counts from
the last message. A round takes about a minute.
"""

import argparse
import json
import math
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from geometry_msgs.msg import PoseStamped, Twist
from nav_msgs.msg import Odometry
from ros_graph import Graph
from sensor_msgs.msg import LaserScan
from sensor_policies import seeker
from stop_times import time_to_zero
from terminal import Terminal

from icl_robot.ros import motion
from icl_robot.ros.messages import ArrayPublisher
from icl_robot.runtime.watchdog.protocol import ZERO, Order, OrderType, Report
from icl_robot.runtime.watchdog.reasons import Reason

BASE = {"radius_m": 0.11, "speed_m_s": 0.22, "turn_rad_s": 2.0, "scan_pose": [-0.032, 0, 0]}
WATCHED_S = 1.0


class Relay:
    def __init__(self, node, kind, topic):
        self.edit, self.sent_s = self.unchanged, 0.0
        self._publisher = node.create_publisher(kind, f"/one/{topic}", motion.RECENT)
        node.create_subscription(kind, f"/one/raw_{topic}", self._pass_on, motion.RECENT)

    @staticmethod
    def unchanged(message):
        return message

    def _pass_on(self, message):
        if message := self.edit(message):
            self._publisher.publish(message)
            self.sent_s = time.monotonic()


class Robot:
    def __init__(self, graph, folder, lidar):
        self.graph, self.report, node = graph, None, graph.node
        graph.environment["HOME"] = str(folder)
        seeker(folder / "policy.onnx")
        robots = [{"name": "one", "policy": "policy.onnx"}]
        world = {"size_m": [200, 3], "lidar": lidar}
        raw = BASE | {"scan_topic": "raw_scan", "odom_topic": "raw_odom"}
        for name, base in (("drivers", raw), ("robot", BASE)):
            content = {"base": base, "robots": robots, "world": world}
            (folder / f"{name}.yaml").write_text(json.dumps(content))
        graph.command("sim", folder / "drivers.yaml", "--drivers-only", "--domain", graph.domain)
        self.launcher = graph.command("robot", folder / "robot.yaml", "one")
        self.scans, self.poses = Relay(node, LaserScan, "scan"), Relay(node, Odometry, "odom")
        self.sent = graph.listen(
            Twist, "/one/cmd_vel", lambda each: (time.monotonic(), motion.to_velocity(each) != ZERO)
        )
        self._orders = ArrayPublisher(node, f"/one/{motion.ORDER}", motion.RECENT)
        self._goals = node.create_publisher(PoseStamped, "/one/goal_pose", 1)
        motion.ArraySubscription(node, f"/one/{motion.REPORT}", Report.unpack, self._on_report)

    def _on_report(self, report, _):
        self.report = report

    def watch(self, seconds):
        until_s = time.monotonic() + seconds
        self.graph.wait(lambda: time.monotonic() > until_s)

    def cruise(self):
        goal = PoseStamped()
        goal.header.frame_id, goal.pose.position.x = "odom", 90.0
        self.sent.clear()
        while len(self.sent) < 25 or not all(moves for _, moves in self.sent[-25:]):
            if (report := self.report) and report.armed:
                self._goals.publish(goal)
            elif report:
                order_type = (
                    OrderType.RESET if report.arm_blocker is Reason.EMERGENCY else OrderType.ARM
                )
                self._orders.send(Order(report.token, 0, order_type))
            self.watch(0.1)

    def time(self, strike, undo=lambda: None, watched_s=WATCHED_S, since=None):
        self.cruise()
        struck_s = time.monotonic()
        strike()
        self.watch(watched_s)
        stopped_s = time_to_zero(self.sent, since() if since else struck_s)
        undo()
        return stopped_s


def faults(robot, terminal):
    def spoil(relay, edit, since=None):
        def undo():
            relay.edit = relay.unchanged

        return lambda: robot.time(lambda: setattr(relay, "edit", edit), undo, since=since)

    def cut(relay):
        return spoil(relay, lambda message: None, lambda: relay.sent_s)

    def all_nan(scan):
        scan.ranges = [math.nan] * len(scan.ranges)
        return scan

    def signal(name, suspend):
        def measure():
            robot.cruise()
            node = robot.launcher.node(name)
            return robot.time(node.suspend, node.resume) if suspend else robot.time(node.kill)

        return measure

    def command(*words):
        runs = []
        return lambda: robot.time(
            lambda: runs.append(robot.graph.command(*words)),
            lambda: robot.graph.exit_status(runs[-1]),
            watched_s=4,
        )

    def live_key():
        words = sys.executable, "-m", "icl_robot", "status", "--live"
        view = robot.graph.run(*words, **terminal.options(robot.graph.environment))
        robot.cruise()
        robot.graph.wait(lambda: terminal.shows("one +armed"))
        stopped_s = robot.time(lambda: terminal.type(" "), lambda: terminal.type("q"))
        robot.graph.wait(lambda: terminal.text() and view.poll() is not None)
        return stopped_s

    return {
        "scan stops": cut(robot.scans),
        "scan is all NaN": spoil(robot.scans, all_nan),
        "odometry stops": cut(robot.poses),
        "kill -9 agent": signal("sensor_agent", suspend=False),
        "SIGSTOP agent": signal("sensor_agent", suspend=True),
        "kill -9 watchdog": signal("watchdog", suspend=False),
        "SIGSTOP watchdog": signal("watchdog", suspend=True),
        "icl-robot stop NAME": command("stop", "one"),
        "icl-robot stop": command("stop"),
        "the live view's key": live_key,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--only", default="", help="The faults with this word in their name.")
    options = parser.parse_args()
    for lidar, rate_hz, only in (("ld06", 10, ""), ("lds01", 5, "scan")):
        with Graph() as graph, tempfile.TemporaryDirectory() as folder, Terminal() as terminal:
            for name, measure in faults(Robot(graph, Path(folder), lidar), terminal).items():
                if only in name and options.only in name:
                    times_s = [measure() for _ in range(options.repeats)]
                    row = {"fault": name, "lidar_hz": rate_hz, "zero_after_s": times_s}
                    print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
