"""Runs a policy over the sensors in any bag. The robot in it moves as it did all the same."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from icl_robot.errors import UserError, suggest
from icl_robot.policy.file import Policy
from icl_robot.recording.bag.topics import ODOMETRY, POSE, SCAN, printable
from icl_robot.recording.sensor.bag import REPORT, Message, TripBag, in_namespace
from icl_robot.recording.sensor.commands import Commands, CommandTable, refusal
from icl_robot.recording.sensor.frames import RecordedTf
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.sensor.controller import SensorController
from icl_robot.runtime.sensor.frames import Frames, is_finite
from icl_robot.runtime.sensor.inputs import Inputs, Sensors
from icl_robot.runtime.sensor.protocol import DECISION, GOAL_ECHO, RESULT, Decision, GoalResult
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.runtime.watchdog.protocol import Report, Velocity
from icl_robot.sensing.readings import BadReading, Odometry, planar, stamp_of
from icl_robot.sensing.scan import Mount, Scan
from icl_robot.settings.robots import Base

MAX_TILT_DEG = 10.0
COMMAND_S = 0.5
"""How long a recorded command counts as standing."""
_FIX = "geometry_msgs/msg/PoseWithCovarianceStamped"
_TF = "tf2_msgs/msg/TFMessage"
_TYPES = {
    "scan": (SCAN,),
    "odom": (ODOMETRY, POSE),
    "goal_pose": (POSE,),
    "cmd_vel": ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"),
    "amcl_pose": (_FIX,),
    "tf": (_TF,),
    "tf_static": (_TF,),
}


class Options(NamedTuple):
    """What the bag may not say."""

    robot: str | None = None
    remap: Mapping[str, str] = {}
    goal: tuple[float, ...] | None = None
    """x and y in the odometry's frame."""
    scan_pose: tuple[float, ...] | None = None
    """x, y and the yaw in degrees."""


def reading_of(message: Any) -> Reading:
    """From Odometry, PoseStamped or PoseWithCovarianceStamped."""
    x, y, yaw = planar(getattr(message.pose, "pose", message.pose))
    return Reading(Pose(complex(x, y), yaw), stamp_of(message), message.header.frame_id.lstrip("/"))


