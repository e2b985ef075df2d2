"""A working fleet in a bag: its paths on the map, and each robot's mu and sigma by station."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from icl_robot.games.picture import robot_colour
from icl_robot.recording.animation import BACKGROUND, FINE, FLOOR, INK, WALL, encode_gif, font
from icl_robot.recording.report.charts import GREY, MAX_LINES, data_url
from icl_robot.recording.sensor.bag import TripBag
from icl_robot.runtime.sensor.protocol import WORK, WorkState
from icl_robot.runtime.sensor.work import WorkTally

MAX_POINTS, SPACING_M = 10_000, 0.03
JUMP_M = 1.0
"""A path is broken where the pose moves farther than this between two messages."""
SIDE_PX, MARGIN_PX, LINE_PX, TEXT_PX = 560, 12, 18, 13
FRAME_S, SHOWN_S, MAX_FRAMES = 1.0, 0.08, 300
"""A GIF has a frame for each second of the bag's first five minutes, and shows each this long."""
TRAIL_FRAMES, LOAD = 5, "#e6edf3"


class FleetRecord:
    """Hand it each robot's `work` messages. It is false for a bag that has no such fleet."""

    def __init__(self, bag: TripBag):
        infos = {name: x for name in sorted(bag.infos) for x in bag.infos[name] if x.work and x.map}
        self.tallies = {name: WorkTally() for name in infos}
        self.paths: dict[str, list[complex]] = {name: [] for name in infos}
        self.stations: list[str] = []
        for info in list(infos.values())[:1]:
            assert info.work
            assert info.map
            self.work, self.sketch, self.stations = info.work, info.map, list(info.work.stations)

    def __bool__(self) -> bool:
        return bool(self.tallies)

    def add(self, robot: str, state: WorkState) -> None:
        if robot not in self.tallies:
            return
        self.tallies[robot].add(state)
        if state.idle and not state.job:  # its localiser is still converging
            return
        path = self.paths[robot]
        if state.pose and not (path and abs(complex(*state.pose[:2]) - path[-1]) < SPACING_M):
            path.append(complex(*state.pose[:2]))
        if len(path) > MAX_POINTS:  # the newest are kept, since thinning would cut through walls
            del path[: MAX_POINTS // 10]

    @property
    def has_learned(self) -> bool:
        return any(tally.estimates() for tally in list(self.tallies.values())[:MAX_LINES])

    def as_json(self) -> dict[str, Any]:
        return {name: tally.summary(self.stations) for name, tally in self.tallies.items()}

    def paths_chart(self) -> str:
        figure = Figure((9.6, 5.6), layout="constrained")
        axes, shades = figure.subplots(), ListedColormap(["white", "#afb8c1"])
        axes.imshow(self.sketch.walls(), shades, origin="lower", extent=self.sketch.extent_m)
        for index, (name, path) in enumerate(self.paths.items()):
            jumps = np.flatnonzero(np.abs(np.diff(path)) > JUMP_M) + 1
            points = np.insert(np.array(path, complex), jumps, np.nan)
            style: Any = {"color": robot_colour(index), "linewidth": 1, "rasterized": True}
            axes.plot(points.real, points.imag, label=name if index < MAX_LINES else "", **style)
        for name, point in self.work.places.items():
            axes.plot(point.real, point.imag, "s" if name in self.stations else "v", color="black")
            axes.annotate(name, (point.real, point.imag), (6, 6), textcoords="offset points")
        axes.set(xlabel="x on the map, m", ylabel="y, m")
        axes.grid(False)
        figure.legend(loc="outside right upper")
        return data_url(figure)

    def estimates_chart(self) -> str:
        figure = Figure((9.6, 2.8), layout="constrained")
        axes, shown = figure.subplots(), list(self.tallies.items())[:MAX_LINES]
        for index, (name, tally) in enumerate(shown):
            if learned := tally.estimates():
                x = np.array(list(learned)) + 0.6 * ((index + 0.5) / len(shown) - 0.5)
                mu, sigma = np.array(list(learned.values())).T
                axes.errorbar(x, mu, sigma, fmt="o", color=robot_colour(index), label=name)
        turn = 90 * (sum(map(len, self.stations)) > 70)
        axes.set_xticks(range(len(self.stations)), self.stations, rotation=turn)
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.set(ylabel="pay a minute, mu ± sigma")
        figure.legend(loc="outside right upper")
        return data_url(figure)


def gif(bag: TripBag) -> tuple[bytes, int]:
    """With the number of its frames."""
    if not (frames := list(_frames(bag, record)) if (record := FleetRecord(bag)) else []):
        raise bag.lacking(
            f"{bag.path} holds no game and no working fleet to show. `icl-robot report` draws "
            "robots' paths."
        )
    return encode_gif(frames.__getitem__, [SHOWN_S] * len(frames)), len(frames)


def _frames(bag: TripBag, record: FleetRecord) -> Iterator[Image.Image]:
    painter, began_s, count = _Painter(record), None, 0
    for message in bag.messages((), [WORK]):
        record.add(message.robot, message.content)
        if began_s is None and not message.content.idle:
            began_s = message.time_s
        while began_s is not None and message.time_s >= began_s + count * FRAME_S:
            yield painter.draw(count * FRAME_S)
            if (count := count + 1) == MAX_FRAMES:
                return


class _Painter:
    def __init__(self, record: FleetRecord):
        self._record, sketch = record, record.sketch
        cell_px = FINE * SIDE_PX / max(sketch.rows, sketch.columns)
        self._px_per_m = cell_px / sketch.cell_m
        size = round(sketch.columns * cell_px), round(sketch.rows * cell_px)
        walls = Image.fromarray(sketch.walls()[::-1]).resize(size, Image.Resampling.NEAREST)
        self._floor = Image.new("RGB", size, FLOOR)
        self._floor.paste(WALL, mask=walls)
        pen = ImageDraw.Draw(self._floor)
        for name, point in record.work.places.items():
            box = self._box(point, record.work.within_m)
            rounding = (box[2] - box[0]) / (8 if name in record.stations else 2)
            pen.rounded_rectangle(box, rounding, None, WALL, FINE)
            pen.text(self._at(point), name, INK, font(FINE * TEXT_PX), "mm")
        self._trails: dict[str, list[complex]] = {name: [] for name in record.tallies}

    def draw(self, time_s: float) -> Image.Image:
        record, floor = self._record, self._floor.copy()
        pen, lines = ImageDraw.Draw(floor), []
        for index, (name, tally) in enumerate(record.tallies.items()):
            colour, state = robot_colour(index), tally.state
            best = tally.best(record.stations)
            lines += [(f"{name.rpartition('/')[2]}   pay {tally.pay:<5g} mu±sigma: {best}", colour)]
            if state and state.pose:
                point, trail = complex(*state.pose[:2]), self._trails[name]
                trail[:] = [*trail[-TRAIL_FRAMES:], point]
                pen.line([self._at(each) for each in trail], colour, FINE)
                radius_m = max(0.11, 5 * FINE / self._px_per_m)
                pen.ellipse(self._box(point, radius_m), colour)
                if state.loaded:
                    pen.rectangle(self._box(point, radius_m / 2), LOAD)
        floor, lines = floor.reduce(FINE), lines[:MAX_LINES]
        top, bottom = LINE_PX + 3 * MARGIN_PX // 2, len(lines) * LINE_PX + 3 * MARGIN_PX // 2
        size = SIDE_PX + 2 * MARGIN_PX, top + floor.height + bottom
        image = Image.new("RGB", size, BACKGROUND)
        image.paste(floor, ((size[0] - floor.width) // 2, top))
        pen, (minutes, seconds) = ImageDraw.Draw(image), divmod(round(time_s), 60)
        delivered = sum(tally.outcomes["delivered"] for tally in record.tallies.values())
        title = f"{minutes}:{seconds:02}   {delivered} deliveries"
        pen.text((MARGIN_PX, MARGIN_PX), title, INK, font(TEXT_PX, "-Bold"))
        for row, (line, colour) in enumerate(lines):
            y = top + floor.height + MARGIN_PX // 2 + row * LINE_PX
            pen.text((MARGIN_PX, y), line, colour, font(TEXT_PX, "Mono"))
        return image

    def _at(self, point: complex) -> tuple[float, float]:
        left_m, _, _, top_m = self._record.sketch.extent_m
        return (point.real - left_m) * self._px_per_m, (top_m - point.imag) * self._px_per_m

    def _box(self, point: complex, radius_m: float) -> tuple[float, float, float, float]:
        return *self._at(point + radius_m * (-1 + 1j)), *self._at(point + radius_m * (1 - 1j))
