"""Lays a fleet out for the terminal: the map with its robots, and what each has learned."""

import math
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from icl_robot.games.picture import robot_colour
from icl_robot.runtime.sensor.protocol import WorkState
from icl_robot.runtime.sensor.work import WorkTally, mu_and_sigma
from icl_robot.sensing.occupancy_map import MapSketch
from icl_robot.settings.fleet import FleetMonitorSettings

SILENT_S = 2.0
AROUND_M = 3.0
"""How much of the map is shown around the stations and drop-offs."""
LEAST_MAP_ROWS = 6
LEGEND = "A digit is a robot, and ▪ its load. Drop-offs are underlined."
_BLOCKS = np.array([" ", "▄", "▀", "█"])


class FleetView:
    def __init__(self, settings: FleetMonitorSettings, sketch: MapSketch):
        self._settings, self._stations = settings, list(settings.work.stations)
        self.tallies = {name: WorkTally() for name in settings.robots}
        self._heard_s: dict[str, float] = {}
        self._began_s: float | None = None
        self._worked_s = 0.0
        self._walls, self._cell_m = sketch.walls(), sketch.cell_m
        origin = complex(*sketch.origin_m)
        cells = (np.array(list(settings.work.places.values())) - origin) / sketch.cell_m
        rim = AROUND_M / sketch.cell_m
        rows, columns = (
            slice(max(int(part.min() - rim), 0), max(int(part.max() + rim), 0) + 1)
            for part in (cells.imag, cells.real)
        )
        self._walls = self._walls[rows, columns]
        self._origin = origin + complex(columns.start, rows.start) * sketch.cell_m

    @property
    def jobs(self) -> int:
        return sum(each.outcomes.total() for each in self.tallies.values())

    def add(self, name: str, state: WorkState, now: float) -> list[str]:
        """Returns a line for each job that has ended."""
        tally, self._heard_s[name] = self.tallies[name], now
        if self._began_s is None and not state.idle:
            self._began_s = now
        self._worked_s = 0.0 if self._began_s is None else now - self._began_s
        return [
            f"job {self.jobs - 1}: {name} {outcome}. mu±sigma: {tally.best(self._stations)}"
            for outcome in tally.add(state)
        ]

    def summary(self) -> dict[str, Any]:
        robots = {name: tally.summary(self._stations) for name, tally in self.tallies.items()}
        tallies = self.tallies.values()
        return {
            "version": 1,
            "jobs": self.jobs,
            "delivered": sum(each.outcomes["delivered"] for each in tallies),
            "missed_goals": sum(each.missed_goals for each in tallies),
            "pay": sum(each.pay for each in tallies),
            "duration_s": round(self._worked_s, 1),
            "robots": robots,
        }

    def headline(self) -> str:
        found, episodes = self.summary(), self._settings.episodes
        minutes, seconds = divmod(round(self._worked_s), 60)
        jobs = f"{found['jobs']}{f' of {episodes}' * bool(episodes)} jobs"
        return (
            f"{jobs} in {minutes}:{seconds:02}: {found['delivered']} delivered, for a pay of "
            f"{found['pay']:g}."
        )

    def render(self, columns: int, rows: int, now: float) -> RenderableType:
        """In at most this room."""
        shown = list(self.tallies)[: max(rows - 3 - LEAST_MAP_ROWS, 1)]
        idle = [(name, x.state.idle) for name, x in self.tallies.items() if x.state]
        note = next((f"{name}: {why}" for name, why in idle if why), "")
        if not note and (hidden := len(self.tallies) - len(shown)):
            note = f"… {hidden} more robots. Enlarge the terminal to see them."
        return Group(
            Text(self.headline(), "bold", no_wrap=True),
            *self._map(columns, max(rows - len(shown) - 3, 1)),
            self._table(shown, columns, now),
            Text(
                note or LEGEND,
                "yellow" if note else "bright_black",
                no_wrap=True,
                overflow="ellipsis",
            ),
        )

    def _map(self, columns: int, rows: int) -> list[Text]:
        """Each character is two square pixels, one above the other."""
        walls = self._walls
        cells = max(walls.shape[1] / columns, walls.shape[0] / (2 * rows))  # to a pixel
        for axis in (0, 1):
            pixels = np.arange(max(round(walls.shape[axis] / cells), 1)) + 0.5 * (cells < 1)
            firsts = np.minimum(pixels * cells, walls.shape[axis] - 1).astype(int)
            walls = np.logical_or.reduceat(walls, firsts, axis)
        walls = np.pad(walls, ((0, len(walls) % 2), (0, 0)))
        glyphs = _BLOCKS[walls[::2] + 2 * walls[1::2]].tolist()
        styles = [["bright_black"] * len(row) for row in glyphs]

        def put(point: complex, label: str, style: str) -> None:
            place, width = (point - self._origin) / (cells * self._cell_m), len(glyphs[0])
            row = min(max(math.floor(place.imag / 2), 0), len(glyphs) - 1)
            first = max(min(round(place.real - len(label) / 2), width - len(label)), 0)
            for column, glyph in zip(range(first, width), label, strict=False):
                glyphs[row][column], styles[row][column] = glyph, style

        for name, point in self._settings.work.places.items():
            put(point, name[:8], "bold" if name in self._settings.work.stations else "underline")
        for index, tally in enumerate(self.tallies.values()):
            if (state := tally.state) and state.pose:
                load = "▪" if state.loaded else " "
                style = f"bold black on {robot_colour(index)}"
                put(complex(*state.pose[:2]), f"{index}{load}", style)
        lines = (zip(*pair, strict=True) for pair in zip(glyphs, styles, strict=True))
        return [Text.assemble(*line, no_wrap=True) for line in lines][::-1]

    def _table(self, names: list[str], columns: int, now: float) -> Table:
        """With a column for each station if those fit, or else each robot's best stations."""
        tallies = [self.tallies[name] for name in names]
        cells = {
            "robot": [f"{index} {name}" for index, name in enumerate(names)],
            "now": [self._doing(name, now).ljust(13) for name in names],
            "pay": [f"{each.pay:g}" for each in tallies],
        }
        learned = [each.estimates() for each in tallies]
        by_station = {
            f"{station} " + "mu±sigma" * (not index): [
                mu_and_sigma(*each[index]) if index in each else "-" for each in learned
            ]
            for index, station in enumerate(self._stations)
        }
        widths = (max(map(len, (key, *x))) + 2 for key, x in (cells | by_station).items())
        best = {"best stations, mu±sigma": [each.best(self._stations) for each in tallies]}
        cells |= by_station if sum(widths) - 2 <= columns else best
        table = Table(box=None, header_style="bright_black", pad_edge=False)
        for heading in cells:
            table.add_column(Text(heading), no_wrap=heading not in best, overflow="ellipsis")
        for index, row in enumerate(zip(*cells.values(), strict=True)):
            texts = [Text(each, no_wrap=True) for each in row]
            texts[0].stylize(robot_colour(index))
            table.add_row(*texts)
        return table

    def _doing(self, name: str, now: float) -> str:
        state = self.tallies[name].state
        if not state or now - self._heard_s[name] > SILENT_S:
            return "silent"
        verb = "load to" if state.loaded else "at" if "loading" in state.stage else "to"
        return "idle" if state.idle else f"{verb} {state.place[:12]}"
