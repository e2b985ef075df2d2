"""Writes a rosbag2 directory of MCAP files, of which a power cut takes only the unsynced end."""

import contextlib
import os
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from mcap.writer import Writer

from icl_robot import __version__
from icl_robot.errors import UserError
from icl_robot.settings.storing import sync_folder, write_atomically

SYNCS_A_FILE = 7200
"""The index of a file stays in memory until it is closed, and gains an entry with each sync."""
RESERVE_BYTES = 16_000_000
"""Left free: enough to close the bag properly, and for the robots to store their estimators."""
_FOR_EVER = {"sec": 9223372036, "nsec": 854775807}


class Topic(NamedTuple):
    name: str
    message_type: str
    definition: str
    """The type's fields, and those of the types in it, in the `ros2msg` encoding."""
    latched: bool = False
    reliable: bool = True

    def qos(self) -> list[dict[str, Any]]:
        """What `ros2 bag play` is to offer."""
        profile = {
            "history": "keep_last",
            "depth": 1 if self.latched else 1000,
            "reliability": "reliable" if self.reliable else "best_effort",
            "durability": "transient_local" if self.latched else "volatile",
            "deadline": dict(_FOR_EVER),
            "lifespan": dict(_FOR_EVER),
            "liveliness": "automatic",
            "liveliness_lease_duration": dict(_FOR_EVER),
            "avoid_ros_namespace_conventions": False,
        }
        return [profile]


@dataclass
class _Span:
    counts: Counter[Topic] = field(default_factory=Counter)
    first_ns: int = 2**63 - 1
    last_ns: int = 0

    def describe(self) -> dict[str, Any]:
        first_ns = min(self.first_ns, self.last_ns)
        return {
            "starting_time": {"nanoseconds_since_epoch": first_ns},
            "duration": {"nanoseconds": self.last_ns - first_ns},
            "message_count": self.counts.total(),
        }


def check_unused(folder: Path) -> None:
    """Refuse a path that holds anything, or where no directory can be made."""
    try:
        taken = os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir()))
        home = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    except OSError as error:
        raise UserError(f"Cannot record to {folder}: {error.strerror}.") from None
    if taken:
        raise UserError(
            f"{folder} already exists, and a recording never overwrites anything. "
            "Name a new or empty directory."
        )
    if not (home.is_dir() and os.access(home, os.W_OK | os.X_OK)):
        raise UserError(f"Cannot record to {folder}: {home} is no directory that you may write in.")


class BagWriter:
    """After an OSError from any method, call `abandon` and nothing else."""

    def __init__(self, folder: Path):
        check_unused(folder)
        self.folder = folder.resolve()
        self.facts: dict[str, str] = {}
        """For `custom_data` in metadata.yaml."""
        self._files: dict[str, _Span] = {}
        self._mcap: Any
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            sync_folder(self.folder.parent)
            self._open()
        except OSError as error:
            raise UserError(f"Cannot record to {folder}: {error.strerror}.") from None

    def write(self, topic: Topic, data: bytes, received_ns: int, sent_ns: int) -> None:
        if (channel := self._channels.get(topic.name)) is None:
            channel = self._channels[topic.name] = self._register(topic)
        self._mcap.add_message(channel, received_ns, data, sent_ns)
        span = self._span
        span.counts[topic] += 1
        span.first_ns, span.last_ns = (
            min(span.first_ns, received_ns),
            max(span.last_ns, received_ns),
        )

    def sync(self) -> None:
        """Once this returns, all that was written survives a power cut."""
        self._mcap.flush()
        os.fsync(self._file.fileno())
        self._syncs += 1
        if self._syncs >= SYNCS_A_FILE:
            self._finish()
            self._open()

    def full(self) -> bool:
        return shutil.disk_usage(self.folder).free < RESERVE_BYTES

    def close(self) -> None:
        """Write the index and metadata.yaml. If that fails, the bag reads as one cut off."""
        self._finish()
        write_atomically(self.folder / "metadata.yaml", self._metadata().encode())

    def abandon(self) -> None:
        """Let go of the file after a failed write, past which nothing in it could be found."""
        with contextlib.suppress(OSError):
            self._file.close()

    def _open(self) -> None:
        name = f"{self.folder.name}_{len(self._files)}.mcap"
        self._file = (self.folder / name).open("xb")
        self._span = self._files[name] = _Span()
        self._syncs = 0
        self._channels: dict[str, int] = {}
        self._schemas: dict[str, int] = {}
        self._mcap = Writer(self._file)
        self._mcap.start("ros2", f"icl_robot {__version__}")
        self._mcap.flush()
        sync_folder(self.folder)

    def _finish(self) -> None:
        self._mcap.finish()
        self._file.flush()
        os.fsync(self._file.fileno())
        self._file.close()

    def _register(self, topic: Topic) -> int:
        kind = topic.message_type
        if kind not in self._schemas:
            definition = topic.definition.encode()
            self._schemas[kind] = self._mcap.register_schema(kind, "ros2msg", definition)
        qos = {"offered_qos_profiles": yaml.safe_dump(topic.qos())}
        return int(self._mcap.register_channel(topic.name, "cdr", self._schemas[kind], qos))

    def _metadata(self) -> str:
        spans = self._files.values()
        whole = _Span(
            sum((span.counts for span in spans), Counter()),
            min(span.first_ns for span in spans),
            max(span.last_ns for span in spans),
        )
        topics = [
            {
                "topic_metadata": {
                    "name": topic.name,
                    "type": topic.message_type,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": topic.qos(),
                    "type_description_hash": "",
                },
                "message_count": count,
            }
            for topic, count in sorted(whole.counts.items())
        ]
        information = {
            "version": 9,
            "storage_identifier": "mcap",
            **whole.describe(),
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": list(self._files),
            "files": [{"path": name, **span.describe()} for name, span in self._files.items()],
            "custom_data": {"icl_robot": __version__, **self.facts},
            "ros_distro": os.environ.get("ROS_DISTRO", ""),
        }
        document = {"rosbag2_bagfile_information": information}
        return yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
