"""What a bag says about itself, in the form that `ros2 bag` reads from Humble on.

That is version 8. Version 9 has QoS profiles as lists of names, on which Humble's parser throws.
"""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

ROOT = "rosbag2_bagfile_information"
# The numbers of rmw's enums.
_KEEP_LAST = _RELIABLE = _TRANSIENT_LOCAL = _AUTOMATIC = 1
_BEST_EFFORT = _VOLATILE = 2
_FOR_EVER = {"sec": 9223372036, "nsec": 854775807}


class Topic(NamedTuple):
    name: str
    message_type: str
    definition: str
    """The type's fields, and those of the types in it, in the `ros2msg` encoding."""
    latched: bool = False
    reliable: bool = True
    type_hash: str = ""
    """Humble has none."""

    def qos(self) -> str:
        """What `ros2 bag play` is to offer."""
        profile = {
            "history": _KEEP_LAST,
            "depth": 1 if self.latched else 1000,
            "reliability": _RELIABLE if self.reliable else _BEST_EFFORT,
            "durability": _TRANSIENT_LOCAL if self.latched else _VOLATILE,
            "deadline": dict(_FOR_EVER),
            "lifespan": dict(_FOR_EVER),
            "liveliness": _AUTOMATIC,
            "liveliness_lease_duration": dict(_FOR_EVER),
            "avoid_ros_namespace_conventions": False,
        }
        return as_yaml([profile])


@dataclass
class MessageStats:
    """The messages of one file, or of several."""

    counts: Counter[Topic] = field(default_factory=Counter)
    first_ns: int = 2**63 - 1
    last_ns: int = 0

    def add(self, topic: Topic, time_ns: int) -> None:
        self.counts[topic] += 1
        if time_ns < self.first_ns:
            self.first_ns = time_ns
        if time_ns > self.last_ns:
            self.last_ns = time_ns

    def describe(self, otherwise_ns: int = 0) -> dict[str, Any]:
        """With no messages, it starts at `otherwise_ns`."""
        first_ns, last_ns = (self.first_ns, self.last_ns) if self.counts else (otherwise_ns,) * 2
        return {
            "starting_time": {"nanoseconds_since_epoch": first_ns},
            "duration": {"nanoseconds": last_ns - first_ns},
            "message_count": self.counts.total(),
        }


def information(files: Mapping[str, MessageStats], facts: Mapping[str, str]) -> dict[str, Any]:
    parts = files.values()
    whole = MessageStats(
        sum((stats.counts for stats in parts), Counter()),
        min(stats.first_ns for stats in parts),
        max(stats.last_ns for stats in parts),
    )
    topics = [
        {
            "topic_metadata": {
                "name": topic.name,
                "type": topic.message_type,
                "serialization_format": "cdr",
                "offered_qos_profiles": topic.qos(),
                "type_description_hash": topic.type_hash,
            },
            "message_count": count,
        }
        for topic, count in sorted(whole.counts.items())
    ]
    return {
        "version": 8,
        "storage_identifier": "mcap",
        **whole.describe(),
        "topics_with_message_count": topics,
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": list(files),
        "files": [{"path": name, **stats.describe(whole.last_ns)} for name, stats in files.items()],
        "custom_data": dict(facts),
        "ros_distro": os.environ.get("ROS_DISTRO", ""),
    }


def as_yaml(document: object) -> str:
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
