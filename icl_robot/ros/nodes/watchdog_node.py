"""The watchdog: the only node that can make the base move."""

import os
import time
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool
from std_srvs.srv import Empty

from icl_robot.errors import UserError
from icl_robot.ros import cdr, motion
from icl_robot.ros.base_node import SILENCE_S, BaseNode, Health
from icl_robot.ros.fastdds.profiles import keep_off_shared_memory
from icl_robot.ros.messages import ArrayPublisher
from icl_robot.ros.motion import RECENT, ArraySubscription, VelocityPublisher
from icl_robot.ros.nodes.twist_input import TwistInput
from icl_robot.ros.parameters import Parameters
from icl_robot.ros.rclpy_internals import polled_node
from icl_robot.ros.transforms import MountFinder
from icl_robot.runtime.protocol import NEVER
from icl_robot.runtime.watchdog.latch import Latch
from icl_robot.runtime.watchdog.protocol import ZERO, Command, Grant, Order, Report
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.runtime.watchdog.watchdog import Watchdog
from icl_robot.sensing.scan import Scan
from icl_robot.settings.robots import WatchdogSettings
from icl_robot.signals import LAUNCHER_PID

REPORTED_HOLD_S = 2.0
"""A shorter hold is routine, and stays out of the log."""


class Node(BaseNode):
    def __init__(self) -> None:
        keep_off_shared_memory()
        super().__init__("watchdog")
        settings = Parameters(self, WatchdogSettings).settings
        base, robot_ns = settings.wired, self.get_namespace()
        if settings.rehearsal and settings.physics and "/sim" not in robot_ns.rpartition("/")[0]:
            raise UserError(
                f"A simulated robot arms itself, so in {robot_ns} it could move a real one. "
                "Give the simulation a namespace that starts with sim."
            )
        self._cmd_vel = VelocityPublisher(self, base)
        self._cmd_vel.send(ZERO)
        # A rehearsal's stop is its own, and ends with it.
        rehearsal = f"rehearsal {os.environ.get(LAUNCHER_PID, '')} " if settings.rehearsal else ""
        self._latch = Latch(settings.state_folder, rehearsal + robot_ns.strip("/"))
        self._latch_problems: list[str] = []
        simulated = self.get_parameter("use_sim_time").value
        self._watchdog = watchdog = Watchdog(settings, self._latch.held, real_time=not simulated)
        self._last = watchdog.tick(time.monotonic())
        self._reports = ArrayPublisher(self, motion.REPORT, RECENT)
        self._state, self._unheld_s = self.state_publisher("watchdog/state"), time.monotonic()
        self._inputs: list[Callable[[], list[str]]] = []
        """For each input that must not be silent, a check of that."""
        self._subscribe_array(motion.ORDER, Order.unpack, watchdog.on_order)
        self._subscribe_array(motion.REPORT, Report.unpack, watchdog.on_report)
        self._listen_to_sensors(settings)
        self._listen_to_sources(settings)
        for space in (
            robot_ns.rpartition("/")[0],
            robot_ns.rstrip("/"),
        ):  # for every robot, and this one
            for qos in (10, RECENT):  # reliable resends; best effort matches any publisher
                topic = f"{space}/{motion.EMERGENCY_STOP}"
                self.create_subscription(Bool, topic, self._on_emergency, qos)
        self._period_s, self._ticked_s = watchdog.period_s, NEVER
        self._timer = self.every(self._period_s, self._tick)

    def health(self) -> Health:
        last, cmd_vel, now = self._last, self._cmd_vel.publisher, time.monotonic()
        problems = [problem for check in self._inputs for problem in check()]
        problems += self._latch_problems
        if now - self._started_s > SILENCE_S:
            if not cmd_vel.get_subscription_count():
                problems.append(
                    f"No base listens on {cmd_vel.topic_name}: start its driver, and check "
                    "cmd_vel_topic and stamped with `icl-robot doctor`."
                )
            if last.arm_blocker is Reason.NO_MOUNT and self._mounts.problem:
                problems.append(self._mounts.problem)
            if not last.armed:
                problems.append(f"Disarmed. {last.advice}")
            if last.hold and now - self._unheld_s > REPORTED_HOLD_S:
                problems.append(f"Holding. {last.hold.text}")
        reasons = {name: getattr(last, name).name for name in ("cause", "arm_blocker", "hold")}
        return Health(problems, {"armed": last.armed, **reasons})

    def close(self) -> None:
        self._watchdog.stop(Reason.EXITED)
        self._cmd_vel.send(ZERO)
        self._tick()
        self._cmd_vel.halt()
        self._latch.close()

    def _listen_to_sensors(self, settings: WatchdogSettings) -> None:
        base = settings.wired
        self._odometry = base.pose != "mocap"
        remedy = "Start its source, or fix the topic."
        self._subscribe_sensor(
            motion.pose_type(base), base.topics[0], self._on_pose, remedy, motion.pose_reader(base)
        )
        if base.lidar:
            self._mounts = MountFinder(self, base)
            remedy = "Start the lidar's driver, or say `lidar: false` under base if there is none."
            self._subscribe_sensor(LaserScan, base.scan_topic, self._on_scan, remedy, cdr.read_scan)
        if base.pose == "amcl" and settings.room:
            self._subscribe_sensor(PoseWithCovarianceStamped, base.amcl_topic, self._on_fix)
            space, slash, _ = base.amcl_topic.rpartition("/")
            self._amcl = self.create_client(Empty, f"{space}{slash}request_nomotion_update")
            self._asked: Any = None
            self.every(0.5, self._request_amcl_update)

    def _listen_to_sources(self, settings: WatchdogSettings) -> None:
        watchdog, kind = self._watchdog, motion.twist_type(settings.wired)
        if settings.source == "command":
            remedy = "Start the drive." if settings.room else "Start the agent."
            self._subscribe_array(motion.COMMAND, Command.unpack, watchdog.on_command, remedy)
        topics = [motion.TELEOP, *[motion.CMD_VEL_IN] * (settings.source == "cmd_vel_in")]
        self._polled = polled_node(self, "twists")
        self._twists = {topic: TwistInput(self, self._polled, topic, kind) for topic in topics}
        if settings.room:
            self._subscribe_array(motion.GRANT, Grant.unpack, watchdog.on_grant, "Start the floor.")

    def _subscribe_array(self, topic: str, unpack: Any, take: Any, remedy: str = "") -> None:
        """With a `remedy`, silence on the topic is a problem."""

        def on_content(content: Any, now: float) -> None:
            take(content, now)
            self._send_change()

        source = ArraySubscription(self, topic, unpack, on_content, self.drop)
        if remedy:
            self._inputs.append(lambda: self.silent(source.subscription, source.heard_s, remedy))

    def _subscribe_sensor(
        self, kind: Any, topic: str, take: Any, remedy: str = "", read: Any = None
    ) -> None:
        """With `read`, `take` gets what that makes of the message's bytes."""
        heard_s = NEVER

        def on_message(message: Any) -> None:
            nonlocal heard_s
            heard_s = time.monotonic()
            take(read(message) if read else message, heard_s)
            self._send_change()

        subscription = self.listen(kind, topic, on_message, RECENT, raw=bool(read))
        if remedy:
            self._inputs.append(lambda: self.silent(subscription, heard_s, remedy))

    def _on_pose(self, stamped: cdr.Stamped, now: float) -> None:
        reading = motion.reading_of(*stamped[:3])
        if self._odometry:
            self._cmd_vel.compare_clocks(reading.stamp_s)
        self._watchdog.on_reading(reading, now)

    def _on_fix(self, message: PoseWithCovarianceStamped, now: float) -> None:
        self._watchdog.on_reading(motion.to_fix(message), now, correction=True)

    def _on_scan(self, scan: Scan, now: float) -> None:
        lidar = self._watchdog.lidar
        assert lidar
        lidar.mount = self._mounts.of(scan.frame)
        self._watchdog.on_scan(scan, now)

    def _request_amcl_update(self) -> None:
        """AMCL publishes nothing at rest unless it is asked to."""
        if (
            not self._last.armed
            and self._watchdog.locator.wants_a_fix
            and self._amcl.service_is_ready()
        ):
            if self._asked:
                self._amcl.remove_pending_request(self._asked)
            self._asked = self._amcl.call_async(Empty.Request())

    def _on_emergency(self, message: Bool) -> None:
        if message.data:
            self._watchdog.stop(Reason.EMERGENCY)
            self._cmd_vel.send(ZERO)
            self._keep_latch()

    def _send_change(self) -> None:
        if self._watchdog.velocity != self._cmd_vel.sent:
            self._cmd_vel.send(self._watchdog.velocity)

    def _tick(self) -> None:
        """Commands the base first, since the network, the disk and the log can all block."""
        now = time.monotonic()
        for topic, twists in self._twists.items():
            if taken := twists.take():
                self._watchdog.on_twist(*taken, now, teleop=topic == motion.TELEOP)
        last, self._last = self._last, self._watchdog.tick(now)
        self._send_change()
        if self._cmd_vel.sent_s < self._ticked_s or self._watchdog.velocity == ZERO:
            self._cmd_vel.send(self._watchdog.velocity)
        self._ticked_s = time.monotonic()
        if self._period_s != self._watchdog.period_s:
            self._period_s = self._watchdog.period_s
            self._timer.timer_period_ns = round(1e9 * self._period_s)
            self._timer.reset()
        self._keep_latch()
        self._reports.send(self._last)
        if not self._last.hold:
            self._unheld_s = now
        if self._state.wanted and not self._last.token % 3:
            self._publish_state(now)
        cause, under_way = self._last.cause, last.move and not last.arrived
        routine = cause is Reason.EXITED or (cause is Reason.FLOOR_LOST and not under_way)
        if last.armed and not self._last.armed and not routine:
            self.get_logger().warning(f"Stopped and disarmed. {cause.text}")

    def _publish_state(self, now: float) -> None:
        report, watchdog = self._last, self._watchdog
        reason = report.hold if report.armed else report.arm_blocker
        point, heading_rad = report.pose
        safety = {"state": report.state, "reason": reason, "last_stop": report.cause}
        pose = {"located": report.located, "x_m": point.real, "y_m": point.imag}
        ages = {"pose_age_s": watchdog.locator.age_s(now)}
        if watchdog.lidar:
            ages["scan_age_s"] = watchdog.lidar.age_s(now)
        groups = {
            "safety": safety | {"teleop": report.teleop, "at_rest": report.still},
            "asked": watchdog.wanted._asdict(),
            "sent": report.velocity._asdict(),
            "pose": pose | {"heading_rad": heading_rad},
            "inputs": ages,
        }
        if report.move:
            groups["move"] = {"from": report.lane.source, "to": report.lane.target}
        self._state.publish(groups, reason.text if report.armed else report.advice)

    def _keep_latch(self) -> None:
        try:
            self._latch.keep(self._watchdog.emergency)
            self._latch_problems = []
        except UserError as error:
            self._watchdog.stop(Reason.EMERGENCY)
            self._latch_problems = [f"The emergency stop holds until its file is in order: {error}"]
