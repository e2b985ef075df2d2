"""The JSON messages between an agent and `icl-robot swap` or `rollback`."""

from typing import Literal

from pydantic import Field

from icl_robot.settings.base import Settings

REQUEST, REPLY = "agent/swap", "agent/swap_reply"


class SwapRequest(Settings):
    """Its sender repeats it until a reply is final."""

    version: Literal[1] = 1
    id: int = Field(gt=0)
    policy: str | None = None
    """A path on the robot, or the name of a shipped policy. None rolls back."""
    shadow: bool = False


class SwapReply(Settings):
    version: Literal[1] = 1
    id: int
    state: Literal["working", "done", "refused", "unstored"]
    text: str
