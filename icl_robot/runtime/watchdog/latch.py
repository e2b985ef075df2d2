"""Keeps an emergency stop latched through restarts and power cuts."""

from pathlib import Path

from icl_robot.errors import UserError
from icl_robot.settings.files import robot_file, sync_folder, write_atomically

NOTE = b"icl_robot emergency stop, format 1. It holds while this file exists: `icl-robot reset`.\n"


class Latch:
    """The stop is the existence of a file, so a corrupted file cannot release it."""

    def __init__(self, folder: Path, robot: str):
        """Raises UserError if a stop could not be kept."""
        self.path = robot_file(folder, robot, "emergency-stop")
        # Written now and renamed later, so that a disk that has filled up since loses no stop.
        self._spare = self.path.with_name(f".{self.path.name}.spare")
        write_atomically(self._spare, NOTE)
        self.held = self.path.exists()

    def keep(self, held: bool) -> None:
        """Raises UserError if the disk refuses. Retry until it succeeds."""
        if held == self.held:
            return
        old, new = (self._spare, self.path) if held else (self.path, self._spare)
        try:
            if old.exists():
                old.replace(new)
                sync_folder(new.parent)
            else:
                write_atomically(new, NOTE)
        except OSError as error:
            raise UserError(f"Cannot change {self.path}: {error.strerror}.") from None
        self.held = held

    def close(self) -> None:
        self._spare.unlink(missing_ok=True)
