"""What a launcher does when one of its nodes exits.

`icl-robot` imports this module, and the launch files run it by its path in the Python of `ros2`.
So it imports only the standard library.
"""

import signal
from collections import Counter
from typing import NamedTuple

SETTLED_S = 10.0
"""A node that exits sooner than this after its start has failed to start."""
MAX_STARTS = 5
"""Failed starts in a row, after which the launcher gives up."""
RESTART_DELAY_S = 0.2
REFUSED = 2
"""The exit status of a node that refused its settings."""


class Reaction(NamedTuple):
    restart: bool = False
    end_run: bool = False
    message: str = ""


class Exits:
    """The restart policy of one run."""

    def __init__(self) -> None:
        self.status = 0
        """The exit status that the run would have if it ended now."""
        self._failed_starts: Counter[str] = Counter()

    def on_exit(
        self, name: str, respawn: bool, ends_run: bool, status: int, lived_s: float, ending: bool
    ) -> Reaction:
        """`status` is negative for a signal. `ending` says that all nodes were told to stop."""
        how = _how(status)
        # Only a node that has not yet set its handlers dies of the request to stop.
        if ending and (respawn or status in (0, -signal.SIGINT, -signal.SIGTERM)):
            return Reaction()
        if respawn:
            failed = self._failed_starts[name] + 1 if lived_s < SETTLED_S else 0
            self._failed_starts[name] = failed
            # An error at start-up would come again. A signal may have come from a user.
            if status != REFUSED and not (status > 0 and failed) and failed < MAX_STARTS:
                return Reaction(restart=True, message=f"The node {name} {how}. Starting it again.")
            times = f"{failed} times in a row, each " if failed > 1 else ""
            how += f" {times}within {SETTLED_S:g} s of its start" if failed else ""
        self.status = self.status or (1 if status < 0 or (respawn and not status) else status)
        if ending:
            return Reaction(message=f"The node {name} did not end cleanly: it {how}.")
        if not (respawn or ends_run or status == REFUSED):
            return Reaction(message=f"The node {name} {how}. The run goes on without it.")
        said = f"The node {name} {how}, so the run ends." if status or respawn else ""
        return Reaction(end_run=True, message=said)


def _how(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {each.value: each.name for each in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"