class Trial:
    """It decides at the policy's rate on the recorder's clock, with the live agent's age limits."""

    def __init__(
        self,
        bag: TripBag,
        policy: Policy,
        robot: str,
        options: Options,
        table: CommandTable | None = None,
    ):
        self._bag, self._robot, self._options = bag, robot, options
        self._description = description = policy.description
        own = bag.infos[robot][-1].base if bag.infos.get(robot) else None
        self._base = base = own or Base(radius_m=1)
        self._topics = self._find_topics()
        self._controller = SensorController(policy, base=own)
        self._sensors = Sensors(base, real_time=False)
        self._inputs = Inputs(description, self._sensors)
        for each in self._inputs.all:
            each.topic = self._topics["odom" if each is self._sensors.pose else each.name]
        self._tf = RecordedTf()
        self._frames = Frames(base, self._tf)
        self._mounts: dict[str, Mount] = {}
        self._child_frame = self._no_mount = ""
        self._sent: Reading | None = None
        """The goal, as it was sent."""
        self._placed: Pose | None = None
        self._recorded: tuple[float, Velocity] | None = None
        self.commands = Commands(robot, policy, table)
        self._routed = not options.goal and any(each.map for each in bag.infos.get(robot, ()))
        """A robot that planned routes gave its policy waypoints, which its decisions hold."""
        self._routed_by: tuple[float, Decision] | None = None
        wants_goal = description.needs_goal and not self._routed
        self._fixed_goal = self._choose_goal() if wants_goal else None
        self._run()
        if not self.commands.count:
            found = self.commands.lines()
            problem = f"{policy.path} could make no decision over {bag.path}."
            raise UserError("\n".join(map(printable, [problem, *bag.losses(), *found])))

    def _run(self) -> None:
        takers: dict[str, list[Callable[[Message], None]]] = {}
        for name, topic in self._topics.items():
            takers.setdefault(topic, []).append(self._taker(name))
        # A latched tf_static may have been recorded after the first scans.
        if static := self._topics.get("tf_static"):
            for message in self._bag.messages({static}):
                self._tf.add(message.content)
        period_s, due_s = 1 / self._description.rate_hz, math.inf
        for message in self._bag.messages(takers, [REPORT, RESULT, *[DECISION] * self._routed]):
            while due_s < message.time_s:
                # Nothing changes before this message, so what keeps one decision keeps them all.
                count = math.ceil((message.time_s - due_s) / period_s)
                if reason := self._decide(due_s):
                    self.commands.skip(*reason, count)
                due_s += period_s * (count if reason else 1)
            if isinstance(message.content, Report):
                if message.robot == self._robot and "cmd_vel" not in self._topics:
                    self._recorded = message.time_s, message.content.velocity
                continue
            if isinstance(message.content, Decision):
                self._on_decision(message)
                continue
            if isinstance(message.content, GoalResult):
                self._on_result(message)
                continue
            for take in takers[message.topic]:
                take(message)
            if due_s == math.inf:
                due_s = message.time_s

    def _decide(self, now_s: float) -> tuple[str, str] | None:
        """Returns why no decision was made: in a few words, and in full."""
        inputs, goal = self._inputs, None
        if stale := inputs.stale(now_s):
            heard = stale.count > 1
            problem = f"at {now_s:.1f} s, {stale.problem(now_s)}" if heard else ""
            return f"for {'a gap in' if heard else 'want of'} {stale.topic}", problem
        assert self._sensors.reading
        pose = self._sensors.reading.pose
        if self._routed and self._description.needs_goal:
            if not self._routed_by or now_s - self._routed_by[0] > COMMAND_S:
                return "with no goal", ""
            goal = self._routed_by[1].goal
        elif self._description.needs_goal:
            if not (self._fixed_goal or self._sent):
                return "with no goal", ""
            if not (goal := self._fixed_goal or self._place_goal()):
                assert self._sent
                problem = f"TF does not lead from {self._frames.own!r} to {self._sent.frame!r}."
                return "for a goal in an unknown frame", f"{problem} {self._tf.describe()}"
            if abs(goal.point - pose.point) <= self._description.goal_tolerance_m:
                self._sent = None
                self._controller.reset()
                return "at the goal", ""
        if self._description.needs_scan and not self._sensors.mount:
            return "for want of the lidar's mount", self._no_mount
        try:
            step = self._controller.step(inputs.readings(goal))
        except BadReading as error:
            return refusal(error, now_s)
        except UserError as error:
            self._controller.reset()
            self.commands.skip(*refusal(error, now_s))
            return None
        sent_s, recorded = self._recorded or (-math.inf, None)
        recorded = recorded if now_s - sent_s <= COMMAND_S else None
        self.commands.add(now_s, pose, step.velocity, step.output, recorded)
        return None

    def _taker(self, name: str) -> Callable[[Message], None]:
        if further := self._inputs.topics.get(name):
            return lambda message: further.on_message(message.content, message.time_s)
        takers: dict[str, Callable[[Message], Any]] = {
            "scan": self._on_scan,
            "odom": self._on_pose,
            "velocity": lambda message: self._sensors.on_odometry(
                Odometry.from_message(message.content), message.time_s
            ),
            "goal_pose": self._on_goal,
            "cmd_vel": self._on_command,
            "amcl_pose": lambda message: self._frames.on_fix(reading_of(message.content)),
        }
        return takers.get(name) or (lambda message: self._tf.add(message.content))

    def _on_pose(self, message: Message) -> None:
        self._child_frame = getattr(message.content, "child_frame_id", "")
        if self._sensors.on_pose(reading := reading_of(message.content), message.time_s):
            self._frames.on_pose(reading)

    def _on_scan(self, message: Message) -> None:
        scan = Scan.from_message(message.content)
        mount = self._mounts.get(scan.frame) or self._find_mount(scan.frame.lstrip("/"))
        if mount:
            self._mounts[scan.frame] = mount
        self._sensors.on_scan(scan, mount, message.time_s)

    def _on_goal(self, message: Message) -> None:
        sent = reading_of(message.content)._replace(stamp_s=0.0)
        if sent != self._sent and is_finite(sent.pose):
            self._sent, self._placed = sent, None
            self._controller.reset()

    def _on_decision(self, message: Message) -> None:
        if message.robot == self._robot:
            if self._routed_by and self._routed_by[1][:2] != message.content[:2]:
                self._controller.reset()
            self._routed_by = message.time_s, message.content

    def _on_result(self, message: Message) -> None:
        """A result that comes after the next goal is for another point, and ends nothing."""
        ended, sent = message.content.goal, self._sent
        if message.robot == self._robot and ended and sent and sent.pose.point == complex(*ended):
            self._sent = None

    def _on_command(self, message: Message) -> None:
        twist = getattr(message.content, "twist", message.content)
        self._recorded = message.time_s, Velocity(twist.linear.x, twist.angular.z, twist.linear.y)

    def _place_goal(self) -> Pose | None:
        """The goal in the pose's frame. One in a frame that moves with the robot is read once."""
        assert self._sent
        settled = self._placed and self._frames.rides_along(self._sent.frame)
        if not settled and (origin := self._frames.origin_of(self._sent.frame)):
            self._placed = origin.then(self._sent.pose)
        return self._placed

    def _find_mount(self, frame: str) -> Mount | None:
        base, self._no_mount = self._base, "Give it as --scan-pose X,Y,YAW_DEG."
        if given := self._options.scan_pose:
            return Mount(given[0], given[1], math.radians(given[2]), self_m=base.scan_self_m)
        if mount := Mount.of(base):
            return mount
        bases = (base.frame, f"{frame.rpartition('/')[0]}/{base.frame}", self._child_frame)
        if not (
            found := next(filter(None, (self._tf.lookup(each, frame) for each in bases)), None)
        ):
            problem = f"TF does not lead from {base.frame!r} to the scan's frame {frame!r}."
            self._no_mount = f"{problem} {self._tf.describe()} {self._no_mount}"
            return None
        (point, yaw_rad), tilt_deg = found
        if MAX_TILT_DEG < tilt_deg < 180 - MAX_TILT_DEG:
            self._no_mount = f"TF has {frame!r} tilted by {tilt_deg:.0f} degrees. It must be level."
            return None
        self.commands.notes.append(
            f"TF has the lidar at ({point.real:.3f}, {point.imag:.3f}), turned by "
            f"{math.degrees(yaw_rad):.0f} degrees{' and upside down' * (tilt_deg > 90)}."
        )
        return Mount(point.real, point.imag, yaw_rad, tilt_deg > 90, base.scan_self_m)

    def _choose_goal(self) -> Pose | None:
        """The goal for the whole bag, unless the bag has goals of its own."""
        if given := self._options.goal:
            return Pose(complex(*given), 0.0)
        if "goal_pose" in self._topics:
            return None
        last = self._bag.last(self._topics["odom"])
        if last is None or not is_finite(pose := reading_of(last).pose):
            raise UserError("The bag has no goal, and no sound last pose. Give --goal X,Y.")
        self.commands.notes.append(
            f"The bag has no goal, so it is where the robot ended up: ({pose.point.real:.2f}, "
            f"{pose.point.imag:.2f}) in the odometry's frame. --goal X,Y sets another."
        )
        return pose

    def _find_topics(self) -> dict[str, str]:
        """The bag's topic for each name, of those that the policy needs and those that help."""
        bag, base, description, remap = (
            self._bag,
            self._base,
            self._description,
            self._options.remap,
        )
        usual = {
            "odom": [base.topics[0]],
            "scan": [base.scan_topic],
            "velocity": [base.odom_topic],
            "goal_pose": [GOAL_ECHO, "goal_pose", "move_base_simple/goal"],
            "cmd_vel": [base.cmd_vel_topic],
            "amcl_pose": [base.amcl_topic],
            "tf": ["tf", "/tf"],
            "tf_static": ["tf_static", "/tf_static"],
            **{topic: [topic] for topic in description.topics},
        }
        for name in remap.keys() - usual.keys():
            raise UserError(f"--remap names {name!r}, which is not read. {suggest(name, usual)}")
        needed = {"scan": description.needs_scan, "velocity": description.needs_velocity}
        needed |= dict.fromkeys(["odom", *description.topics], True)
        found = {}
        for name, candidates in usual.items():
            if needed.get(name) is False:
                continue
            key = "odom" if name == "velocity" and base.pose != "mocap" else name
            named = [remap[key]] if key in remap else candidates
            topics = [in_namespace(self._robot, each) for each in named]
            kinds = (ODOMETRY,) if name == "velocity" else _TYPES.get(name, ())
            held = [each for each in topics if each in bag.types]
            held = [each for each in held if not kinds or bag.types[each] in kinds]
            if held:
                found[name] = held[0]
            elif name in needed or key in remap:
                raise bag.lacking(
                    f"{bag.path} has no {' or '.join(kinds) or 'message'} on {topics[0]}. Give the "
                    f"robot's namespace with --robot, or the topic with --remap {key}:=TOPIC."
                )
        return found


def robots_for(bag: TripBag, policy: Policy, options: Options) -> list[str]:
    """The robot that was named; or those of ours; or else each namespace that has the sensors."""
    if options.robot is not None:
        return [options.robot.strip("/")]
    names = ["odom", *["scan"] * policy.description.needs_scan]
    endings = [f"/{name}" for name in names if name not in options.remap]
    spaces = [
        {topic.removesuffix(ending).strip("/") for topic in bag.types if topic.endswith(ending)}
        for ending in endings
    ]
    ours = [robot for robot, infos in bag.infos.items() if infos]
    return sorted(ours or (set.intersection(*spaces) if spaces else ())) or [""]
