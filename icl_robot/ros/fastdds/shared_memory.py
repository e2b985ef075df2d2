"""Removes the shared memory that killed Fast DDS processes leave behind."""

import contextlib
import fcntl
from pathlib import Path

FOLDER = Path("/dev/shm")


def remove_dead_shared_memory() -> None:
    """A live segment or port has a locked file beside it. Only those without one are removed."""
    for lock in FOLDER.glob("fast*_[es]l"):
        with contextlib.suppress(OSError), lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove(lock.name[:-3])
            lock.unlink()
    # A port that a killed node wrote to outlives its listener and its lock: it counts as in use.
    ports, mapped = list(FOLDER.glob("fast*_port*[0-9]")), ""
    for maps in Path("/proc").glob("[0-9]*/maps") if ports else ():
        with contextlib.suppress(OSError):
            mapped += maps.read_text(errors="replace")
    for port in ports:
        if f"{port}\n" not in mapped and not any(FOLDER.glob(f"{port.name}_[es]l")):
            with contextlib.suppress(OSError):
                _remove(port.name)


def _remove(segment: str) -> None:
    for name in (segment, f"sem.{segment}_mutex"):
        (FOLDER / name).unlink(missing_ok=True)
