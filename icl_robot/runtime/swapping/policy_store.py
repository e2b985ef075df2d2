"""Keeps which policy a robot was swapped to, and a copy of each, through restarts."""

import contextlib
import hashlib
from pathlib import Path
from typing import Literal

from pydantic import Field

from icl_robot.errors import UserError
from icl_robot.policy.file import MAX_BYTES
from icl_robot.settings.base import MAX_JSON_BYTES, Settings, parse_json
from icl_robot.settings.files import read_bytes, robot_file, write_atomically

HISTORY = 5
"""How many swaps in a row can be rolled back."""


class PolicyName(Settings):
    path: str
    """Where it was read from, which may hold another file by now."""
    sha256: str = Field(pattern="^[0-9a-f]{64}$")

    def __str__(self) -> str:
        return f"{Path(self.path).name} ({self.sha256[:8]})"


class SwapHistory(Settings):
    format_version: Literal[1] = 1
    configured: str
    """The SHA-256 of the policy in the robot's settings when this was written."""
    current: PolicyName
    earlier: tuple[PolicyName, ...] = ()
    """What a rollback returns to, the latest last."""
    compared: PolicyName | None = None
    """The policy that ran before the current one."""
    shadow: PolicyName | None = None
    request: int = 0
    """The id of the last request applied, so that a repeat after a restart is ignored."""

    def swapped(self, new: PolicyName) -> "SwapHistory":
        return self._changed_to(new, (*self.earlier, self.current)[-HISTORY:])

    def rolled_back(self) -> "SwapHistory":
        return self._changed_to(self.earlier[-1], self.earlier[:-1])

    @property
    def hashes(self) -> set[str]:
        named = self.current, *self.earlier, self.compared, self.shadow
        return {each.sha256 for each in named if each}

    def _changed_to(self, new: PolicyName, earlier: tuple[PolicyName, ...]) -> "SwapHistory":
        changes = {"current": new, "earlier": earlier, "compared": self.current, "shadow": None}
        return self.model_copy(update=changes)


class PolicyStore:
    """The copies are written before the history that names them, so a crash leaves both valid.

    With no folder it keeps them in memory, as a simulation does.
    """

    def __init__(self, folder: Path | None, robot: str):
        self._folder = robot_file(folder, robot, "policies") if folder else None
        self._contents: dict[str, bytes] = {}

    def load(self) -> SwapHistory | None:
        if not (self._folder and (path := self._folder / "choices.json").exists()):
            return None
        return parse_json(SwapHistory, read_bytes(path, MAX_JSON_BYTES), path)

    def save(self, history: SwapHistory) -> None:
        """Also drops the copies that are no longer named."""
        named = history.hashes
        self._contents = {key: each for key, each in self._contents.items() if key in named}
        if self._folder:
            write_atomically(self._folder / "choices.json", history.model_dump_json().encode())
            for path in self._folder.glob("*.onnx"):
                if len(path.stem) == 64 and path.stem not in named:
                    with contextlib.suppress(OSError):
                        path.unlink()

    def keep(self, name: PolicyName, content: bytes) -> None:
        if not self._folder:
            self._contents[name.sha256] = content
            return
        try:
            self.read(name)
        except UserError:
            write_atomically(self._folder / f"{name.sha256}.onnx", content)

    def read(self, name: PolicyName) -> bytes:
        if not self._folder:
            return self._contents[name.sha256]
        content = read_bytes(path := self._folder / f"{name.sha256}.onnx", MAX_BYTES)
        if hashlib.sha256(content).hexdigest() != name.sha256:
            raise UserError(f"The robot's copy of {name}, {path}, is damaged.")
        return content
