"""A fleet's work, and the parameters of the nodes that pay for it and show it."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from icl_robot.settings.base import Seed, Settings
from icl_robot.settings.nodes import Name
from icl_robot.settings.world import MapSource, Point

MAX_PLACES = 200


def _check_place_name(name: str) -> str:
    if not (name.strip() and name.isprintable() and len(name) <= 32):
        raise ValueError(f"{name!r} is no name for a place. Use 1 to 32 printable characters.")
    return name


def _name_numbers(places: Any) -> Any:
    if not isinstance(places, dict):
        raise ValueError("give each place a name and its [x, y], as in {north: [1.5, 4]}.")
    return {str(name) if type(name) is int else name: point for name, point in places.items()}


Places = Annotated[
    dict[Annotated[str, AfterValidator(_check_place_name)], Point],
    Field(min_length=1, max_length=MAX_PLACES),
    BeforeValidator(_name_numbers),
]


class WorkSettings(Settings):
    stations: Places
    """Where loads are fetched: a name, and [x, y] on the map."""
    dropoffs: Places
    """Where they are delivered. A robot takes the one that is nearest to its station."""
    within_m: float = Field(0.35, gt=0, le=10)
    """A robot is at a place once it is this near, so that several fit round it."""
    handling_s: float = Field(2.0, ge=0.5, le=3600)
    """How long it stands to be loaded or unloaded."""

    @model_validator(mode="after")
    def _check_names(self) -> "WorkSettings":
        if both := self.stations.keys() & self.dropoffs.keys():
            raise ValueError(f"{min(both)!r} is both a station and a drop-off. Rename one.")
        return self

    @property
    def places(self) -> dict[str, complex]:
        return {name: complex(*point) for name, point in (self.stations | self.dropoffs).items()}


class Orders(Settings):
    """What the stand-in for a site's order system does."""

    loads_per_min: tuple[float, float] = (4.0, 40.0)
    """Each station's mean rate is drawn evenly from this range."""
    keep_s: float = Field(30.0, gt=0, le=1e6)
    """A load that no robot fetches within this time leaves by other means."""
    change_s: float = Field(3600.0, ge=1)
    """The mean time after which a station's rate is drawn anew."""

    @model_validator(mode="after")
    def _check_rates(self) -> "Orders":
        if not 0 <= self.loads_per_min[0] <= self.loads_per_min[1] <= 1e6:
            raise ValueError("loads_per_min should be [lowest, highest], from 0 to 1e6.")
        return self


class OrderSystemSettings(Orders):
    robots: tuple[Name, ...]
    """The namespace of each robot, below this node's."""
    stations: tuple[str, ...]
    """Their names."""
    seed: Seed = 0
    """Of the rates and the loads."""


class FleetMonitorSettings(Settings):
    robots: tuple[Name, ...]
    """The namespace of each robot, below this node's."""
    map: MapSource
    """The robots' map."""
    work: WorkSettings
    """Their stations and drop-offs."""
    episodes: int = Field(0, ge=0)
    """Exit once the fleet has ended this many jobs. With 0 it goes on for ever."""
    terminal: bool = False
    """Draw on the controlling terminal, as under `ros2 launch`, which pipes output."""
    json_summary: bool = False
    """Print one JSON object at the end, and nothing else."""
