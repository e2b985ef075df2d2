"""Records a run's topics as a rosbag2 directory. If it fails, the robots go on."""

import contextlib
import os
import time

from rclpy.serialization import deserialize_message
from std_msgs.msg import String

from icl_robot.errors import RunError, UserError
from icl_robot.recording.bag import topics
from icl_robot.recording.bag.writer import BagWriter
from icl_robot.ros import messages
from icl_robot.ros.base_node import BaseNode, Health
from icl_robot.ros.nodes.awaited_topics import AwaitedTopics
from icl_robot.ros.nodes.follower import Follower
from icl_robot.ros.nodes.raw_subscriptions import RawSubscriptions
from icl_robot.ros.parameters import Parameters
from icl_robot.ros.policy_transfer import PolicyCollector
from icl_robot.runtime.grid.followers import LEAD
from icl_robot.runtime.protocol import Identity, Result
from icl_robot.runtime.sensor.protocol import INFO, AgentInfo
from icl_robot.settings.recorder import RecorderSettings

DRAIN_S = LEAD / 400
"""A wake-up costs as much as dozens of messages. This keeps up with 200 episodes per second."""
SYNC_S = 0.5
"""With the time that the disk takes, this is what a power cut loses."""
LINGER_S = 0.2
"""The other nodes are stopped at the same moment, and their last messages belong in the bag."""
ALL_EPISODES = 2**62


class Node(BaseNode):
    def __init__(self) -> None:
        # The middleware's threads inherit this. They get their fair share of the processor, but
        # do not take it from a robot for each message that it sends.
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        super().__init__("recorder")
        self._settings = settings = Parameters(self, RecorderSettings).settings
        self._failure: str | None = None
        self._follower: Follower | None = None
        self._written = 0
        self._reported_lost = 0
        self._has_content = False
        """Whether more has come than latched messages and diagnostics."""

        self._inputs = subscriptions = RawSubscriptions(self)
        wanted = topics.OF_FLOOR | {"/diagnostics": topics.STATUSES}
        for robot in settings.robots:
            outputs = {f"outputs/{name}": topics.ARRAY for name in settings.outputs.get(robot, ())}
            wanted |= {
                f"{robot}/{end}": kind
                for end, kind in (topics.OF_ROBOT | topics.OF_SHADOW | outputs).items()
            }
        for name, kind in wanted.items():
            subscriptions.add(
                name, kind, latched=kind == topics.TEXT and name.endswith(topics.LATCHED)
            )
        self._awaited = AwaitedTopics(self, subscriptions, settings)
        if settings.follow:
            subscriptions.probe("floor/heartbeat", topics.ARRAY)
            for robot in settings.robots:
                subscriptions.probe(f"{robot}/heartbeat", "std_msgs/msg/Empty")
        # Last, so that a name which ROS refuses leaves no bag behind.
        self._bag = BagWriter(settings.out, {"scenario": settings.scenario}, settings.max_bytes)
        self._policies = PolicyCollector(self, self._bag.keep_policy)
        self.every(DRAIN_S, self._drain)
        self.every(SYNC_S, self._sync)

    def health(self) -> Health:
        problems, lost = [self._failure] if self._failure else [], self._inputs.lost
        if not self._failure:
            problems += self._awaited.problems() + self._policies.problems()
        if lost.total() > self._reported_lost:
            counts = ", ".join(f"{count:,} on {topic}" for topic, count in lost.items())
            problems.append(f"The recording has gaps: messages never arrived, {counts}.")
            self._reported_lost = lost.total()
        return Health(problems, {"messages": self._written, "lost messages": lost.total()})

    def close(self) -> None:
        if not self._failure:
            self._sync()  # in case the launcher is impatient
            time.sleep(LINGER_S)
            self._drain()
            if self._has_content:
                self._stop()
                for problem in self._policies.problems(final=True):
                    self.get_logger().warning(problem)
            else:
                self._bag.discard()
                self.get_logger().warning(f"Nothing ran, so there is no bag in {self._bag.folder}.")
        if self._failure:
            raise RunError(self._failure)
        self._inputs.close()

    def _drain(self) -> None:
        if self._failure:
            return
        batch, texts = self._inputs.drain(), {}
        try:
            for received_ns, sent_ns, topic, data in batch:
                self._bag.write(topic, data, received_ns, sent_ns)
                if topic.message_type == topics.TEXT:
                    # Each policy counts. Of the rest, which are many, only the newest does.
                    texts[topic.name, data if topic.latched else b""] = data
        except OSError as error:
            self._fail(str(error.strerror))
            return
        self._written += len(batch)
        self._has_content = self._has_content or any(
            not topic.name.endswith((*topics.LATCHED, "/diagnostics")) for *_, topic, _ in batch
        )
        for (name, _), data in texts.items():
            # A malformed message is in the bag, whose reader will say so. rclpy raises
            # RuntimeErrors.
            with contextlib.suppress(ValueError, RuntimeError):
                self._read(name, deserialize_message(data, String))
        self._policies.poll()
        if self._awaited.starting and not self._settings.follow:
            self._awaited.check()
        if self._settings.follow and not self._follower and self._inputs.matched():
            self._follower = Follower(self, [])

    def _read(self, name: str, text: String) -> None:
        if name.endswith(("/policy", "/shadow_policy")):
            identity = messages.from_text(Identity, text)
            self._bag.facts[name] = f"{identity.policy} sha256:{identity.sha256}"
            self._policies.add(robot_ns := name.rpartition("/")[0], identity)
            self._awaited.add_outputs(f"{robot_ns}/", identity.outputs)
        elif name.endswith(f"/{INFO}"):
            self._awaited.add_agent(name.removesuffix(INFO), messages.from_text(AgentInfo, text))
        elif name.endswith("/results") and self._follower:
            episodes = messages.from_text(Result, text).episode + 1
            self._follower.seen(min(max(episodes, 0), ALL_EPISODES))

    def _sync(self) -> None:
        self._drain()
        if self._failure:
            return
        try:
            self._bag.sync()
            full = self._bag.full()
            fits = self._bag.fits(self._settings.drop_oldest)
        except OSError as error:
            self._fail(str(error.strerror))
            return
        if full or not fits:
            self._stop()
            if full:
                self._fail("The disk is full")
            else:
                remedy = "Raise record_max_mb, or set record_drop_oldest, in the scenario."
                self._fail(f"The bag has reached {self._settings.max_mb:g} MB", remedy)
            return
        self._awaited.check()

    def _stop(self) -> None:
        if self._failure:
            return
        try:
            self._bag.close()
        except (OSError, UserError) as error:
            self._fail(getattr(error, "strerror", None) or str(error).rstrip("."))

    def _fail(
        self, reason: str, remedy: str = "Make room on that disk, or record to another."
    ) -> None:
        if self._failure:
            return
        self._failure = (
            f"The recording has stopped: {reason}. What came before is in {self._bag.folder}. "
            f"{remedy}"
        )
        self._bag.abandon()
        self._inputs.close()
        if self._settings.follow:
            self._follower = self._follower or Follower(self, [])
            self._follower.seen(ALL_EPISODES)
