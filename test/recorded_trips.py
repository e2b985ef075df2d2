"""A robot that follows its sensors, as the list of what it and its drivers publish."""

import math
from dataclasses import replace

import numpy as np
from lidars import scan_of
from recorded_run import START_NS, STORE, encode
from rosbags import rosbag2
from rosbags.typesys import get_types_from_msg

from icl_robot.recording.bag.topics import ODOMETRY, POSE, SCAN
from icl_robot.recording.sensor.trial import reading_of
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.protocol import EstimatorUpdate
from icl_robot.runtime.sensor.controller import SensorController
from icl_robot.runtime.sensor.inputs import Inputs, Sensors
from icl_robot.runtime.sensor.protocol import AgentInfo, Decision, GoalResult, policy_id
from icl_robot.runtime.watchdog.protocol import ZERO, Command
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.runtime.watchdog.watchdog import Watchdog
from icl_robot.sensing.readings import Odometry
from icl_robot.sensing.scan import Mount, Scan
from icl_robot.settings.robots import Base, WatchdogSettings

BASE = Base(radius_m=0.11, speed_m_s=0.22, turn_rad_s=2, scan_pose=(-0.032, 0, 180))
MOUNT = Mount.of(BASE)
STEP_S, STAMPS_BEHIND_S = 0.05, 21 * 86400
LOAD = "site_msgs/msg/Load"
"""A type that only the bag defines, with no header."""
STORE.register(get_types_from_msg("uint8 EMPTY=0\nfloat32 mass_kg\n", LOAD))


def new(kind, *fields):
    return STORE.types[kind if "/" in kind else f"geometry_msgs/msg/{kind}"](*fields)


def header(time_s, frame):
    stamp = divmod(START_NS + round((time_s - STAMPS_BEHIND_S) * 1e9), 10**9)
    return new("std_msgs/msg/Header", new("builtin_interfaces/msg/Time", *stamp), frame)


def turned(yaw_rad):
    return new("Quaternion", 0, 0, math.sin(yaw_rad / 2), math.cos(yaw_rad / 2))


def placed(pose):
    return new("Pose", new("Point", pose.point.real, pose.point.imag, 0), turned(pose.heading_rad))


def twist(linear=0, angular=0, _=0):
    return new("Twist", new("Vector3", linear, 0, 0), new("Vector3", 0, 0, angular))


def goal_at(point, frame="odom"):
    return new(POSE, header(0, frame), placed(Pose(point, 0)))


def link(parent, child, x, y, rotation):
    transform = new("Transform", new("Vector3", x, y, 0), rotation)
    stamped = new("TransformStamped", header(0, parent), child, transform)
    return new("tf2_msgs/msg/TFMessage", [stamped])


def sensors(time_s, pose, step):
    """Odometry whose twist stays zero, a lidar of 5 Hz that faces backwards, and a load."""
    zeros = np.zeros(36)
    parts = (
        new("PoseWithCovariance", placed(pose), zeros),
        new("TwistWithCovariance", twist(), zeros),
    )
    yield "odom", new(ODOMETRY, header(time_s, "odom"), "base_link", *parts)
    if step % 4 == 0:
        scan = scan_of((pose.point.real, pose.point.imag, pose.heading_rad), MOUNT)
        geometry = np.float32([0, 6.27, scan.angle_increment, 0, 0.2, 0.12, 3.5]).tolist()
        yield "scan", new(SCAN, header(time_s, "laser"), *geometry, scan.ranges, scan.ranges[:0])
        yield "load", new(LOAD, float(step % 3))


class Player:
    """One policy on the robot's sensors."""

    def __init__(self, policy, shared, name):
        self.policy, self.controller = policy, SensorController(policy, 7, base=BASE)
        self.inputs, self.shared, self.episode = Inputs(policy.description, shared), shared, None
        self.listed = [
            {"name": key, "topic": f"/{name}/{each.topic}", "message_type": ""}
            for key, each in self.inputs.listed()
        ]

    def decide(self, episode, goal, time_s):
        if self.episode != episode:
            self.episode = self.controller.reset(episode).number
        step, made = self.controller.episode.step, self.controller.step(self.inputs.readings(goal))
        return Decision(
            9, episode, step, policy_id(self.policy.sha256), time_s, self.shared.reading.pose, goal,
            MOUNT, made.velocity, *self.inputs.used(time_s), made.observation, made.output,
        )  # fmt: skip


