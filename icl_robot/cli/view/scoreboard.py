"""What the monitor prints: a live view or a line an episode, and a summary."""

from collections import deque
from typing import IO, Any

from rich.console import Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from icl_robot.cli.output import console, print_json
from icl_robot.cli.view import drawing
from icl_robot.games.picture import Picture
from icl_robot.policy.card import Score
from icl_robot.runtime.protocol import Lesson, Result
from icl_robot.settings.nodes import MonitorSettings

LESSON_WAIT_S = 1.0
"""How long an episode's line waits for a robot's estimate."""


class Scoreboard:
    def __init__(self, settings: MonitorSettings, terminal: IO[str] | None = None):
        """A person's board is drawn on their `terminal`, since `ros2 launch` pipes our output."""
        self.settings = settings
        self.episodes = 0
        self.picture = Picture()
        self.outputs: dict[tuple[str, str], list[float]] = {}
        self.prompt = ""
        self._learners = [name for name in settings.robots if name != settings.keyboard]
        self._lessons: dict[str, deque[Lesson]] = {
            name: deque(maxlen=64) for name in self._learners
        }
        self._waiting: deque[tuple[Result, float]] = deque()
        self._last: Result | None = None
        self._first_s = self._last_s = 0.0
        self._results = 0
        screen = console(terminal)
        self.live = (
            settings.live and screen.is_terminal and bool(terminal or not settings.json_summary)
        )
        self._view = Live(console=screen, auto_refresh=False) if self.live else None
        self._drawn: object = None

    def __enter__(self) -> "Scoreboard":
        if self._view:
            self._view.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.flush(float("inf"))
        if self._view:
            self.prompt = ""
            self.draw()
            self._view.stop()
        last = self._last
        score = last.score if last else Score(episodes=0, mean_reward=0, ci95=0)
        cut_short, seconds = last.cut_short if last else 0, self._last_s - self._first_s
        if self.settings.json_summary:
            speed = (self._results - 1) / seconds if seconds else None
            more = {"cut_short": cut_short, "rejected_actions": last.rejected if last else {}}
            print_json(score.model_dump() | more | {"episodes_per_second": speed})
        elif last:
            ending = f"; {cut_short:,} more cut short and not counted." if cut_short else "."
            print(f"{score}{ending}", flush=True)

    def add_result(self, result: Result, now: float) -> None:
        self._waiting.append((result, now))
        self._first_s, self._last_s = self._first_s or now, now
        self._results += 1
        self.outputs.clear()  # a belief is about its own episode

    def add_lesson(self, name: str, lesson: Lesson) -> None:
        self._lessons[name].append(lesson)

    def flush(self, now: float) -> int | None:
        """Print the episodes that are complete. Returns how many there are, if any is new."""
        seen = None
        while self._waiting:
            result, since_s = self._waiting[0]
            lessons = {
                name: lesson
                for name, recent in self._lessons.items()
                for lesson in recent
                if lesson[:2] == (result.run, result.episode)
            }
            incomplete = result.end == "ended" and len(lessons) < len(self._learners)
            if incomplete and now - since_s < LESSON_WAIT_S:
                break
            self._waiting.popleft()
            self._last, seen = result, result.episode + 1
            if not self.live and not self.settings.json_summary:
                print(_line(result, lessons), flush=True)
        return seen

    def draw(self) -> None:
        newest = [recent[-1] for recent in self._lessons.values() if recent]
        state = self.picture, self._last, self.prompt, dict(self.outputs), newest
        if self._view and state != self._drawn:
            self._drawn = state
            self._view.update(self._render(), refresh=True)

    def _render(self) -> RenderableType:
        last, done = self._last, self._last.episode + 1 if self._last else 0
        # Numbered from 0, as in the log, the bag and the scenario.
        played = done - last.aborted if last else 0
        title = f"Episode {done - (played >= self.episodes)} ({played} of {self.episodes} played)"
        parts: list[RenderableType] = [Text(title if self.episodes else f"Episode {done}", "bold")]
        if self.picture.rows:
            parts.append(Panel.fit(drawing.board(self.picture)))
        parts.append(self._robots())
        for (name, output), values in self.outputs.items():
            shares = zip(self.settings.outputs[name][output], values, strict=False)
            bars = (
                f"{label} {'█' * round(10 * min(max(v, 0), 1)):░<10} {v:.2f}" for label, v in shares
            )
            parts.append(Text(f"{name}'s {output}: {'   '.join(bars)}"))
        if last and last.end != "ended":
            parts.append(Text(f"The last episode {last.end.replace('_', ' ')}.", "yellow"))
        return Group(*parts, Text(self.prompt, "bold"))

    def _robots(self) -> Table:
        goals = any(recent[-1].goals for recent in self._lessons.values() if recent)
        table = Table("robot", "", box=None, header_style="bright_black")
        for heading in ("reward", "mu", "sigma", "internal", *["mu by goal"] * goals):
            table.add_column(heading, justify="right", no_wrap=True)
        paints = {
            thing.agent: thing.colour for thing in self.picture.things if thing.kind == "agent"
        }
        for agent, name in enumerate(self.settings.robots):
            cells: list[Any] = [Text(name, paints.get(agent, ""))]
            cells.append(Text("".join(self.picture.captions[agent : agent + 1])))
            cells.append(f"{self._last.rewards[agent]:.4g}" if self._last else "")
            if recent := self._lessons.get(name):
                cells += [f"{figure:.2f}" for figure in recent[-1].estimate[2:]]
                if goals:
                    cells.append(
                        " ".join(f"{g.mu:.1f}" if g.count else " - " for g in recent[-1].goals)
                    )
            table.add_row(*cells)
        return table


def _line(result: Result, lessons: dict[str, Lesson]) -> str:
    reward = f"reward {sum(result.rewards) / len(result.rewards):.4g}"
    parts = [f"episode {result.episode}: {reward}"]
    if result.end != "ended":
        parts[0] += f" ({result.end.replace('_', ' ')}, not counted)"
    for name, lesson in lessons.items():
        _, _, mu, sigma, internal = lesson.estimate
        goal = f" goal {lesson.estimate.key}" if lesson.goals else ""
        parts.append(f"{name}{goal} mu {mu:.2f} sigma {sigma:.2f} internal {internal:.2f}")
    return " | ".join(parts)
