"""Reads the raw messages of a rosbag2 bag, as far as they can be read.

The files are read from their start and metadata.yaml is not needed, because a bag that was cut off
has neither that nor an index.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO

import zstandard

from icl_robot.errors import UserError
from icl_robot.recording.bag.formats import DAMAGE, Raw, read_mcap, read_sqlite
from icl_robot.recording.bag.metadata import ROOT
from icl_robot.settings.files import read_bytes
from icl_robot.settings.yaml_file import parse_yaml

_FILE = re.compile(r"(?!\._).*\.(mcap|db3)(\.zstd)?")
"""macOS leaves files that start with `._` beside those that it copies."""


class Storage:
    def __init__(self, path: Path):
        """`path` is a bag's directory, or one of its files."""
        self.path = path
        self.losses: list[str] = []
        """A sentence for each thing found missing so far."""
        self.definitions: dict[str, str] = {}
        """The text of each message type met so far, where the bag has it."""
        self._last_ns = self._first_ns = 0
        try:
            if not path.exists():
                raise UserError(f"There is no bag {path}. Give the directory that was recorded to.")
            folder = path.parent if path.name == "metadata.yaml" else path
            found = list(folder.iterdir()) if folder.is_dir() else [path]
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}.") from None
        # A file is preferred to its compressed copy, which may be half written.
        parts = {_order(file): file for file in sorted(found, reverse=True) if _is_part(file)}
        self.files = [parts[key] for key in sorted(parts)]
        if not self.files:
            inside = sorted({str(file.parent) for file in path.glob("*/*") if _is_part(file)})
            fix = f"Did you mean {inside[0]}?" if inside else "Give a rosbag2 directory."
            raise UserError(f"{path} is not a bag: expected .mcap or .db3 files. {fix}")
        if folder.is_dir():
            self.path = folder
            self._compare_with(folder / "metadata.yaml")

    def messages(self) -> Iterator[Raw]:
        """In the order of recording."""
        for file in self.files:
            try:
                with ExitStack() as held:
                    stream: BinaryIO = held.enter_context(file.open("rb"))
                    if file.suffix == ".zstd":
                        stream = held.enter_context(BufferedReader(zstandard.open(stream, "rb")))
                    if ".mcap" in file.suffixes[-2:]:
                        on_damage = partial(self._note_damaged_chunk, file)
                        raws = read_mcap(stream, self.definitions, on_damage)
                    else:
                        raws = read_sqlite(file, stream, self.definitions)
                    for raw in raws:
                        self._last_ns = raw[1]
                        self._first_ns = self._first_ns or raw[1]
                        yield raw
            except DAMAGE:
                self.losses.append(
                    f"{file.name} is cut off or damaged {self._when()}; whatever followed in that "
                    "file is lost."
                )
            except OSError as error:
                raise UserError(f"Cannot read {file}: {error.strerror}.") from None

    def first_losses(self) -> list[str]:
        more = len(self.losses[10:])
        return self.losses[:10] + [f"There are {more:,} more damaged or missing parts."] * (
            more > 0
        )

    def _note_damaged_chunk(self, file: Path) -> None:
        self.losses.append(f"{file.name} has a damaged chunk {self._when()}.")

    def _when(self) -> str:
        return f"{(self._last_ns - self._first_ns) / 1e9:,.1f} s into the recording"

    def _compare_with(self, metadata: Path) -> None:
        if not metadata.is_file():
            self.losses.append("There is no metadata.yaml, which a recorder writes as it closes.")
            return
        try:
            document = parse_yaml(read_bytes(metadata, 20_000_000), metadata)
            listed = document[ROOT]["relative_file_paths"]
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


def _is_part(file: Path) -> bool:
    return bool(_FILE.fullmatch(file.name)) and file.is_file()


def _order(file: Path) -> tuple[tuple[str, int], ...]:
    """By name, with 9 before 10 wherever the part's number stands in it."""
    pieces = re.findall(r"(\D*)(\d*)", file.name.removesuffix(".zstd"))
    return tuple((text, int(digits or -1)) for text, digits in pieces)
