"""Reads the messages of one MCAP or SQLite file from its start, with no index."""

import shutil
import sqlite3
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile, McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Schema
from mcap.stream_reader import get_chunk_data_stream, read_magic

from icl_robot.errors import UserError

MAX_RECORD_BYTES = 2**30
"""For a chunk, or a message on any topic."""
MAX_MESSAGE_BYTES = 2**24
"""For a message that we decode."""
DAMAGE = (
    McapError, struct.error, zstandard.ZstdError, sqlite3.DatabaseError, ValueError, RuntimeError,
    OverflowError, MemoryError,
)  # fmt: skip
"""The libraries raise whatever the bytes lead them to; lz4's errors are RuntimeErrors."""
_RECORD, _MESSAGE = struct.Struct("<BQ"), struct.Struct("<H4xQQ")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ZSTD = zstandard.ZstdDecompressor()

Raw = tuple[tuple[str, str], int, int, bytes]
"""The topic with its type, when it was received and sent in nanoseconds, and the message."""


def read_mcap(
    stream: BinaryIO, definitions: dict[str, str], on_damaged_chunk: Callable[[], None]
) -> Iterator[Raw]:
    """mcap's own reader parses every message and index field by field, at five times the cost.

    `definitions` gains the text of each message type.
    """
    types: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    read_magic(ReadDataStream(stream))
    for outer in _records(stream):
        records = [outer]
        if outer[0] == Opcode.DATA_END:
            return
        if outer[0] == Opcode.CHUNK:
            try:
                records = list(_records(_inflated(Chunk.read(_fields(outer[1])))))
            except DAMAGE:
                on_damaged_chunk()
        for opcode, content in records:
            if opcode == Opcode.MESSAGE:
                key, received_ns, sent_ns = _MESSAGE.unpack_from(content)
                if channel := channels.get(key):
                    yield channel, received_ns, sent_ns or received_ns, content[_MESSAGE.size :]
            elif opcode == Opcode.SCHEMA:
                schema = Schema.read(_fields(content))
                types[schema.id] = schema.name
                if schema.encoding == "ros2msg":
                    definitions[schema.name] = schema.data.decode(errors="replace")
            elif opcode == Opcode.CHANNEL:
                new = Channel.read(_fields(content))
                channels[new.id] = new.topic, types.get(new.schema_id, "")
    raise EndOfFile


def read_sqlite(file: Path, stream: BinaryIO, definitions: dict[str, str]) -> Iterator[Raw]:
    """Uses only the columns that every version of rosbag2's schema has."""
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
        with suppress(sqlite3.OperationalError):  # before Iron there is no such table
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions.update((str(kind), str(text)) for kind, text in database.execute(query))
        rows = database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id")
        for key, time_ns, data in rows:
            if key in topics and isinstance(data, bytes) and isinstance(time_ns, int):
                yield topics[key], time_ns, time_ns, data


def unpacked(data: bytes) -> bytes:
    """A message's CDR. rosbag2 can compress each by itself, and no CDR starts as zstd does."""
    if data[:4] == _ZSTD_MAGIC:
        data = _ZSTD.stream_reader(data).read(MAX_MESSAGE_BYTES + 1)
    if len(data) > MAX_MESSAGE_BYTES:
        raise UserError(f"It is over the limit of {MAX_MESSAGE_BYTES:,} bytes.")
    return data


def _records(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The opcode and the content of each. No record has the opcode 0, which a power cut leaves."""
    while head := stream.read(_RECORD.size):
        opcode, length = _RECORD.unpack(head)
        if not opcode or length > MAX_RECORD_BYTES or len(content := stream.read(length)) < length:
            raise EndOfFile
        yield opcode, content


def _inflated(chunk: Chunk) -> BinaryIO:
    # zstd goes by the size in its own header, whatever the chunk says.
    claimed = zstandard.frame_content_size(chunk.data) if chunk.compression == "zstd" else 0
    if max(chunk.uncompressed_size, claimed) > MAX_RECORD_BYTES:
        raise OverflowError
    stream, size = get_chunk_data_stream(chunk, validate_crc=True)
    return BytesIO(stream.read(size))


def _fields(content: bytes) -> ReadDataStream:
    return ReadDataStream(BytesIO(content))
