"""Scan to cmd_vel through ROS: our agent and watchdog beside the two nodes that a user would write.

    python benchmarks/scan_latency.py [MODEL.onnx] [--seconds 60]

MODEL takes 40 beams, the goal's distance and bearing and its last output, and gives a speed and a
turn. By default it is a network of 44, 512, 512 and 2 units with random weights.

One probe plays four robots' drivers at once: 360 beams at 10 Hz, each robot in turn, and odometry
at about 30 Hz on a phase of its own. It times from just before it publishes a scan until it has the
velocity that answers it. `echo` is one node that answers at once: the least that ROS takes.
`relay` is that node and a second that passes its answer on: the least with a separate watchdog.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from array import array
from pathlib import Path

import numpy as np

RATE_HZ, ODOMETRY_HZ = 9.97, 29.3
"""Not round, so that scans meet the odometry and the watchdog's tick at every phase."""
WARM_UP_S = 3
DESCRIPTION = """
rate_hz: 10
inputs:
  {input}:
    - {{source: scan, angles_deg: [0, 359.8], beams: 40, max_m: 3.5, scale: 0.285714}}
    - {{source: goal_distance, scale: 0.16836, clip: [0, 1]}}
    - {{source: goal_bearing, scale: 0.31831}}
    - {{source: last_output}}
outputs:
  {output}:
    - {{target: linear.x, scale: 0.11, offset: 0.11}}
    - {{target: angular.z, scale: 2}}
"""
BASE = {"radius_m": 0.11, "speed_m_s": 0.22, "turn_rad_s": 2.0, "scan_pose": [-0.032, 0, 0]}
GOAL = 1000.0, 0.0


def plain_policy(model):
    """rclpy.spin, typed messages and numpy. One thread suits onnxruntime best at this size."""
    import onnxruntime
    import rclpy
    from geometry_msgs.msg import Twist
    from nav_msgs.msg import Odometry
    from rclpy.qos import qos_profile_sensor_data
    from sensor_msgs.msg import LaserScan

    rclpy.init()
    node = rclpy.create_node("policy", namespace="plain")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    name, last = session.get_inputs()[0].name, {"pose": None, "output": np.zeros(2)}
    velocities = node.create_publisher(Twist, "cmd_vel_in", 10)

    def on_scan(scan):
        if not (pose := last["pose"]):
            return
        ranges = np.nan_to_num(np.array(scan.ranges), nan=3.5, posinf=3.5)
        ranges[ranges < scan.range_min] = 3.5
        beams = ranges[np.linspace(0, len(ranges) - 1, 40).astype(int)].clip(0, 3.5) / 3.5
        x, y = GOAL[0] - pose.position.x, GOAL[1] - pose.position.y
        yaw = 2 * math.atan2(pose.orientation.z, pose.orientation.w)
        bearing = math.remainder(math.atan2(y, x) - yaw, math.tau)
        goal = [min(math.hypot(x, y) * 0.16836, 1), bearing / math.pi]
        observation = np.concatenate([beams, goal, last["output"]]).astype(np.float32)
        last["output"] = speed, turn = session.run(None, {name: observation[None]})[0][0]
        twist = Twist()
        twist.linear.x, twist.angular.z = float(0.11 * speed + 0.11), float(2 * turn)
        velocities.publish(twist)

    node.create_subscription(Odometry, "odom", lambda m: last.update(pose=m.pose.pose), 10)
    node.create_subscription(LaserScan, "scan", on_scan, qos_profile_sensor_data)
    rclpy.spin(node)


def plain_stop_zone():
    """Passes each velocity on, but with no speed while something is within 0.3 m ahead."""
    import rclpy
    from geometry_msgs.msg import Twist
    from rclpy.qos import qos_profile_sensor_data
    from sensor_msgs.msg import LaserScan

    rclpy.init()
    node, last = rclpy.create_node("stop_zone", namespace="plain"), {"blocked": True}
    velocities = node.create_publisher(Twist, "cmd_vel", 10)

    def on_scan(scan):
        ranges = np.array(scan.ranges)
        ahead = np.cos(scan.angle_min + scan.angle_increment * np.arange(len(ranges))) > 0.7
        last["blocked"] = bool((ahead & (ranges > scan.range_min) & (ranges < 0.3)).any())

    def on_velocity(twist):
        if last["blocked"]:
            twist.linear.x = 0.0
        velocities.publish(twist)

    node.create_subscription(LaserScan, "scan", on_scan, qos_profile_sensor_data)
    node.create_subscription(Twist, "cmd_vel_in", on_velocity, 10)
    rclpy.spin(node)


