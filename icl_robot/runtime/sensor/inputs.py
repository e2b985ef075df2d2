"""The newest message of each input that a policy reads, and how old it is."""

import math
from collections import deque
from copy import copy
from typing import Any

import numpy as np

from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.protocol import NEVER
from icl_robot.runtime.sensor.protocol import fingerprint
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.runtime.watchdog.stream import Stream
from icl_robot.sensing.description import Description, TopicTerm
from icl_robot.sensing.readings import Odometer, Odometry, Readings, read_field, stamp_of
from icl_robot.sensing.scan import Mount, Points, Scan, clean, directions, is_valid
from icl_robot.settings.robots import Base

SCAN_MAX_AGE_S = 0.55
"""A lidar of 5 Hz may miss one scan."""
TOPIC_MAX_AGE_S = 0.5


class Input:
    def __init__(self, name: str, topic: str, max_age_s: float, real_time: bool):
        self.name, self.topic, self.max_age_s = name, topic, max_age_s
        self.stream = Stream(max_age_s, real_time)
        self.stamp_s = self.taken_s = NEVER
        """Of the message in use: on its sender's clock, and on our steady one."""
        self.heard_s = NEVER
        """When any message last arrived."""
        self.count = 0

    def take(self, stamp_s: float, now: float) -> bool:
        """Whether to use this message, which must be newer than the last."""
        self.heard_s, self.count = now, self.count + 1
        if self.stream.take(stamp_s, now) is None:
            return False
        self.stamp_s, self.taken_s = stamp_s, self.stream.taken_s
        return True

    def problem(self, now: float) -> str | None:
        if now - self.taken_s <= self.max_age_s:
            return None
        if self.count <= 1 and self.taken_s == NEVER:
            return f"Nothing is arriving on {self.topic}. Start its source."
        if self.count > 1 and self.heard_s - self.stream.heard_s > self.max_age_s:
            return f"The stamps on {self.topic} do not advance. Fix its source."
        return (
            f"{self.topic} is stale: its last message is {now - self.taken_s:.2f} s old, and the "
            f"limit is {self.max_age_s:g} s."
        )


class TopicInput(Input):
    """A further topic. Its messages need no stamp, and may be too rare to wait for a second."""

    def __init__(self, topic: str, terms: list[TopicTerm], base: Base, real_time: bool):
        usual_s = max(TOPIC_MAX_AGE_S, base.timeout_s)
        max_age_s = min(term.max_age_s or usual_s for term in terms)
        super().__init__(topic, topic, max_age_s, real_time)
        self.terms = terms
        self.message: Any = None

    def on_message(self, message: Any, now: float) -> None:
        stamp_s = stamp_of(message) if hasattr(message, "header") else 0.0
        if not stamp_s or self.message is None:
            self.take(stamp_s or now, now)
            self.stamp_s, self.taken_s = stamp_s, now
        elif not self.take(stamp_s, now):
            return
        self.message = message

    def adopt(self, other: "TopicInput") -> None:
        """Start from the message that another policy has of the same topic."""
        self.message, self.count = other.message, other.count
        self.stamp_s, self.taken_s, self.heard_s = other.stamp_s, other.taken_s, other.heard_s
        self.stream = copy(other.stream)

    def identify(self) -> float:
        """The stamp of the message in use, or what stands in for it."""
        fields = (read_field(term, self.message) for term in self.terms)
        return self.stamp_s or fingerprint(np.concatenate(list(fields)))


class Sensors:
    """What every policy on a robot shares. Each method takes the time on a steady clock.

    Args:
        real_time: Whether stamps keep pace with that clock, which simulated time does not.
    """

    def __init__(self, base: Base, real_time: bool = True):
        self.base, self.real_time, timeout_s = base, real_time, base.timeout_s
        self.pose = Input("pose", base.topics[0], timeout_s, real_time)
        self.scan = Input("scan", base.scan_topic, max(SCAN_MAX_AGE_S, timeout_s), real_time)
        self.velocity = Input("velocity", base.odom_topic, timeout_s, real_time)
        self.reading: Reading | None = None
        """The base's newest pose."""
        self.mount: Mount | None = None
        self.scan_period_s = math.inf
        self.last_scan: Scan | None = None
        self._scan_periods_s: deque[float] = deque(maxlen=5)
        self.odometer = Odometer()

    def on_pose(self, reading: Reading, now: float) -> bool:
        if counts := self.pose.take(reading.stamp_s, now):
            self.reading = reading
        return counts

    def on_scan(self, scan: Scan, mount: Mount | None, now: float) -> bool:
        before_s = self.scan.stream.stamp_s
        if counts := self.scan.take(scan.stamp_s, now):
            self.last_scan, self.mount = scan, mount
            self._scan_periods_s.append(abs(scan.stamp_s - before_s))
            self.scan_period_s = sorted(self._scan_periods_s)[len(self._scan_periods_s) // 2]
        return counts

    def returns(self) -> Points:
        """Of the last scan, in the base's frame."""
        scan, mount = self.last_scan, self.mount
        if not (scan and mount and is_valid(scan, ranges := clean(scan, mount))):
            return np.zeros(0, np.complex128)
        hit = ranges < np.inf
        points: Points = mount.origin + ranges[hit] * directions(scan, mount)[hit]
        return points

    def on_odometry(self, odometry: Odometry, now: float) -> None:
        if self.velocity.take(odometry.stamp_s, now):
            self.odometer.add(odometry)


class Inputs:
    """What one policy reads."""

    def __init__(self, description: Description, sensors: Sensors):
        self.topics = {
            topic: TopicInput(topic, terms, sensors.base, sensors.real_time)
            for topic, terms in description.topics.items()
        }
        self._sensors, self._needs_velocity = sensors, description.needs_velocity
        self._shared = [sensors.pose, *[sensors.scan] * description.needs_scan]
        self._shared += [sensors.velocity] * description.needs_velocity
        self.all: list[Input] = [*self._shared, *self.topics.values()]

    def stale(self, now: float) -> Input | None:
        for each in self.all:
            if not now - each.taken_s <= each.max_age_s:
                return each
        return None

    def resynchronised(self) -> Input | None:
        """An input that had long been late, and whose delay now counts as its clock's offset."""
        return next((each for each in self.all if each.stream.resynchronise()), None)

    def readings(self, goal: Pose | None) -> Readings:
        """Call it only while nothing is stale."""
        sensors = self._sensors
        assert sensors.reading
        point, heading_rad = sensors.reading.pose
        return Readings(
            sensors.last_scan,
            sensors.mount,
            (point.real, point.imag, heading_rad),
            (goal.point.real, goal.point.imag, goal.heading_rad) if goal else None,
            sensors.odometer.velocity if self._needs_velocity else None,
            {topic: each.message for topic, each in self.topics.items()},
        )

    def listed(self) -> list[tuple[str, Input]]:
        """The name and the input of each message that `used` tells of."""
        since = [("velocity_since", self._sensors.velocity)] * self._needs_velocity
        return [*((each.name, each) for each in self.all), *since]

    def used(self, now: float) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The stamps and the ages of the messages that `readings` takes."""
        stamps_s = [each.stamp_s for each in self._shared]
        stamps_s += [each.identify() for each in self.topics.values()]
        ages_s = [now - each.taken_s for each in self.all]
        if self._needs_velocity and (pair := self._sensors.odometer.pair):
            stamps_s.append(pair[1].stamp_s)
            ages_s.append(now - self._sensors.velocity.taken_s + pair[0].stamp_s - pair[1].stamp_s)
        return tuple(stamps_s), tuple(ages_s)
