"""The floor's board for RViz. Nothing is drawn, or subscribed to, while nobody listens."""

import math
from array import array
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from nav_msgs.msg import OccupancyGrid
from rich.color import Color
from std_msgs.msg import ColorRGBA, Float64MultiArray, String
from visualization_msgs.msg import Marker, MarkerArray

from icl_robot.games.picture import Picture, Thing
from icl_robot.ros import messages
from icl_robot.ros.base_node import BaseNode
from icl_robot.ros.messages import LATCHED, NEWEST
from icl_robot.runtime.geometry import GridFrame
from icl_robot.runtime.grid.floor import Floor
from icl_robot.runtime.protocol import Extra, Identity
from icl_robot.settings.nodes import is_ros_name
from icl_robot.settings.robots import Room

RATE_HZ = 10
MAX_BARS = 8
WHITE = "#ffffff"
_SHAPES = {
    # The namespace, the shape, and its width and height in cells.
    "agent": ("robots", Marker.CYLINDER, 0.7, 0.4),
    "item": ("items", Marker.SPHERE, 0.4, 0.4),
    "goal": ("goals", Marker.CYLINDER, 0.9, 0.04),
    "fixture": ("fixtures", Marker.CUBE, 0.85, 0.3),
}


def to_colour(colour: str) -> ColorRGBA:
    r, g, b = Color.parse(colour).get_truecolor().normalized  # as the terminal reads it
    return ColorRGBA(r=r, g=g, b=b, a=1.0)


class Markers:
    def __init__(self, node: BaseNode, floor: Floor, room: Room):
        self._node, self._floor, self._room = node, floor, room
        self._grid = GridFrame(self._room, rehearsal=False)
        self._map = node.create_publisher(OccupancyGrid, "floor/map", LATCHED)
        self._markers = node.create_publisher(MarkerArray, "floor/markers", 1)
        self._mapped = False
        self._drawn: object = None
        self._ticks = 0
        self._subscriptions: dict[str, Any] = {}
        self._outputs: dict[tuple[int, str], tuple[tuple[str, ...], Extra]] = {}
        node.every(1 / RATE_HZ, self._tick)

    def _tick(self) -> None:
        floor, watched = self._floor, self._markers.get_subscription_count()
        self._listen(bool(watched))
        if not (floor.playing or floor.episode):
            return
        if not self._mapped and self._map.get_subscription_count():
            self._mapped = True
            self._map.publish(self._occupancy(floor.game.picture()))
        if watched:
            # Once a second even if nothing has changed, for new subscribers.
            self._ticks += 1
            heard = [extra.number for _, extra in self._outputs.values()]
            shown = floor.episode, len(floor.moves), heard, self._ticks // RATE_HZ
            if shown != self._drawn:
                self._drawn = shown
                self._markers.publish(self._draw(floor.game.picture()))

    def _listen(self, wanted: bool) -> None:
        if wanted and not self._subscriptions:
            for agent, state in enumerate(self._floor.agents):
                on_identity = partial(self._on_identity, agent)
                self._subscribe(String, f"{state.name}/policy", on_identity, LATCHED)
        elif self._subscriptions and not wanted:
            for subscription in self._subscriptions.values():
                self._node.destroy_subscription(subscription)
            self._subscriptions, self._outputs = {}, {}

    def _subscribe(self, kind: Any, topic: str, callback: Any, qos: Any) -> None:
        if topic not in self._subscriptions:
            self._subscriptions[topic] = self._node.listen(kind, topic, callback, qos)

    def _on_identity(self, agent: int, message: String) -> None:
        for name, labels in messages.from_text(Identity, message).outputs.items():
            if is_ros_name(name) and len(name) <= 64:
                topic = f"{self._floor.agents[agent].name}/outputs/{name}"
                on_output = partial(self._on_output, agent, name, labels)
                self._subscribe(Float64MultiArray, topic, on_output, NEWEST)

    def _on_output(self, agent: int, name: str, labels: tuple[str, ...], message: Any) -> None:
        self._outputs[agent, name] = labels, Extra.unpack(*messages.contents(message))

    def _occupancy(self, picture: Picture) -> OccupancyGrid:
        cells = np.zeros((picture.rows, picture.columns), np.int8)
        for thing in picture.things:
            if thing.kind == "wall":
                cells[thing.row, thing.column] = 100
        grid = OccupancyGrid(data=array("b", cells[::-1].tobytes()))
        grid.header.frame_id = self._room.frame
        grid.header.stamp = self._node.get_clock().now().to_msg()
        grid.info.resolution = float(self._room.cell_m)
        grid.info.height, grid.info.width = picture.rows, picture.columns
        grid.info.origin = self._pose(picture.rows - 0.5, -0.5, 0)
        return grid

    def _draw(self, picture: Picture) -> MarkerArray:
        markers = [Marker(action=Marker.DELETEALL)]
        for thing in picture.things:
            markers += self._draw_thing(thing)
        for number, marker in enumerate(markers):
            marker.id, marker.header.frame_id = number, self._room.frame
        return MarkerArray(markers=markers)

    def _draw_thing(self, thing: Thing) -> Iterator[Marker]:
        if thing.kind == "wall":
            return
        (space, shape, width, height), row, column = _SHAPES[thing.kind], thing.row, thing.column
        size = width, width, height
        yield self._marker(space, shape, (row, column, height / 2), size, thing.colour)
        # RViz's font has no other characters.
        if label := thing.glyph.encode("ascii", "ignore").decode():
            yield self._text("labels", (row, column, height + 0.2), 0.35, label)
        if thing.kind != "agent":
            return
        episode = self._floor.episode - (not self._floor.playing)
        shares = [
            (label, value)
            for (agent, _), (labels, extra) in self._outputs.items()
            if agent == thing.agent and extra[:2] == (self._floor.run, episode)
            for label, value in zip(labels, extra.values.tolist(), strict=False)
            if math.isfinite(value)
        ]
        for index, (label, value) in enumerate(shares[:MAX_BARS]):
            above, length = row - 0.6 - 0.3 * index, min(max(value, 0.01), 1)
            place, size = (above, column + (length - 1) / 2, 0.8), (length, 0.22, 0.02)
            yield self._marker("beliefs", Marker.CUBE, place, size, thing.colour)
            yield self._text("beliefs", (above, column, 0.95), 0.2, f"{label}:{value:.2f}")

    def _text(self, space: str, place: tuple[float, ...], height: float, text: str) -> Marker:
        marker = self._marker(space, Marker.TEXT_VIEW_FACING, place, (0, 0, height), WHITE)
        marker.text = text
        return marker

    def _marker(
        self, space: str, shape: int, place: tuple[float, ...], size: tuple[float, ...], colour: str
    ) -> Marker:
        """`place` is a row, a column and a height, and like `size` it is in cells."""
        x, y, z = (float(each * self._room.cell_m) for each in size)
        scale, paint = Vector3(x=x, y=y, z=z), to_colour(colour)
        return Marker(ns=space, type=shape, pose=self._pose(*place), scale=scale, color=paint)

    def _pose(self, row: Any, column: Any, height: float) -> Pose:
        point, half_rad = (
            self._grid.centre((row, column)),
            math.radians(self._room.heading_deg) / 2,
        )
        return Pose(
            position=Point(x=point.real, y=point.imag, z=float(height * self._room.cell_m)),
            orientation=Quaternion(z=math.sin(half_rad), w=math.cos(half_rad)),
        )
