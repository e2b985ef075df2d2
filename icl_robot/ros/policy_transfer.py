"""Transfers an agent's policy file to a recorder, which may run on another machine.

The recorder asks for one piece at a time, so the copy never floods a link that robots depend on.
"""

import hashlib
import time
from array import array
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import Field
from std_msgs.msg import MultiArrayDimension, String, UInt8MultiArray

from icl_robot.errors import UserError
from icl_robot.policy.file import MAX_BYTES
from icl_robot.ros import messages
from icl_robot.ros.base_node import BaseNode
from icl_robot.ros.messages import NEWEST
from icl_robot.runtime.protocol import NEVER, Identity
from icl_robot.settings.base import Settings
from icl_robot.settings.files import read_bytes

REQUEST, PIECE = "policy/request", "policy/piece"
LEAST_BYTES, MOST_BYTES = 1_000, 60_000
RETRY_S = 0.25
OVERDUE_S = 10.0


class PieceRequest(Settings):
    sha256: str
    offset: int = Field(ge=0)
    size: int = Field(gt=0, le=MOST_BYTES)


class PolicyServer:
    """Serves the bytes that the agent loaded, even if the file has changed since."""

    def __init__(self, node: BaseNode):
        self.files: dict[str, bytes] = {}
        """By SHA-256."""
        self._pieces = node.create_publisher(UInt8MultiArray, PIECE, NEWEST)
        node.listen(String, REQUEST, self._on_request, NEWEST)

    def _on_request(self, message: String) -> None:
        request = messages.from_text(PieceRequest, message)
        content = self.files.get(request.sha256, b"")
        if data := content[request.offset : request.offset + request.size]:
            piece = UInt8MultiArray(data=array("B", data))
            piece.layout.dim = [MultiArrayDimension(label=request.sha256, size=len(content))]
            piece.layout.data_offset = request.offset
            self._pieces.publish(piece)


def _read_local(identity: Identity) -> bytes | None:
    """The agent's policy, if this machine has the same file at the same path."""
    path = Path(identity.policy)
    try:
        content = read_bytes(path, MAX_BYTES) if path.is_file() else b""
    except (OSError, ValueError, UserError):
        return None
    return content if content and hashlib.sha256(content).hexdigest() == identity.sha256 else None


class _Download:
    def __init__(self, node: Any, robot: str, sha256: str):
        """`robot` is the agent's namespace."""
        self.robot, self.started_s = robot, time.monotonic()
        self._node, self._sha256 = node, sha256
        self._content, self._total = bytearray(), MAX_BYTES
        self._size, self._asked_s = MOST_BYTES, NEVER
        self._requests = node.create_publisher(String, f"{robot}/{REQUEST}", NEWEST)
        self._pieces = node.create_subscription(
            UInt8MultiArray, f"{robot}/{PIECE}", self._on_piece, NEWEST
        )

    def poll(self) -> bytes | None:
        """Ask for the next piece. Returns the file once it is whole."""
        if len(self._content) >= self._total:
            if hashlib.sha256(self._content).hexdigest() == self._sha256:
                return bytes(self._content)
            self._content.clear()
        if (now := time.monotonic()) - self._asked_s > RETRY_S:
            # A lossy link delivers only small pieces whole.
            size = 2 * self._size if self._asked_s == NEVER else self._size // 2
            self._size, self._asked_s = min(max(size, LEAST_BYTES), MOST_BYTES), now
            request = PieceRequest(sha256=self._sha256, offset=len(self._content), size=self._size)
            self._requests.publish(messages.to_text(request))
        return None

    def close(self) -> None:
        self._node.destroy_publisher(self._requests)
        self._node.destroy_subscription(self._pieces)

    def _on_piece(self, piece: UInt8MultiArray) -> None:
        layout = piece.layout
        ours = [each.label for each in layout.dim] == [self._sha256]
        if ours and layout.data_offset == len(self._content):
            self._content += piece.data
            self._total, self._asked_s = min(layout.dim[0].size, MAX_BYTES), NEVER


class PolicyCollector:
    """Gets each policy that an agent names, once, and hands it to `keep` with its SHA-256."""

    def __init__(self, node: Any, keep: Callable[[str, bytes], None]):
        self._node, self._keep = node, keep
        self._kept: set[str] = set()
        self._downloads: dict[str, _Download] = {}
        self._failures: list[str] = []

    def add(self, robot: str, identity: Identity) -> None:
        sha256 = identity.sha256
        if sha256 in self._kept or sha256 in self._downloads:
            return
        if content := _read_local(identity):
            self._finish(robot, sha256, content)
        else:
            self._downloads[sha256] = _Download(self._node, robot, sha256)

    def poll(self) -> None:
        for sha256, download in list(self._downloads.items()):
            if content := download.poll():
                self._downloads.pop(sha256).close()
                self._finish(download.robot, sha256, content)

    def problems(self, final: bool = False) -> list[str]:
        return self._failures + [
            f"The bag lacks the policy of {each.robot}, which has not sent all of it. Keep a copy "
            "of that file for `icl-robot replay --policy`."
            for each in self._downloads.values()
            if final or time.monotonic() - each.started_s > OVERDUE_S
        ]

    def _finish(self, robot: str, sha256: str, content: bytes) -> None:
        self._kept.add(sha256)
        try:
            self._keep(sha256, content)
        except (UserError, OSError) as error:
            self._failures.append(f"The bag lacks the policy of {robot}. {error}")