def introduce(time_s, robot, shadow):
    facts = {"inputs": robot.listed, "policy": robot.policy.sha256}
    yield time_s, "policy", robot.controller.identity()
    if shadow:
        facts |= {"shadow_inputs": shadow.listed, "shadow_policy": shadow.policy.sha256}
        yield time_s, "shadow_policy", shadow.controller.identity()
    yield time_s, "agent/info", AgentInfo(run=9, rate_hz=10, base=BASE, **facts)


def play(policy, goals=(0.5 + 0.2j, -0.3j), name="tb", decisions=20, candidate=None):
    """(time, topic, content) of each message. The robot is held during decisions 5 to 9.

    A candidate is a shadow until decision 12 of the first goal, and then takes over until 16.
    """
    shared = Sensors(BASE)
    players = [Player(each, shared, name) for each in (policy, candidate) if each]
    robot, shadow = [*players, None][:2]
    said = [*introduce(0, robot, shadow)]
    report = Watchdog(WatchdogSettings(base=BASE)).tick(0)._replace(armed=True)
    pose, velocity, hold = Pose(0j, 1.0), ZERO, Reason.NONE
    for step in range(6 + 2 * decisions * len(goals)):
        time_s, pose = step * STEP_S, pose.after(velocity.planar, velocity.angular_rad_s, STEP_S)
        for topic, message in sensors(time_s, pose, step):
            said.append((time_s, topic, message))
            if topic == "odom":
                shared.on_pose(reading_of(message), time_s)
                shared.on_odometry(Odometry.from_message(message), time_s)
            elif topic == "scan":
                shared.on_scan(Scan.from_message(message), MOUNT, time_s)
            for each in (player for player in players if topic in player.inputs.topics):
                each.inputs.topics[topic].on_message(message, time_s)
        said.append((time_s, "watchdog/report", report._replace(velocity=velocity, hold=hold)))
        episode, made = divmod(step // 2 - 3, decisions)
        if step % 2 or episode < 0:
            continue
        goal = Pose(goals[episode], 0.0)
        if not made:
            said.append((time_s, "agent/goal_pose", goal_at(goal.point)))
        if candidate and (episode, made) in ((0, 12), (0, 16)):
            robot, shadow = players[made == 12], None
            robot.episode = None
            said += introduce(time_s, robot, shadow)
        decision = robot.decide(episode, goal, time_s)
        hold = Reason.OBSTACLE if 5 <= made < 10 else Reason.NONE
        velocity = ZERO if hold else decision.velocity
        said.append((time_s, "decision", decision))
        said.append((time_s, "drive/command", Command(0, 9, 0, decision.velocity)))
        if shadow:
            followed = shadow.decide(episode, goal, time_s)._replace(held=made < 3)
            said.append((time_s, "shadow_decision", followed))
        if made == decisions - 1:
            ending = {"outcome": "no_progress", "reason": "=1+<b>"} if episode else {}
            facts = {"goal": (goal.point.real, goal.point.imag), "frame": "odom"}
            facts |= {"outcome": "reached", "decisions": decisions, **ending}
            said.append((time_s, "goal_result", GoalResult(run=9, episode=episode, **facts)))
            estimator_update = EstimatorUpdate(
                9, episode, 0.8 - episode / 2, robot.controller.learn(0, 0.8 - episode / 2)
            )
            said.append((time_s, "estimator", estimator_update))
    return [(time_s, f"/{name}/{topic}", content) for time_s, topic, content in said]


def drivers_only(said):
    """As `ros2 bag record` would have it from a robot that ran none of our nodes."""
    kept = [each for each in said if each[1].endswith(("/odom", "/scan", "/load"))]
    return [*kept, (1.0, "/tf_static", link("base_link", "laser", -0.032, 0, turned(math.pi)))]


def changed(said, topic, index, change):
    """`change` takes the content of a topic's index-th message. None drops that message."""
    at = [place for place, each in enumerate(said) if each[1].endswith(topic)][index]
    new = [(*said[at][:2], change(said[at][2]))] if change else []
    return [*said[:at], *new, *said[at + 1 :]]


def nearer(scan):
    return replace(scan, ranges=scan.ranges * np.float32(0.9))


def write(folder, said, storage="MCAP"):
    plugin, connections = rosbag2.StoragePlugin[storage], {}
    with rosbag2.Writer(folder, version=9, storage_plugin=plugin) as writer:
        for time_s, topic, content in sorted(said, key=lambda each: each[0]):
            if kind := getattr(content, "__msgtype__", None):
                data = STORE.serialize_cdr(content, kind)
            else:
                kind, data = encode(content)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
            writer.write(connections[topic], START_NS + round(time_s * 1e9), data)
    return folder