def echo(namespace="echo", topic="cmd_vel"):
    import rclpy
    from geometry_msgs.msg import Twist
    from rclpy.qos import qos_profile_sensor_data
    from sensor_msgs.msg import LaserScan

    from icl_robot.ros.spinning import make_executor

    rclpy.init()
    node, executor, twist = rclpy.create_node("echo", namespace=namespace), make_executor(), Twist()
    velocities = node.create_publisher(Twist, topic, 10)

    def on_scan(scan):
        twist.angular.z = scan.ranges[0] / 10
        velocities.publish(twist)

    node.create_subscription(LaserScan, "scan", on_scan, qos_profile_sensor_data)
    executor.add_node(node)
    while True:
        executor.spin_once(timeout_sec=0.1)


def relay():
    """Passes each velocity's bytes on, unread."""
    import rclpy
    from geometry_msgs.msg import Twist

    from icl_robot.ros.spinning import make_executor

    rclpy.init()
    node, executor = rclpy.create_node("relay", namespace="relay"), make_executor()
    velocities = node.create_publisher(Twist, "cmd_vel", 10)
    node.create_subscription(Twist, "cmd_vel_in", velocities.publish, 10, raw=True)
    executor.add_node(node)
    while True:
        executor.spin_once(timeout_sec=0.1)


class Driver:
    """A base that does as it is told, in a square room that moves on when it nears a wall."""

    def __init__(self, node, name):
        from geometry_msgs.msg import Twist
        from nav_msgs.msg import Odometry
        from rclpy.qos import qos_profile_sensor_data
        from sensor_msgs.msg import LaserScan

        from icl_robot.runtime.geometry import Pose

        self.seconds, self.unanswered = [], 0
        self._random, self._pose, self._moved_s = np.random.default_rng(0), Pose(0, 0), time.time()
        self._velocity, self._centre = (0.0, 0.0), 0j
        self._sent_s = self._answer = None
        self._odometry = Odometry()
        self._scan = LaserScan(angle_increment=math.tau / 360, range_min=0.12, range_max=3.5)
        self._poses = node.create_publisher(Odometry, f"{name}/odom", 10)
        self._scans = node.create_publisher(LaserScan, f"{name}/scan", qos_profile_sensor_data)
        node.create_subscription(Twist, f"{name}/cmd_vel", self._on_velocity, 10)

    def send_odometry(self):
        from icl_robot.ros.motion import fill_odometry
        from icl_robot.runtime.watchdog.locator import Reading

        self._move()
        fill_odometry(self._odometry, Reading(self._pose, self._moved_s, "odom"))
        self._poses.publish(self._odometry)

    def send_scan(self):
        """A scan counts as answered only by the velocity that then stood until the next."""
        if self._answer and self._answer[1] == self._velocity:
            self.seconds.append(self._answer[0])
        else:
            self.unanswered += 1
        point, heading_rad = self._pose
        if abs(point - self._centre) > 1:
            self._centre = point
        at, rays = (
            point - self._centre,
            np.exp(1j * (heading_rad + np.radians(np.arange(360)) + 1e-9)),
        )
        sides = ((at.real, rays.real), (at.imag, rays.imag))
        walls = np.minimum(*((2 - np.sign(along) * x) / np.abs(along) for x, along in sides))
        ranges, stamp = walls + self._random.normal(0, 0.01, 360), self._scan.header.stamp
        self._scan.ranges = array("f", ranges.tolist())
        stamp.sec, stamp.nanosec = divmod(time.time_ns(), 10**9)
        self._answer, self._sent_s = None, time.perf_counter()
        self._scans.publish(self._scan)

    def _on_velocity(self, twist):
        now, velocity = time.perf_counter(), (twist.linear.x, twist.angular.z)
        if velocity != self._velocity and self._sent_s and not self._answer:
            self._answer = now - self._sent_s, velocity
        self._move()
        self._velocity = velocity

    def _move(self):
        now = time.time()
        self._pose, self._moved_s = self._pose.after(*self._velocity, now - self._moved_s), now


