"""Keeps what a robot has learned through restarts and power cuts."""

import threading
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Literal

from icl_robot.errors import UserError
from icl_robot.estimator import Table
from icl_robot.settings.base import MAX_JSON_BYTES, Settings, parse_json
from icl_robot.settings.files import read_bytes, robot_file, write_atomically


class Stored(Settings):
    format_version: Literal[1, 2] = 2
    robot: str
    policy_sha256: str
    table: Table
    site: str = ""
    """The floor's hash of the map that the table was learned on. Version 1 has none."""
    rewards: Table = Table()
    """The rewards of this robot's own episodes only. Version 1 has none."""


class EstimatorStore:
    """What one policy has learned on one robot. A thread writes it, so no disk delays a move.

    The robot's first policy has the file that is named for the robot. Any other has its hash in
    the name too.

    Args:
        first: Whether this policy may take the robot's file, if no other has.
    """

    def __init__(
        self,
        folder: Path,
        robot: str,
        policy_sha256: str,
        warn: Callable[[str], None],
        first: bool = True,
    ):
        plain = robot_file(folder, robot, "estimator.json")
        own = robot_file(folder, robot, f"{policy_sha256[:12]}.estimator.json")
        owner = _policy_of(plain)
        free = first and owner is None
        self.path = plain if not own.exists() and (free or owner == policy_sha256) else own
        self.rewards = Table()
        """The robot's own rewards, as `load` found them."""
        self.problem: str | None = None
        """Why the last write failed, if it did."""
        self._blank = Stored(robot=robot, policy_sha256=policy_sha256, table=Table())
        self._warn = warn
        self._newest: dict[str, Table] | None = None
        self._changed = threading.Condition()
        self._start_writer()

    @property
    def site(self) -> str:
        return self._blank.site

    def load(self) -> Table | None:
        """The stored table. A file that is damaged or not ours is set aside, never overwritten."""
        if not self.path.exists():
            return None
        content = read_bytes(self.path, MAX_JSON_BYTES)
        try:
            stored = parse_json(Stored, content, "it")
        except UserError as error:
            reason = f"is damaged, or from a newer release ({error})"
        else:
            if stored.robot != self._blank.robot:
                reason = f"belongs to the robot {stored.robot!r}"
            elif stored.policy_sha256 != self._blank.policy_sha256:
                reason = f"was learned with another policy ({stored.policy_sha256[:12]})"
            else:
                self._blank = self._blank.model_copy(update={"site": stored.site})
                self.rewards = stored.rewards
                return stored.table
        self._set_aside(reason)
        return None

    def move_to(self, site: str) -> None:
        """Tables from here on belong to this map. One that belongs to another is set aside."""
        self.close()
        try:
            if self.site and self.path.exists():
                self._set_aside("was learned on another map")
        finally:
            self._blank = self._blank.model_copy(update={"site": site})
            self._start_writer()

    def store(self, table: Table, rewards: Table | None = None) -> None:
        """Returns at once. If several tables are waiting, only the newest is written."""
        with self._changed:
            self._newest = {"table": table, "rewards": rewards or Table()}
            self._changed.notify()

    def close(self) -> None:
        """Finish writing."""
        with self._changed:
            self._open = False
            self._changed.notify()
        self._writer.join()

    def _set_aside(self, reason: str) -> None:
        names = (self.path.with_name(f"{self.path.name}.aside-{number}") for number in count(1))
        aside = next(name for name in names if not name.exists())
        try:
            self.path.rename(aside)
        except OSError as error:
            raise UserError(
                f"{self.path} {reason}, and cannot be moved: {error.strerror}."
            ) from None
        self._warn(f"{self.path} {reason}. It is kept as {aside.name}; learning starts afresh.")

    def _start_writer(self) -> None:
        self._open = True
        self._writer = threading.Thread(target=self._write, name="estimator file", daemon=True)
        self._writer.start()

    def _write(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._newest is not None or not self._open)
                tables, self._newest = self._newest, None
            if tables is None:
                return
            stored = self._blank.model_copy(update=tables)
            try:
                write_atomically(self.path, stored.model_dump_json().encode())
                self.problem = None
            except UserError as error:
                self.problem = str(error)


def _policy_of(path: Path) -> str | None:
    try:
        return parse_json(Stored, read_bytes(path, MAX_JSON_BYTES), path).policy_sha256
    except UserError:
        return None
