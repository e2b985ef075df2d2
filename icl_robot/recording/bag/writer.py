"""Writes a rosbag2 directory of MCAP files, of which a power cut loses only the unsynced end."""

import contextlib
import os
import shutil
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mcap.writer import Writer

from icl_robot import __version__
from icl_robot.errors import UserError
from icl_robot.recording.bag.metadata import ROOT, MessageStats, Topic, as_yaml, information
from icl_robot.recording.bag.topics import POLICIES
from icl_robot.settings.files import sync_folder, write_atomically

SYNCS_A_FILE = 7200
"""The index of a file stays in memory until it is closed, and gains an entry with each sync."""
FILES_A_LIMIT = 8
"""A size limit is split over this many files, so that dropping the oldest loses little."""
RESERVE_BYTES = 16_000_000
"""Left free: enough to close the bag properly, and for the robots to store their estimators."""

Latched = tuple[Topic, bytes, int, int]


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
        raise UserError(f"Cannot record to {folder}: {home} is not a writable directory.")


class BagWriter:
    """After an OSError from any method, call `abandon` and nothing else."""

    def __init__(
        self, folder: Path, facts: dict[str, str] | None = None, max_bytes: int | None = None
    ):
        check_unused(folder)
        self.folder = folder.resolve()
        self.facts = {"icl_robot": __version__, **(facts or {})}
        """For the metadata's `custom_data`. More may be added."""
        self._files: dict[str, MessageStats] = {}
        self._max_bytes, self._opened, self._has_dropped = max_bytes, 0, False
        self._latched: dict[str, dict[object, Latched]] = {}
        """For each file, the last message of each latched topic."""
        self._policies: list[Path] = []
        self._made_folder = not self.folder.exists()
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
        self._stats.add(topic, received_ns)
        if topic.latched and self._max_bytes:
            # Each of several publishers has its own last message on tf_static.
            key = (topic.name, data if topic.name.endswith("/tf_static") else b"")
            self._latched[self._name][key] = topic, data, received_ns, sent_ns

    def keep_policy(self, sha256: str, content: bytes) -> None:
        """Raises UserError if it cannot be written, which leaves the rest of the bag whole."""
        if shutil.disk_usage(self.folder).free < len(content) + RESERVE_BYTES:
            raise UserError("The disk is too full for it.")
        write_atomically(path := self.folder / POLICIES / f"{sha256}.onnx", content)
        self._policies.append(path)

    def sync(self) -> None:
        """Once this returns, all that was written survives a power cut."""
        self._mcap.flush()
        os.fsync(self._file.fileno())
        self._syncs += 1
        large = self._max_bytes and self._file.tell() > self._max_bytes / FILES_A_LIMIT
        if large or self._syncs >= SYNCS_A_FILE:
            self._finish()
            self._open()

    def full(self) -> bool:
        return shutil.disk_usage(self.folder).free < RESERVE_BYTES

    def fits(self, drop_oldest: bool) -> bool:
        """Whether the bag is within its limit. Call it after a sync.

        The latched messages of a dropped file move to the first file, since the rest of the bag
        cannot be read without them. The policies are never dropped.
        """
        while self._max_bytes and self._size() > self._max_bytes:
            first, *later = self._files
            if not (drop_oldest and later) or (self._has_dropped and len(later) < 2):
                return False
            self._drop(first, later[0] if self._has_dropped else None)
        return True

    def close(self) -> None:
        """Write the index and metadata.yaml. If that fails, the bag reads as one cut off."""
        self._finish()
        document = {ROOT: information(self._files, self.facts)}
        write_atomically(self.folder / "metadata.yaml", as_yaml(document).encode())

    def discard(self) -> None:
        """Remove what this writer made, in place of `close`, so that the path can be used again."""
        self.abandon()
        with contextlib.suppress(OSError):
            for path in [*self._policies, *(self.folder / name for name in self._files)]:
                path.unlink()
            if self._policies:
                (self.folder / POLICIES).rmdir()
            if self._made_folder:
                self.folder.rmdir()

    def abandon(self) -> None:
        """Close the file after a failed write, since nothing written later could be read."""
        with contextlib.suppress(OSError):
            self._file.close()

    def _size(self) -> int:
        paths = [*self._policies, *(self.folder / name for name in self._files)]
        return sum(path.stat().st_size for path in paths if path.exists())

    def _drop(self, first: str, oldest: str | None) -> None:
        """Write the first file anew with only latched messages, and delete the one after it."""
        latched = self._latched[first]
        latched |= self._latched.pop(oldest) if oldest else {}
        with TemporaryDirectory(dir=self.folder, prefix=".") as temporary:
            head = BagWriter(Path(temporary), self.facts)
            for message in sorted(latched.values(), key=itemgetter(2)):
                head.write(*message)
            head._finish()
            (head.folder / head._name).replace(self.folder / first)
        self._files[first], self._has_dropped = head._stats, True
        self.facts["dropped"] = "The oldest files were dropped to keep to a size."
        if oldest:
            del self._files[oldest]
            (self.folder / oldest).unlink(missing_ok=True)

    def _open(self) -> None:
        self._name = name = f"{self.folder.name}_{self._opened}.mcap"
        self._file, self._opened = (self.folder / name).open("xb"), self._opened + 1
        self._stats = self._files[name] = MessageStats()
        self._latched[name] = {}
        self._syncs = 0
        self._channels: dict[str, int] = {}
        self._schemas: dict[str, int] = {}
        self._mcap = Writer(self._file)
        self._mcap.start("ros2", f"icl_robot {__version__}")
        # rosbag2 learns from this how to parse the file's QoS profiles, as when it reindexes.
        own = as_yaml(information({name: self._stats}, self.facts))
        self._mcap.add_metadata("rosbag2", {"serialized_metadata": own})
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
        about = {"offered_qos_profiles": topic.qos(), "topic_type_hash": topic.type_hash}
        return int(self._mcap.register_channel(topic.name, "cdr", self._schemas[kind], about))