def measure(seconds):
    import gc

    import rclpy
    from geometry_msgs.msg import PoseStamped

    from icl_robot.ros.spinning import make_executor

    rclpy.init()
    node, executor = rclpy.create_node("probe"), make_executor()
    executor.add_node(node)
    drivers = {name: Driver(node, name) for name in ("sim/ours", "plain", "echo", "relay")}
    goals, goal = node.create_publisher(PoseStamped, "sim/ours/goal_pose", 1), PoseStamped()
    goal.header.frame_id, (goal.pose.position.x, goal.pose.position.y) = "odom", GOAL
    began_s, events = time.monotonic(), []
    for turn, driver in enumerate(drivers.values()):
        for rate_hz, send in ((RATE_HZ, driver.send_scan), (ODOMETRY_HZ, driver.send_odometry)):
            events.append([began_s + turn / len(drivers) / rate_hz, 1 / rate_hz, send])

    def play(for_s):
        until_s = time.monotonic() + for_s
        while (now := time.monotonic()) < until_s:
            event = min(events, key=lambda each: each[0])
            if event[0] > now:
                executor.spin_once(timeout_sec=event[0] - now)
            else:
                event[0] += event[1]
                event[2]()

    while not all(len(driver.seconds) > RATE_HZ * WARM_UP_S for driver in drivers.values()):
        if time.monotonic() > began_s + 90:
            sys.exit("A robot never moved.")
        goals.publish(goal)
        play(0.5)
    for driver in drivers.values():
        driver.seconds, driver.unanswered = [], 0
    gc.disable()
    play(seconds)
    figures = {}
    for name, driver in drivers.items():
        name = name.removeprefix("sim/")
        figures[name] = median, tail = 1e3 * np.percentile(driver.seconds, [50, 99])
        print(
            f"{name:6} median {median:.3f} ms, p99 {tail:.3f} ms over {len(driver.seconds)} scans; "
            f"{driver.unanswered} more changed nothing or were not answered"
        )
    for name in ("ours", "echo", "relay"):
        median, tail = figures["plain"] / figures[name]
        print(f"{name:6} is {median:.2f} and {tail:.2f} times lower than plain.")


def random_model(path):
    from onnx import TensorProto, helper, numpy_helper, save

    random, nodes, weights, name = np.random.default_rng(0), [], [], "obs"
    for layer, (size, units) in enumerate(((44, 512), (512, 512), (512, 2))):
        matrix = random.normal(0, size**-0.5, (size, units)).astype(np.float32)
        weights.append(numpy_helper.from_array(matrix, f"w{layer}"))
        nodes.append(helper.make_node("MatMul", [name, f"w{layer}"], [f"sum{layer}"]))
        name = "out" if units == 2 else f"hidden{layer}"
        nodes.append(helper.make_node("Tanh" if units == 2 else "Relu", [f"sum{layer}"], [name]))
    ends = (("obs", 44), ("out", 2))
    obs, out = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, s])] for n, s in ends)
    graph = helper.make_graph(nodes, "random", obs, out, weights)
    save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def wrap(model, folder):
    import onnx
    from timing import timed

    graph = onnx.load(model).graph
    description, policy = folder / "description.yaml", folder / "policy.onnx"
    description.write_text(
        DESCRIPTION.format(input=graph.input[0].name, output=graph.output[0].name)
    )
    timed("wrap", model, description, "--out", policy)
    return policy


def main(folder):
    from node_processes import node_command, stop

    from icl_robot.ros.launching import claims
    from icl_robot.ros.launching.node_plan import NodePlan, parameters
    from icl_robot.settings.robots import WatchdogSettings
    from icl_robot.settings.sensor_agent import SensorAgentSettings

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    given = parser.parse_args()
    model = given.model or random_model(folder / "model.onnx")
    # These two arm the watchdog with no operator, and change nothing else.
    body = {"base": BASE, "rehearsal": True, "physics": True, "state_folder": folder}
    agent = SensorAgentSettings(policy=str(wrap(model, folder)), progress_timeout_s=1e6, **body)
    ours = [
        NodePlan("watchdog_node", "watchdog", "/sim/ours", parameters(WatchdogSettings(**body))),
        NodePlan("sensor_agent_node", "agent", "/sim/ours", parameters(agent)),
    ]
    domain, claim = claims.claim_domain()
    claims.isolate(domain)
    del os.environ["FASTDDS_DEFAULT_PROFILES_FILE"]  # a robot has no simulation's profile
    commands = [node_command(node) for node in ours]
    commands += [[sys.executable, __file__, name, str(model)] for name in NODES]
    nodes = [subprocess.Popen(words) for words in commands]
    try:
        measure(given.seconds)
    finally:
        for node in nodes[len(ours) :]:
            node.kill()  # rclpy.spin answers a gentler signal with a traceback
        stop(nodes)
        claim.close()


NODES = {
    "policy": plain_policy,
    "stop_zone": lambda _: plain_stop_zone(),
    "echo": lambda _: echo(),
    "echo_to_relay": lambda _: echo("relay", "cmd_vel_in"),
    "relay": lambda _: relay(),
}

if __name__ == "__main__":
    if len(sys.argv) == 3 and sys.argv[1] in NODES:
        NODES[sys.argv[1]](sys.argv[2])
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
