"""Differential-drive robots drive to goals by lidar, on an occupancy map.

Observations come from a description and an `ObservationBuilder`, as a real robot's do. So a policy
that is trained here runs on a robot as it is.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icl_robot.games.base import Bools, Game, Ints, Metrics
from icl_robot.games.navigation import lidar, motion
from icl_robot.games.navigation.layout import Layout
from icl_robot.games.navigation.options import NavigationOptions
from icl_robot.games.navigation.state import (
    ABSENT,
    COLLIDED,
    DRIVING,
    OUT_OF_TIME,
    PARKED,
    ROBOT,
    RULES,
)
from icl_robot.games.picture import Picture, Thing
from icl_robot.games.role import role_of
from icl_robot.sensing.observation import ObservationBuilder
from icl_robot.sensing.readings import Readings
from icl_robot.sensing.scan import Mount, Scan

CHANCES = 2**16
"""Random numbers that the lidars read from at random places. Drawing each would cost the most."""
POSE_AGE_S = 0.03
"""What the watchdog typically adds to its reaction time."""
ROBOTS_A_BUILDER = 512
"""So many scans stay in the processor's cache while they are resampled."""
EVALUATED_ROBOTS, PICTURE_SIDE = 4000, 40
_SENSED = "x y yaw waypoint_x waypoint_y speed turn command_speed command_turn".split()  # noqa: SIM905


