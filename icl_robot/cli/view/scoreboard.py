"""What the monitor prints: a live view or a line an episode, and a summary."""

import sys
from collections import deque
from typing import IO

from icl_robot.cli.output import console, print_json
from icl_robot.cli.view.footer import Footer
from icl_robot.cli.view.live_view import LiveView, Scene
from icl_robot.policy.metadata import Score
from icl_robot.runtime.protocol import EstimatorUpdate, Result
from icl_robot.settings.nodes import MonitorSettings

LESSON_WAIT_S = 1.0
"""How long an episode's line waits for a robot's estimate."""


class Scoreboard:
    def __init__(self, settings: MonitorSettings, terminal: IO[str] | None = None):
        """The board is drawn on `terminal` if there is one, as `ros2 launch` pipes our output."""
        self.settings = settings
        self.scene = Scene()
        self.simulation: object = None
        """What a physics simulation last said of its contacts and true poses."""
        self._learners = [name for name in settings.robots if name != settings.keyboard]
        self._estimator_updates: dict[str, deque[EstimatorUpdate]] = {
            name: deque(maxlen=64) for name in self._learners
        }
        self._waiting: deque[tuple[Result, float]] = deque()
        self._first_s = self._last_s = 0.0
        self._results = 0
        screen = terminal or sys.stdout
        can_draw = screen.isatty() and not console(screen).is_dumb_terminal
        self.live = settings.live and can_draw and bool(terminal or not settings.json_summary)
        self._view = LiveView(settings, Footer(screen)) if self.live else None

    def __enter__(self) -> "Scoreboard":
        return self

    def __exit__(self, *_: object) -> None:
        self.flush(float("inf"))
        if self._view:
            self._view.close(self.scene)
        last = self.scene.last
        score = last.score if last else Score(episodes=0, mean_reward=0, ci95=0)
        cut_short, seconds = last.cut_short if last else 0, self._last_s - self._first_s
        if self.settings.json_summary:
            speed = (self._results - 1) / seconds if seconds else None
            more = {"cut_short": cut_short, "rejected_actions": last.rejected if last else {}}
            physics = {} if self.simulation is None else {"simulation": self.simulation}
            print_json(score.model_dump() | more | {"episodes_per_second": speed} | physics)
        elif last:
            ending = f"; {cut_short:,} more cut short and not counted." if cut_short else "."
            print(f"{score}{ending}", flush=True)

    def add_result(self, result: Result, now: float) -> None:
        self._waiting.append((result, now))
        self._first_s, self._last_s = self._first_s or now, now
        self._results += 1
        self.scene.outputs.clear()  # a belief is about its own episode

    def add_estimator_update(self, name: str, estimator_update: EstimatorUpdate) -> None:
        self._estimator_updates[name].append(estimator_update)
        self.scene.estimator_updates[name] = estimator_update

    def flush(self, now: float) -> int | None:
        """Print the episodes that are complete. Returns how many there are, if any is new."""
        seen = None
        while self._waiting:
            result, since_s = self._waiting[0]
            estimator_updates = {
                name: estimator_update
                for name, recent in self._estimator_updates.items()
                for estimator_update in recent
                if estimator_update[:2] == (result.run, result.episode)
            }
            incomplete = result.end == "ended" and len(estimator_updates) < len(self._learners)
            if incomplete and now - since_s < LESSON_WAIT_S:
                break
            self._waiting.popleft()
            self.scene.last, seen = result, result.episode + 1
            if not self.live and not self.settings.json_summary:
                print(_line(result, estimator_updates), flush=True)
        return seen

    def draw(self) -> None:
        if self._view:
            self._view.draw(self.scene)


def _line(result: Result, estimator_updates: dict[str, EstimatorUpdate]) -> str:
    reward = f"reward {result.mean_reward:.4g}"
    parts = [f"episode {result.episode}: {reward}"]
    if result.end != "ended":
        parts[0] += f" ({result.end.replace('_', ' ')}, not counted) {result.reason}".rstrip()
    for name, estimator_update in estimator_updates.items():
        _, _, mu, sigma, internal = estimator_update.estimate
        goal = f" goal {estimator_update.estimate.key}" if estimator_update.goals else ""
        parts.append(f"{name}{goal} mu {mu:.2f} sigma {sigma:.2f} internal {internal:.2f}")
    return " | ".join(parts)
