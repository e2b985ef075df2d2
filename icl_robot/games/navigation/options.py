"""The settings of the navigation game, and the description of what its robots sense."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from icl_robot.sensing.description import Description
from icl_robot.settings.base import Settings, anchored, folder_of, parse
from icl_robot.settings.robots import Base
from icl_robot.settings.world import Placement, Point

GENERATED = ("rooms", "blocks", "open")
MAX_ROBOTS, MAX_STEPS = 1000, 100_000
BURGER = Base(radius_m=0.11, speed_m_s=0.22, turn_rad_s=2.0, scan_pose=(-0.032, 0, 0))


def _check_order(limits: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= limits[0] <= limits[1]:
        raise ValueError(f"{list(limits)} should be the least and the most, and neither below 0")
    return limits


Span = Annotated[tuple[float, float], AfterValidator(_check_order)]
"""The least and the most. Each robot draws its own value for each episode."""
Share = Annotated[float, Field(ge=0, le=1)]


class Lidar(Settings):
    sectors: int = Field(48, ge=4, le=2000)
    """How many ranges the policy reads, each the nearest return in its sector."""
    beams_per_sector: Literal[1, 3, 5, 7] = 3
    """How many are simulated. With 1 the policy reads rays, not sectors."""
    view_deg: float = Field(360, ge=30, le=360)
    """The field of view, centred on the front."""
    range_min_m: float = Field(0.12, ge=0)
    """Anything nearer gives no return."""
    range_max_m: float = Field(3.5, gt=0, le=1000)
    history: int = Field(1, ge=1, le=16)
    """How many scans an observation holds."""
    seen_share: float = Field(0.5, gt=0, le=1)
    """The radius of what a lidar sees of another robot, as a share of `radius_m`."""

    @model_validator(mode="after")
    def _check_ranges(self) -> "Lidar":
        if self.range_min_m >= self.range_max_m:
            raise ValueError("range_min_m is not below range_max_m. Swap them.")
        return self

    @property
    def sector_deg(self) -> float:
        return self.view_deg / self.sectors

    @property
    def first_deg(self) -> float:
        """The middle of the first sector. A full turn starts at the front, as most drivers do."""
        return 0.0 if self.view_deg == 360 else (self.sector_deg - self.view_deg) / 2


class Variation(Settings):
    """How the simulated robots fall short of ideal ones. Each is [least, most]."""

    delay_s: Span = (0.02, 0.15)
    """From a decision until the base acts on it. At most one period of the policy counts."""
    scan_delay_s: Span = (0.0, 0.08)
    """From a scan's last beam until it can be read."""
    lidar_hz: Span | None = (4.5, 11.0)
    """Each lidar turns at its own rate and phase. With null a scan is taken at each decision."""
    noise_m: Span = (0.0, 0.012)
    """The deviation of a range of 0. It grows by as much again for each half metre."""
    dropped: Span = (0.0, 0.1)
    """The share of returns that are lost."""
    clock: Span = (0.9, 1.1)
    """The time between a robot's decisions, in periods of `rate_hz`."""
    acceleration: Span = (0.9, 2.5)
    """The base's true accelerations, as multiples of those in `base`."""
    goal_error_m: Span = (0.0, 0.03)
    """The deviation of the goal's place as the robot believes it, at each decision."""

    @model_validator(mode="after")
    def _check_limits(self) -> "Variation":
        limits = {"lidar_hz": (1, 1000), "clock": (0.5, 2), "acceleration": (0.01, 100)}
        for name, (low, high) in (limits | {"dropped": (0, 1), "scan_delay_s": (0, 2)}).items():
            if (span := getattr(self, name)) and not low <= span[0] <= span[1] <= high:
                raise ValueError(f"{name} is {list(span)}, but should lie from {low} to {high}")
        return self


NEVER = (0, 0)
IDEAL = Variation(
    delay_s=NEVER, scan_delay_s=NEVER, lidar_hz=None, noise_m=NEVER, dropped=NEVER, clock=(1, 1),
    acceleration=(1, 1), goal_error_m=NEVER,
)  # fmt: skip


class Rewards(Settings):
    """Beside these, a robot earns 1 for each second's worth of its way, at top speed."""

    arrival: float = Field(2.0, ge=0)
    collision: float = Field(10.0, ge=0)
    """Lost at a contact, which ends the robot's episode."""
    near: float = Field(1.0, ge=0)
    """Lost each second at the point of contact, falling to nothing at `near_m`."""
    near_m: float | None = Field(None, gt=0)
    """A gap to a wall or a robot. By default `radius_m`."""
    held: float = Field(0.3, ge=0)
    """Lost each second in which the watchdog takes away the top speed."""
    swerve: float = Field(0.05, ge=0)
    """Lost each second, times the square of the change in the turn rate over `turn_rad_s`."""


