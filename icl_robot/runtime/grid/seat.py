"""What the floor keeps of each robot."""

from collections import deque
from dataclasses import dataclass, field

from icl_robot.runtime.grid.responder import REMEMBERED
from icl_robot.runtime.protocol import NEVER, Observation


@dataclass
class AgentState:
    name: str
    patient: bool
    heard_s: float = NEVER
    absent: bool = False
    """It sits this episode out, and hears nothing of it."""
    step: int = 0
    goal: int = 0
    can_act: bool = False
    busy: bool = False
    """Its move has been accepted, and has yet to take effect."""
    owing_since_s: float = NEVER
    first_number: int = 0
    """Of the observations that its next move may answer."""
    sent: Observation | None = None
    sent_s: float = NEVER
    sent_moves: int = 0
    asked_s: float = NEVER
    """When it was first asked for the move that it owes."""
    unacknowledged: deque[Observation] = field(
        default_factory=lambda: deque(maxlen=REMEMBERED // 2)
    )
    reminded_s: float = NEVER
