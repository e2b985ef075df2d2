"""Lays a run out for the terminal: the board, a row for each robot, and what is wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from icl_robot.cli.view import drawing
from icl_robot.cli.view.footer import Footer
from icl_robot.games.picture import Picture
from icl_robot.runtime.protocol import EstimatorUpdate, Result
from icl_robot.settings.nodes import MonitorSettings


@dataclass
class Scene:
    """All that the view shows."""

    episodes: int = 0
    picture: Picture = field(default_factory=Picture)
    last: Result | None = None
    estimator_updates: dict[str, EstimatorUpdate] = field(default_factory=dict)
    """Each robot's newest."""
    outputs: dict[tuple[str, str], list[float]] = field(default_factory=dict)
    problems: str = ""
    """What the floor's diagnostics say now."""
    prompt: str = ""


class Detail(IntEnum):
    """How much is shown of each robot. The view takes the first that fits the terminal."""

    ALL = 0
    NO_ESTIMATE = 1
    NO_GOALS = 2
    STATUS_ONLY = 3


class LiveView:
    def __init__(self, settings: MonitorSettings, footer: Footer):
        self._settings, self._footer = settings, footer
        self._drawn: Scene | None = None
        self._room, self._detail, self._status_width = (0, 0), Detail.ALL, 0

    def draw(self, scene: Scene) -> None:
        if scene != self._drawn or self._footer.room() != self._room:
            self._drawn = replace(
                scene, estimator_updates=dict(scene.estimator_updates), outputs=dict(scene.outputs)
            )
            self._footer.show(self._fit(scene))

    def close(self, scene: Scene) -> None:
        self._footer.close(self._fit(replace(scene, prompt="", problems="")))

    def _fit(self, scene: Scene) -> list[str]:
        """Detail that was dropped stays so until the terminal is resized, lest the view flicker."""
        if (room := self._footer.room()) != self._room:
            self._room, self._detail = room, Detail.ALL
        (columns, rows), lines = room, self._footer.lines
        self._status_width = max(self._status_width, 0, *map(len, scene.picture.captions))
        top = lines(Text(_title(scene), "bold"))
        if scene.picture.rows:
            top += lines(drawing.board(scene.picture, columns))
        notes = lines(Group(*self._notes(scene)))
        while True:
            width, robots = self._robots(scene)
            shown = lines(robots)
            # A note comes and goes, so it takes rows from the robots without changing their detail.
            if self._detail is Detail.STATUS_ONLY or (width <= columns and len(top + shown) < rows):
                break
            self._detail = Detail(self._detail + 1)
        body, space = top + shown, max(rows - len(notes), 1)
        if len(body) > space:
            cut = f"… {len(body) - space + 1} more lines. Enlarge the terminal to see them."
            body[space - 1 :] = lines(Text(cut, "bright_black", no_wrap=True))
        return body + notes

    def _robots(self, scene: Scene) -> tuple[int, RenderableType]:
        """With the width that it needs."""
        things, last, names = scene.picture.things, scene.last, self._settings.robots
        colours = {thing.agent: thing.colour for thing in things if thing.kind == "agent"}
        painted = [Text(name, colours.get(agent, "")) for agent, name in enumerate(names)]
        captions = [*scene.picture.captions, *[""] * len(names)][: len(names)]
        captions = [caption.ljust(self._status_width) for caption in captions]
        if self._detail is Detail.STATUS_ONLY:
            pairs = zip(painted, captions, strict=True)
            return 0, Columns([Text.assemble(a, " ", b) for a, b in pairs], column_first=True)
        estimator_updates = [scene.estimator_updates.get(name) for name in names]
        goals = any(estimator_update.goals for estimator_update in scene.estimator_updates.values())
        cells: dict[str, Sequence[str | Text]] = {"robot": painted, "now": captions}
        cells["last reward"] = [f"{each:.4g}" for each in last.rewards] if last else []
        if self._detail is Detail.ALL:
            for heading, name in (
                ("mu", "mu"),
                ("sigma", "sigma"),
                ("internal", "internal_reward"),
            ):
                cells[heading] = [
                    f"{getattr(x.estimate, name):.2f}" if x else "" for x in estimator_updates
                ]
        if goals and self._detail < Detail.NO_GOALS:
            cells["mu by goal, from 0"] = [
                " ".join(f"{g.mu:.1f}" if g.count else " - " for g in x.goals) if x else ""
                for x in estimator_updates
            ]
        table = Table(box=None, header_style="bright_black", pad_edge=False)
        for heading in cells:
            left = heading in ("robot", "now")
            table.add_column(heading, justify="left" if left else "right", no_wrap=True)
        for agent in range(len(names)):
            table.add_row(*(each[agent] if agent < len(each) else "" for each in cells.values()))
        widths = (max(map(len, (heading, *column))) + 2 for heading, column in cells.items())
        return sum(widths) - 2, table

    def _notes(self, scene: Scene) -> list[Text]:
        notes = []
        for (name, output), values in scene.outputs.items():
            shares = zip(self._settings.outputs[name][output], values, strict=False)
            bars = (
                f"{label} {'█' * round(10 * min(max(v, 0), 1)):░<10} {v:.2f}" for label, v in shares
            )
            notes.append(Text(f"{name}'s {output}: {'   '.join(bars)}"))
        if (last := scene.last) and last.end != "ended":
            said = f"Episode {last.episode} {last.end.replace('_', ' ')}. {last.reason}"
            notes.append(Text(said, "yellow"))
        if scene.problems:
            notes.append(Text(f"Now: {scene.problems}", "yellow"))
        return [*notes, Text(scene.prompt, "bold")] if scene.prompt else notes


def _title(scene: Scene) -> str:
    """Episodes are numbered from 0, as in the log, the bag and the scenario."""
    done = scene.last.episode + 1 if scene.last else 0
    if not scene.episodes:
        return f"Episode {done}"
    played = done - scene.last.aborted if scene.last else 0
    return f"Episode {done - (played >= scene.episodes)} ({played} of {scene.episodes} played)"