class NavigationOptions(Settings):
    robots: int = Field(4, ge=1, le=MAX_ROBOTS)
    fewest_robots: int | None = Field(None, ge=1)
    """Each episode draws how many drive, from this to `robots`."""
    parked: int = Field(0, ge=0, le=MAX_ROBOTS)
    """Up to this many further robots stand about, and are on no map."""
    base: Base = BURGER
    """As in a scenario. Its size, limits and `scan_pose` count, and what the watchdog takes."""
    lidar: Lidar = Lidar()
    rate_hz: float = Field(5.0, ge=1, le=100)
    goal_tolerance_m: float = Field(0.2, gt=0)
    watchdog: bool = True
    """Whether the watchdog's lidar check slows and holds the robots."""
    variation: Variation = Variation()
    """`false` gives ideal robots."""

    map: str = "rooms"
    """A Nav2 map's YAML file or a MovingAI map; `open`; or new `rooms` or `blocks` each episode."""
    size_m: float | None = Field(None, gt=0, le=1000)
    """The side of a generated map. By default 60 radii, or more for over 8 robots."""
    cell_m: float = Field(1.0, ge=0.01, le=100)
    """The side of a block, and of a MovingAI map's cell."""
    fill: Span = (0.0, 0.6)
    """The share of a map of `blocks` that they cover."""
    circle_m: Span | None = None
    """On an `open` map robots cross a circle, whose radius is this for the fewest and the most."""
    starts: tuple[Placement, ...] = ()
    """[x, y, yaw in degrees] of the first robots, on a map from a file. The others' are random."""
    goals_m: tuple[Point, ...] = ()
    """Their goals, which are all the goals that there are."""
    routed: Share = 0.0
    """The share of robots whose goal is a waypoint on a planned route. The others have no map."""
    look_ahead_m: Span = (0.8, 1.6)
    """How far along the route that waypoint is."""

    trip_s: float = Field(90.0, gt=0)
    """The time limit of a trip."""
    episode_s: float | None = Field(None, gt=0)
    """With it, robots get one goal after another for this long. Otherwise each makes one trip."""
    rewards: Rewards = Rewards()

    @field_validator("variation", mode="before")
    @classmethod
    def _on_or_off(cls, value: Any) -> Any:
        return (Variation() if value else IDEAL) if isinstance(value, bool) else value

    @field_validator("map", mode="before")
    @classmethod
    def _anchor(cls, name: Any, info: ValidationInfo) -> Any:
        is_file = isinstance(name, str | Path) and name not in GENERATED
        return str(anchored(name, folder_of(info))) if is_file else name

    @model_validator(mode="after")
    def _check_parts(self) -> "NavigationOptions":
        base = self.base
        if (self.fewest_robots or 1) > self.robots:
            raise ValueError(f"fewest_robots is above robots, {self.robots}. Lower it.")
        if base.lateral_m_s or not base.lidar:
            raise ValueError("its robots have a lidar and two wheels. Remove lateral_m_s or lidar.")
        if base.speed_m_s > base.radius_m * self.rate_hz:
            raise ValueError(
                f"at {base.speed_m_s:g} m/s a robot moves by more than its radius between two "
                f"decisions. Raise rate_hz to {base.speed_m_s / base.radius_m:.3g} or more."
            )
        if (self.map == "open") != bool(self.circle_m):
            raise ValueError("`map: open` and circle_m go together. Give both or neither.")
        if self.circle_m and (self.episode_s or self.parked or self.routed):
            raise ValueError(
                "a circle is one trip with no map. Remove episode_s, parked or routed."
            )
        if (self.starts or self.goals_m) and self.map in GENERATED:
            raise ValueError("starts and goals_m need a map from a file. Name it in `map`.")
        if len(self.starts) > self.robots:
            raise ValueError(f"there are {len(self.starts)} starts for {self.robots} robots")
        if 0 < len(self.goals_m) < self.robots and not self.episode_s:
            raise ValueError(f"there are {len(self.goals_m)} goals_m for {self.robots} robots")
        if self.steps > MAX_STEPS:
            raise ValueError(f"an episode would have over {MAX_STEPS:,} steps. Shorten it.")
        return self

    @property
    def steps(self) -> int:
        """The most that an episode has."""
        return max(round((self.episode_s or self.trip_s) * self.rate_hz), 1)

    @property
    def reach_m(self) -> float:
        """How near to a wall a robot's centre can go."""
        return self.base.radius_m + self.watchdog * self.base.clearance_m

    @property
    def origin_m(self) -> tuple[float, float]:
        """Where the lidar is on the base."""
        return (self.base.scan_pose or (0.0, 0.0))[:2]

    def describe(self) -> Description:
        """What a policy reads and drives, here and on a robot. Its graph does all the scaling."""
        lidar, base = self.lidar, self.base
        last_deg = lidar.first_deg + lidar.view_deg - lidar.sector_deg
        scan = {
            "source": "scan",
            "angles_deg": (lidar.first_deg, last_deg),
            "beams": lidar.sectors,
            "max_m": lidar.range_max_m,
            "reading": "ray" if lidar.beams_per_sector == 1 else "sector_min",
            "origin_m": self.origin_m,
            "history": lidar.history,
        }
        others = ("goal_distance", "goal_bearing", "velocity", "last_command")
        targets = [
            {"target": "linear.x", "clip": (0, base.speed_m_s)},
            {"target": "angular.z", "clip": (-base.turn_rad_s, base.turn_rad_s)},
        ]
        values = {
            "rate_hz": self.rate_hz,
            "goal_tolerance_m": self.goal_tolerance_m,
            "inputs": {"observation": [scan, *({"source": name} for name in others)]},
            "outputs": {"action": targets},
            "method": "Trained in the navigation game",
        }
        return parse(Description, values, "the navigation game")
