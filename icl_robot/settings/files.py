"""Reads files up to a size limit, and writes them atomically and durably."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from icl_robot.errors import UserError


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """The content of a file that a user named."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(content) > max_bytes:
        raise UserError(f"{path} is over the limit of {max_bytes:,} bytes. Is it the right file?")
    return content


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block has ended without an error."""
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must stay what it is
            with path.open("wb") as file:
                yield file
            return
        path = path.resolve()
        partial = path.with_name(f".{path.name}.partial")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        sync_folder(path.parent)
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}. Make room there or choose another path."
        ) from None


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def robot_file(folder: Path, robot: str, ending: str) -> Path:
    """A robot's own file, named for its namespace."""
    return folder / f"{quote(robot.strip('/'), safe='') or 'robot'}.{ending}"


def sync_folder(folder: Path) -> None:
    """Make the names in a folder durable, which syncing the files does not."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
