"""A fleet for RViz, on the same two topics as a game's board. Nothing is built for no listener."""

from array import array
from collections.abc import Iterator, Mapping
from typing import Any

from geometry_msgs.msg import Vector3
from nav_msgs.msg import OccupancyGrid
from visualization_msgs.msg import Marker, MarkerArray

from icl_robot.games.picture import robot_colour
from icl_robot.ros.messages import LATCHED
from icl_robot.ros.nodes.driver import fill_pose
from icl_robot.ros.nodes.markers import WHITE, to_colour
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.sensor.work import WorkTally
from icl_robot.sensing.occupancy_map import OccupancyMap
from icl_robot.settings.fleet import FleetMonitorSettings

STATION, DROPOFF, LOAD = "#59636e", "#1a7f37", "#d4a72c"
LINE_M = 0.16


class FleetMarkers:
    def __init__(self, node: Any, settings: FleetMonitorSettings, grid: OccupancyMap):
        self._settings, self._mapped, self._grid = settings, False, grid
        self._map = node.create_publisher(OccupancyGrid, "floor/map", LATCHED)
        self._markers = node.create_publisher(MarkerArray, "floor/markers", 1)

    def publish(self, tallies: Mapping[str, WorkTally]) -> None:
        frame, grid = self._settings.map.frame, self._grid
        if not self._mapped and self._map.get_subscription_count():
            self._mapped, message = True, OccupancyGrid(data=array("b", grid.cells.tobytes()))
            message.header.frame_id, message.info.resolution = frame, float(grid.resolution_m)
            message.info.height, message.info.width = grid.cells.shape
            fill_pose(message.info.origin, Pose(grid.origin, grid.yaw_rad))
            self._map.publish(message)
        if self._markers.get_subscription_count():
            markers = [Marker(action=Marker.DELETEALL), *self._draw(tallies)]
            for number, marker in enumerate(markers):
                marker.id, marker.header.frame_id = number, frame
            self._markers.publish(MarkerArray(markers=markers))

    def _draw(self, tallies: Mapping[str, WorkTally]) -> Iterator[Marker]:
        work = self._settings.work
        places, disc = work.places, (2 * work.within_m, 2 * work.within_m, 0.01)
        for name, point in places.items():
            colour = STATION if name in work.stations else DROPOFF
            yield _marker("places", Marker.CYLINDER, Pose(point, 0), 0.005, disc, colour)
            yield _text("labels", point, 0.3, name, WHITE)
        for index, (name, tally) in enumerate(tallies.items()):
            colour, learned = robot_colour(index), tally.estimates()
            for key, station in enumerate(work.stations):
                if key in learned:
                    text = "{:.3g}+-{:.2g}".format(*learned[key])
                    yield _text("estimates", places[station], 0.5 + LINE_M * index, text, colour)
            if (state := tally.state) and state.pose:
                pose = Pose(complex(*state.pose[:2]), state.pose[2])
                yield _marker("robots", Marker.CYLINDER, pose, 0.08, (0.22, 0.22, 0.16), colour)
                yield _marker("headings", Marker.ARROW, pose, 0.1, (0.3, 0.04, 0.04), colour)
                yield _text("labels", pose.point, 0.45, name, colour)
                if state.loaded:
                    yield _marker("loads", Marker.CUBE, pose, 0.22, (0.12, 0.12, 0.12), LOAD)


def _text(space: str, point: complex, height_m: float, text: str, colour: str) -> Marker:
    size_m = 0, 0, LINE_M
    marker = _marker(space, Marker.TEXT_VIEW_FACING, Pose(point, 0), height_m, size_m, colour)
    marker.text = text.encode("ascii", "replace").decode()  # RViz's font has nothing else
    return marker


def _marker(
    space: str, shape: int, pose: Pose, height_m: float, size_m: tuple[float, ...], colour: str
) -> Marker:
    x, y, z = map(float, size_m)
    marker = Marker(ns=space, type=shape, scale=Vector3(x=x, y=y, z=z), color=to_colour(colour))
    fill_pose(marker.pose, pose)
    marker.pose.position.z = float(height_m)
    return marker
