"""Finds the sensor messages that a recorded decision was made from."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from icl_robot.recording.bag.topics import ODOMETRY, POSE, SCAN
from icl_robot.recording.sensor.bag import Message
from icl_robot.recording.sensor.trial import reading_of
from icl_robot.runtime.sensor.protocol import (
    Decision,
    InputInfo,
    fingerprint,
)
from icl_robot.sensing.description import Description, TopicTerm
from icl_robot.sensing.readings import (
    BadReading,
    Odometry,
    Readings,
    measured_velocity,
    read_field,
    stamp_of,
)
from icl_robot.sensing.scan import Scan

KEPT_S, KEPT = 20.0, 100
"""A sensor's message is forgotten once it is this old, and this many have followed it."""
_TYPES = {"scan": (SCAN,), "pose": (ODOMETRY, POSE), "velocity": (ODOMETRY,)}


class Lacking(Exception):
    """The bag does not hold what a decision was made from."""


class Recent:
    """A topic's last messages, which decisions name by their stamps."""

    def __init__(self) -> None:
        self._messages: deque[tuple[float, float, Any]] = deque()
        self._by_stamp: dict[float, Any] = {}

    def add(self, message: Message) -> None:
        content, messages = message.content, self._messages
        stamp_s = stamp_of(content) if hasattr(content, "header") else 0.0
        messages.append((message.time_s, stamp_s, content))
        if stamp_s:
            self._by_stamp.setdefault(stamp_s, content)  # the agent, too, takes the first
        while len(messages) > KEPT and messages[0][0] < message.time_s - KEPT_S:
            self._by_stamp.pop(messages.popleft()[1], None)

    def find(self, stamp_s: float, time_s: float, terms: Sequence[TopicTerm]) -> Any:
        """One with no stamp is known by its fingerprint, and sought from `time_s` outwards."""
        if stamp_s in self._by_stamp or not terms:
            return self._by_stamp.get(stamp_s)
        for _, _, content in sorted(self._messages, key=lambda each: abs(each[0] - time_s)):
            try:
                if fingerprint(np.concatenate([read_field(x, content) for x in terms])) == stamp_s:
                    return content
            except BadReading:
                continue
        return None


def readings_of(
    decision: Decision,
    time_s: float,
    inputs: Sequence[InputInfo],
    description: Description,
    recent: Mapping[str, Recent],
) -> Readings:
    """The goal and the mount are the decision's own, since they came from TF at that moment."""
    used = {
        each.name: (each.topic, stamp_s)
        for each, stamp_s in zip(inputs, decision.stamps_s, strict=True)
    }

    def find(name: str) -> Any:
        topic, stamp_s = used.get(name, (name, 0.0))
        terms = description.topics.get(name, ())
        kinds = _TYPES.get(name.removesuffix("_since")) if not terms else None
        found = recent[topic].find(stamp_s, time_s, terms)
        if found is None or (kinds and found.__msgtype__ not in kinds):
            raise Lacking(f"the message on {topic} that it used")
        return found

    pose = goal = velocity = None
    if description.needs_goal:
        poses = reading_of(find("pose")).pose, decision.goal
        pose, goal = ((each.point.real, each.point.imag, each.heading_rad) for each in poses)
    if description.needs_velocity:
        pair = (Odometry.from_message(find(name)) for name in ("velocity", "velocity_since"))
        velocity = measured_velocity(*pair)
    scan = Scan.from_message(find("scan")) if description.needs_scan else None
    messages = {topic: find(topic) for topic in description.topics}
    return Readings(scan, decision.mount, pose, goal, velocity, messages)
