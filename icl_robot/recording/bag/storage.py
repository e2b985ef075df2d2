"""Reads the raw messages of a rosbag2 bag, as far as they can be read.

The files are read from their start and metadata.yaml is not needed, because a bag that was cut off
has neither that nor an index.
"""

import re
import shutil
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import ExitStack, closing
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, DataEnd, Message, Schema
from mcap.stream_reader import StreamReader, get_chunk_data_stream

from icl_robot.errors import UserError
from icl_robot.settings.yaml_file import parse_yaml, read_bytes

MAX_RECORD_BYTES = 2**30
_FILE = re.compile(r"(?P<stem>.*?)(?P<part>\d*)\.(?P<storage>mcap|db3)(?P<packed>\.zstd)?")
_RECORD, _MESSAGE = struct.Struct("<BQ"), struct.Struct("<H4xQQ")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# The libraries raise whatever the bytes lead them to; lz4's errors are RuntimeErrors.
_DAMAGE = (
    McapError, struct.error, zstandard.ZstdError, sqlite3.DatabaseError, ValueError, RuntimeError,
    OverflowError, MemoryError,
)  # fmt: skip

Raw = tuple[tuple[str, str], int, int, bytes]
"""The topic with its type, when it was received and sent in nanoseconds, and the message."""


class Storage:
    def __init__(self, path: Path):
        """`path` is a bag's directory, or one of its files."""
        self.path = path
        self.losses: list[str] = []
        """A sentence for each thing found missing so far."""
        self._last_ns = self._first_ns = 0
        try:
            if not path.exists():
                raise UserError(f"There is no bag {path}. Give the directory that was recorded to.")
            folder = path.parent if path.name == "metadata.yaml" else path
            found = list(folder.iterdir()) if folder.is_dir() else [path]
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}.") from None
        parts = {}
        for file in sorted(found, reverse=True):  # a file before its half-written compressed copy
            if (name := _FILE.fullmatch(file.name)) and file.is_file() and name[0][:2] != "._":
                parts[name["stem"], int(name["part"] or 0)] = file
        self.files = [parts[key] for key in sorted(parts)]
        if not self.files:
            inside = sorted({str(file.parent) for file in path.glob("*/*") if _is_part(file)})
            fix = f"Did you mean {inside[0]}?" if inside else "Give a rosbag2 directory."
            raise UserError(f"{path} is no bag: expected .mcap or .db3 files. {fix}")
        if folder.is_dir():
            self.path = folder
            self._compare_with(folder / "metadata.yaml")

    def messages(self) -> Iterator[Raw]:
        """In the order of recording. `unpacked` gives the CDR of one."""
        for file in self.files:
            try:
                with ExitStack() as held:
                    stream: BinaryIO = held.enter_context(file.open("rb"))
                    if file.suffix == ".zstd":
                        stream = held.enter_context(zstandard.open(stream, "rb"))
                    mcap = ".mcap" in file.suffixes[-2:]
                    for raw in self._mcap(file, stream) if mcap else _sqlite(file, stream):
                        self._last_ns = raw[1]
                        self._first_ns = self._first_ns or raw[1]
                        yield raw
            except _DAMAGE:
                self.losses.append(
                    f"{file.name} is cut off or damaged {self._when()}; whatever followed in that "
                    "file is lost."
                )
            except OSError as error:
                raise UserError(f"Cannot read {file}: {error.strerror}.") from None

    def _when(self) -> str:
        return f"{(self._last_ns - self._first_ns) / 1e9:,.1f} s into the recording"

    def _compare_with(self, metadata: Path) -> None:
        if not metadata.is_file():
            self.losses.append("There is no metadata.yaml, which a recorder writes as it closes.")
            return
        try:
            document = parse_yaml(read_bytes(metadata, 20_000_000), metadata)
            listed = document["rosbag2_bagfile_information"]["relative_file_paths"]
            names = [Path(name).name for name in listed]
        except (UserError, KeyError, TypeError):
            self.losses.append("metadata.yaml is damaged, so the bag was read without it.")
            return
        present = {file.name.removesuffix(".zstd") for file in self.files}
        self.losses += [
            f"{name} is missing, with all that it held."
            for name in names
            if name.removesuffix(".zstd") not in present
        ]

    def _mcap(self, file: Path, stream: BinaryIO) -> Iterator[Raw]:
        types: dict[int, str] = {}
        channels: dict[int, tuple[str, str]] = {}
        reader = StreamReader(stream, emit_chunks=True, record_size_limit=MAX_RECORD_BYTES)
        for outer in reader.records:
            if isinstance(outer, DataEnd):
                return
            records: list[Any] = [outer]
            if isinstance(outer, Message):
                records = [(outer.channel_id, outer.log_time, outer.publish_time, outer.data)]
            elif isinstance(outer, Chunk):
                try:
                    records = list(_records(outer))
                except _DAMAGE:
                    self.losses.append(f"{file.name} has a damaged chunk {self._when()}.")
            for record in records:
                if isinstance(record, tuple):
                    key, received_ns, sent_ns, data = record
                    if key in channels:
                        yield channels[key], received_ns, sent_ns or received_ns, data
                elif isinstance(record, Schema):
                    types[record.id] = record.name
                elif isinstance(record, Channel):
                    channels[record.id] = record.topic, types.get(record.schema_id, "")


def _records(chunk: Chunk) -> Iterator[Schema | Channel | tuple[int, int, int, bytes]]:
    """mcap's `breakup_chunk` reads a message field by field, which takes five times as long."""
    if chunk.uncompressed_size > MAX_RECORD_BYTES:
        raise OverflowError
    stream, size = get_chunk_data_stream(chunk, validate_crc=True)
    content, end = stream.read(size), 0
    while end < size:
        opcode, length = _RECORD.unpack_from(content, end)
        start = end + _RECORD.size
        end = start + length
        if opcode == Opcode.MESSAGE:
            key, received_ns, sent_ns = _MESSAGE.unpack_from(content, start)
            yield key, received_ns, sent_ns, content[start + _MESSAGE.size : end]
        elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
            fields = ReadDataStream(BytesIO(content[start:end]))
            yield Schema.read(fields) if opcode == Opcode.SCHEMA else Channel.read(fields)


def unpacked(data: bytes) -> bytes:
    """rosbag2 can compress each message by itself. No CDR starts as a zstd frame does."""
    if data[:4] != _ZSTD_MAGIC:
        return data
    return zstandard.ZstdDecompressor().stream_reader(data).read(2**24)


def _is_part(file: Path) -> bool:
    return bool(_FILE.fullmatch(file.name))


def _sqlite(file: Path, stream: BinaryIO) -> Iterator[Raw]:
    with ExitStack() as held:
        if file.suffix == ".zstd":
            file = Path(held.enter_context(TemporaryDirectory())) / file.stem
            with file.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        # Only a database that is not immutable reads the log that a killed recorder left.
        mode = "mode=ro" if Path(f"{file}-wal").exists() else "immutable=1"
        uri = f"{file.absolute().as_uri()}?{mode}"
        database = held.enter_context(closing(sqlite3.connect(uri, uri=True)))
        database.execute("PRAGMA writable_schema = ON")  # lets a file that is cut off be opened
        topics: dict[Any, tuple[str, str]] = {
            key: (str(name), str(kind))
            for key, name, kind in database.execute("SELECT id, name, type FROM topics")
        }
        rows = database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id")
        for key, time_ns, data in rows:
            if key in topics and isinstance(data, bytes) and isinstance(time_ns, int):
                yield topics[key], time_ns, time_ns, data
