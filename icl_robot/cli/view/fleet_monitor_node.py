"""Shows a fleet at work, in the terminal and for RViz. The robots do not need it."""

import sys
import time
from contextlib import ExitStack
from functools import partial

from std_msgs.msg import String

from icl_robot.cli.output import console, print_json
from icl_robot.cli.view.fleet_view import FleetView
from icl_robot.cli.view.footer import Footer
from icl_robot.cli.view.keyboard import open_terminal
from icl_robot.ros import messages
from icl_robot.ros.base_node import BaseNode
from icl_robot.ros.messages import LATCHED, NEWEST
from icl_robot.ros.nodes.fleet_markers import FleetMarkers
from icl_robot.ros.parameters import Parameters
from icl_robot.runtime.sensor.protocol import WORK, WorkState
from icl_robot.sensing.occupancy_map import MapSketch, read_map
from icl_robot.settings.fleet import FleetMonitorSettings
from icl_robot.simulation.results import SUMMARY, Summary

DRAW_S = 0.25


class Node(BaseNode):
    def __init__(self) -> None:
        super().__init__("monitor")
        self._settings = settings = Parameters(self, FleetMonitorSettings).settings
        grid = read_map(settings.map.file, settings.map.cell_m)
        self._view = FleetView(settings, MapSketch.of(grid))
        self._markers = FleetMarkers(self, settings, grid)
        self._exits, self._simulation = ExitStack(), String()
        screen = self._exits.enter_context(open_terminal()) if settings.terminal else sys.stdout
        can_draw = screen.isatty() and not console(screen).is_dumb_terminal
        live = can_draw and (settings.terminal or not settings.json_summary)
        self._footer = Footer(screen) if live else None
        for name in settings.robots:
            self.listen(String, f"{name}/{WORK}", partial(self._on_work, name), NEWEST)
        self.listen(String, SUMMARY, partial(setattr, self, "_simulation"), LATCHED)
        self.every(DRAW_S, self._show)

    def close(self) -> None:
        with self._exits:
            if self._footer:
                self._footer.close(self._lines(self._footer))
        text = self._simulation
        simulation = messages.from_text(Summary, text) if text.data else None
        if self._settings.json_summary:
            found = {"simulation": simulation.model_dump(mode="json")} if simulation else {}
            print_json(self._view.summary() | found)
        else:
            lines = [simulation] * bool(simulation) + [self._view.headline()] * (not self._footer)
            print(*lines, sep="\n", flush=True)

    def _on_work(self, name: str, message: String) -> None:
        lines = self._view.add(name, messages.from_text(WorkState, message), time.monotonic())
        for line in () if self._footer or self._settings.json_summary else lines:
            print(line, flush=True)
        self.done |= 0 < self._settings.episodes <= self._view.jobs

    def _show(self) -> None:
        self._markers.publish(self._view.tallies)
        if self._footer:
            self._footer.show(self._lines(self._footer))

    def _lines(self, footer: Footer) -> list[str]:
        return footer.lines(self._view.render(*footer.room(), time.monotonic()))
