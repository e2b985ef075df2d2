"""Stores a file so that a crash or a power cut leaves the old content or the new."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from icl_robot.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block has ended well."""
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