class NavigationGame(Game):
    name, Options = "navigation", NavigationOptions
    options: NavigationOptions
    joint = reads_any_map = True

    def __init__(self, options: NavigationOptions, boards: int = 1):
        super().__init__(options, boards)
        self.sensors = options.describe()
        role = role_of(self.sensors).model_copy(update={"idle_action": (0.0, 0.0)})
        self.roles = (role,) * options.robots
        self.evaluation_episodes = math.ceil(EVALUATED_ROBOTS / options.robots)
        self.layout = Layout(options, boards)
        self.rules = _rules(options, self.layout.node_m)
        self.bodies = np.zeros((boards, options.robots + options.parked), ROBOT)
        """The robots, and after them the parked ones."""
        self.robots = self.bodies[:, : options.robots]

        sensor, shape = options.lidar, self.robots.shape
        beams = sensor.sectors * sensor.beams_per_sector
        increment = math.radians(sensor.view_deg) / beams
        first = math.radians(sensor.first_deg) - increment * (sensor.beams_per_sector // 2)
        angles = first + increment * np.arange(beams)
        self._fan = np.array([np.cos(angles), np.sin(angles)], np.float32)
        self._ranges = np.zeros((*shape, beams), np.float32)
        self._near = np.zeros((*shape, (beams + 1) // 2 * options.watchdog, 3), np.float32)
        self._scan = Scan(None, first, increment, sensor.range_min_m, sensor.range_max_m)
        varied = options.variation
        oldest_s = varied.scan_delay_s[1] + (2 / varied.lidar_hz[0] if varied.lidar_hz else 0)
        self._trails = np.zeros((*self.bodies.shape, math.ceil(oldest_s * options.rate_hz) + 2, 3))
        self._observations = np.zeros((*shape, role.size), np.float32)
        each = max(ROBOTS_A_BUILDER // options.robots, 1)
        parts = [slice(at, min(at + each, boards)) for at in range(0, boards, each)]
        self._builders = [
            (part, ObservationBuilder(self.sensors, (part.stop - part.start) * options.robots))
            for part in parts
        ]

    def reset(self, rng: np.random.Generator) -> None:
        options, varied, bodies = self.options, self.options.variation, self.bodies
        self._rng, self._steps = np.random.default_rng(rng.integers(2**63)), 0
        bodies[:] = 0
        column, shape = (self.boards, 1), bodies.shape
        driving = rng.integers(options.fewest_robots or options.robots, options.robots + 1, column)
        parked, index = rng.integers(options.parked + 1, size=column), np.arange(shape[1])
        bodies["status"][index < driving] = DRIVING
        bodies["status"][index >= shape[1] - parked] = PARKED

        def draw(span: Any) -> NDArray[np.float64]:
            return rng.uniform(span[0], span[1], shape)

        for name in ("delay_s", "scan_delay_s", "noise_m", "dropped", "clock", "acceleration"):
            bodies[name] = draw(getattr(varied, name))
        if varied.lidar_hz:
            bodies["scan_period_s"] = np.exp(-draw(np.log(varied.lidar_hz)))
            bodies["scan_phase_s"] = bodies["scan_period_s"] * rng.random(shape)
        routed = rng.random(shape) < options.routed
        bodies["look_ahead_m"] = routed * draw(options.look_ahead_m)
        self._goal_error_m = rng.uniform(*varied.goal_error_m, self.robots.shape)
        count = min(CHANCES, 8 * self._ranges.size) + self._ranges.shape[-1]
        self._chances = np.array([rng.standard_normal(count), rng.random(count)], np.float32)
        self.layout.draw(bodies, self.rules, rng)
        self._trails[:] = np.stack([bodies["x"], bodies["y"], bodies["yaw"]], -1)[:, :, None]
        for _, builder in self._builders:
            builder.reset()
        self._sense()

    def step(self, actions: NDArray[Any]) -> None:
        layout, robots = self.layout, self.robots
        commands = self.roles[0].action_space.clip(np.nan_to_num(actions))  # type: ignore[attr-defined]
        motion.step(
            self.bodies, self.rules, commands, self._trails, self._near, layout.walls, layout.spans,
            layout.ways, layout.goals, self._rng.integers(2**31, size=robots.shape),
        )  # fmt: skip
        self._steps += 1
        self._sense()
        if self._steps >= self.options.steps:
            late = self.can_act()
            robots["status"][late] = OUT_OF_TIME
            robots["timeouts"] += late & (not self.options.episode_s)

    def observe(self, agent: int) -> NDArray[Any]:
        return self._observations[:, agent]

    def observe_at(self, boards: Ints, agents: Ints) -> NDArray[Any]:
        return self._observations[boards, agents]

    def can_act(self) -> Bools:
        driving: Bools = self.robots["status"] == DRIVING
        return driving

    def truncated(self) -> Bools:
        late: Bools = self.robots["status"] == OUT_OF_TIME
        return late

    def terminated(self) -> Bools:
        return ~(self.can_act() | self.truncated())

    def rewards(self) -> NDArray[np.float64]:
        return self.robots["earned"].copy()

    def metrics(self) -> Metrics:
        """Over the trips that have ended. Extra time is that of the arrivals, over a straight line
        at top speed to the edge of the goal's tolerance."""
        robots = self.robots
        arrivals, timeouts = robots["arrivals"].sum(), robots["timeouts"].sum()
        trips = arrivals + timeouts + (collisions := (robots["status"] == COLLIDED).sum())
        return {
            "success_rate": (arrivals, trips),
            "collision_rate": (collisions, trips),
            "timeout_rate": (timeouts, trips),
            "extra_time_s": (robots["extra_s"].sum(), arrivals),
        }

    def picture(self, board: int = 0) -> Picture:
        layout, bodies, things = self.layout, self.bodies[board], []
        if layout.maps:
            free = layout.maps[board % len(layout.maps)].free
            stride = math.ceil(max(free.shape) / PICTURE_SIDE)
            for axis in (0, 1):
                free = np.logical_and.reduceat(free, np.arange(0, free.shape[axis], stride), axis)
            corner_m, cell_m = 0.0, stride * layout.cell_m
        else:
            free, corner_m = np.ones((PICTURE_SIDE,) * 2, bool), -1.1 * np.abs(layout.goals).max()
            cell_m = -2 * corner_m / PICTURE_SIDE
        for row, column in np.argwhere(~free[::-1]).tolist():
            things.append(Thing(row=row, column=column, kind="wall", glyph="##"))

        def put(x: float, y: float, **looks: Any) -> None:
            row, column = (math.floor((each - corner_m) / cell_m) for each in (y, x))
            if 0 <= row < free.shape[0] and 0 <= column < free.shape[1]:
                things.append(Thing(row=len(free) - 1 - row, column=column, **looks))

        for agent, body in enumerate(bodies):
            if body["status"] == DRIVING:
                put(body["goal_x"], body["goal_y"], kind="goal", glyph="x", agent=agent)
        for agent, body in enumerate(bodies):
            if body["status"] == PARKED:
                put(body["x"], body["y"], kind="fixture", glyph="P")
            elif body["status"] != ABSENT:
                put(body["x"], body["y"], kind="agent", glyph=str(agent % 100), agent=agent)
        return Picture(rows=free.shape[0], columns=free.shape[1], things=tuple(things))

    def scan(self, boards: slice = slice(None)) -> Scan:
        """The robots' newest scans, as a driver would send them, with a row for each."""
        return self._scan._replace(ranges=self._ranges[boards].reshape(-1, self._ranges.shape[-1]))

    def _sense(self) -> None:
        rng, layout, shape = self._rng, self.layout, self.robots.shape
        offsets = rng.integers(self._chances.shape[1] - self._ranges.shape[-1], size=shape)
        lidar.scan(
            self.bodies, self.rules, self._trails, layout.walls, layout.spans, self._fan,
            self._chances, offsets, self._steps / self.options.rate_hz, self._ranges, self._near,
        )  # fmt: skip
        errors_m = self._goal_error_m * rng.standard_normal((2, *shape))
        mount, driving = Mount(*self.options.origin_m), self.can_act()
        for part, builder in self._builders:
            if not driving[part].any():
                continue
            robots = {name: self.robots[name][part].ravel() for name in _SENSED}
            error_x, error_y = errors_m[:, part].reshape(2, -1)
            readings = Readings(
                self.scan(part),
                mount,
                pose=(robots["x"], robots["y"], robots["yaw"]),
                goal=(robots["waypoint_x"] + error_x, robots["waypoint_y"] + error_y, 0.0),
                velocity=(robots["speed"], 0.0, robots["turn"]),
            )
            command = robots["command_speed"], 0.0, robots["command_turn"]
            built = builder.build(readings, last_command=command)
            self._observations[part] = built.reshape(-1, self.agents, built.shape[-1])


def _rules(options: NavigationOptions, node_m: float) -> Any:
    base, sensor, (lidar_x, lidar_y) = options.base, options.lidar, options.origin_m
    offset_m = math.hypot(lidar_x, lidar_y)
    # The watchdog takes a narrow obstacle for the turret of a robot like its own.
    turret_reach_m = options.reach_m + (sensor.seen_share < 0.7) * (base.radius_m / 2 + offset_m)
    horizon_m = turret_reach_m + offset_m + 2 * base.stopping_m + base.clearance_m
    values = (
        dict(base)
        | dict(sensor)
        | dict(options.rewards)
        | {
            "reach_m": options.reach_m,
            "turret_reach_m": turret_reach_m,
            "horizon_m": options.watchdog * horizon_m,
            "reaction_s": base.reaction_s + POSE_AGE_S,
            "lidar_x": lidar_x,
            "lidar_y": lidar_y,
            "seen_m": sensor.seen_share * base.radius_m,
            "period_s": 1 / options.rate_hz,
            "node_m": node_m,
            "tolerance_m": options.goal_tolerance_m,
            "trip_s": options.trip_s,
            "shortest_m": options.goal_tolerance_m + 2 * base.radius_m,
            "goes_on": bool(options.episode_s),
            "near_m": options.rewards.near_m or base.radius_m,
        }
    )
    return np.array([tuple(values[name] for name in RULES.names or ())], RULES)[0]
