"""The compiled lidar. Each wall is tested against all beams at once, in vector instructions."""

import math
from typing import Any

import numpy as np

from icl_robot.games.navigation.geometry import Array, kernel, square_distance
from icl_robot.games.navigation.state import ABSENT, DRIVING

f32: Any = np.float32
NOISE_DOUBLES_M = 0.5


@kernel
def _past_pose(trail: Array, steps_ago: float) -> tuple[float, float, float]:
    newer = min(int(steps_ago), len(trail) - 2)
    share = min(steps_ago - newer, 1.0)
    return (
        trail[newer, 0] + share * (trail[newer + 1, 0] - trail[newer, 0]),
        trail[newer, 1] + share * (trail[newer + 1, 1] - trail[newer, 1]),
        trail[newer, 2] + share * (trail[newer + 1, 2] - trail[newer, 2]),
    )


@kernel
def _cast_walls(
    walls: Array, x: Any, y: Any, range_m: float, along_x: Array, along_y: Array, inverse: Array
) -> None:
    """Raise each beam's 1 / range to that of the walls. The inverse needs no division a beam."""
    for at in range(len(walls)):
        ax, ay, bx, by = walls[at, 0] - x, walls[at, 1] - y, walls[at, 2] - x, walls[at, 3] - y
        facing = ax * by - ay * bx
        if facing > 0 and square_distance(walls, at, x, y) < range_m * range_m:
            normal_x, normal_y = (by - ay) / facing, (ax - bx) / facing
            for beam in range(len(inverse)):
                dx, dy = along_x[beam], along_y[beam]
                hit = (ax * dy >= ay * dx) & (dx * by >= dy * bx)
                inverse[beam] = max(inverse[beam], dx * normal_x + dy * normal_y if hit else f32(0))


@kernel
def _cast_disc(x: Any, y: Any, radius_m: Any, along_x: Array, along_y: Array, out: Array) -> None:
    outside = x * x + y * y - radius_m * radius_m
    for beam in range(len(out)):
        ahead = x * along_x[beam] + y * along_y[beam]
        inside = ahead * ahead - outside
        range_m = ahead - np.sqrt(max(inside, f32(0)))
        out[beam] = min(out[beam], range_m if (inside > 0) & (ahead > 0) else out[beam])


@kernel
def scan(
    robots: Array,
    rules: Any,
    trails: Array,
    walls: Array,
    spans: Array,
    fan: Array,
    chances: Array,
    offsets: Array,
    clock_s: float,
    ranges: Array,
    near: Array,
) -> None:
    """Write each driving robot's newest scan, as old and as skewed as its lidar makes it.

    Args:
        robots: (boards, bodies)
        trails: (boards, bodies, steps, 3): x, y and yaw at the last steps, newest first.
        spans: (boards, 2): where each board's walls begin and end.
        fan: (2, beams): their cosines and sines on the base.
        chances: (2, n): normal and uniform numbers, which each robot reads from its `offsets`.
        ranges: (boards, robots, beams), with 0 for no return.
        near: (boards, robots, beams, 3): the x, y and reach of the returns near to each robot.
    """
    beams = fan.shape[1]
    along_x, along_y = np.empty(beams, f32), np.empty(beams, f32)
    to_walls, true = np.empty(beams, f32), np.empty(beams, f32)
    longest, shortest = f32(rules.range_max_m * 1.1), f32(rules.range_min_m)
    for board in range(ranges.shape[0]):
        own_walls = walls[spans[board, 0] : spans[board, 1]]
        for agent in range(ranges.shape[1]):
            robot = robots[board, agent]
            if robot.status != DRIVING:
                continue
            age_s, period_s = robot.scan_delay_s, robot.scan_period_s
            if period_s:
                age_s += (clock_s + robot.scan_phase_s) % period_s
            ago, sweep = age_s / rules.period_s, period_s / rules.period_s
            first_yaw = _past_pose(trails[board, agent], ago + sweep)[2]
            last_yaw = _past_pose(trails[board, agent], ago)[2]
            ago += sweep / 2
            x, y, _ = _past_pose(trails[board, agent], ago)
            cos, sin = math.cos((first_yaw + last_yaw) / 2), math.sin((first_yaw + last_yaw) / 2)
            x += rules.lidar_x * cos - rules.lidar_y * sin
            y += rules.lidar_x * sin + rules.lidar_y * cos
            skew, cos, sin = f32((last_yaw - first_yaw) / beams), f32(cos), f32(sin)
            for beam in range(beams):
                angle = skew * f32(beam - beams // 2)
                c = f32(1) - angle * angle * (f32(1 / 2) - angle * angle * f32(1 / 24))
                s = angle - angle * angle * angle * f32(1 / 6)
                c, s = cos * c - sin * s, sin * c + cos * s
                along_x[beam] = c * fan[0, beam] - s * fan[1, beam]
                along_y[beam] = s * fan[0, beam] + c * fan[1, beam]
                to_walls[beam] = f32(1) / longest

            _cast_walls(own_walls, f32(x), f32(y), rules.range_max_m, along_x, along_y, to_walls)
            for beam in range(beams):
                true[beam] = to_walls[beam] = f32(1) / to_walls[beam]
            for other in range(robots.shape[1]):
                body = robots[board, other]
                in_range = (body.x - x) ** 2 + (body.y - y) ** 2 < (longest + rules.radius_m) ** 2
                if in_range and other != agent and body.status != ABSENT:
                    to_x, to_y, yaw = _past_pose(trails[board, other], ago)
                    if rules.lidar_x or rules.lidar_y:
                        to_x += rules.lidar_x * math.cos(yaw) - rules.lidar_y * math.sin(yaw)
                        to_y += rules.lidar_x * math.sin(yaw) + rules.lidar_y * math.cos(yaw)
                    to_x, to_y = f32(to_x - x), f32(to_y - y)
                    _cast_disc(to_x, to_y, f32(rules.seen_m), along_x, along_y, true)

            out, first = ranges[board, agent], offsets[board, agent]
            normal, uniform = chances[0, first:], chances[1, first:]
            noise_m, dropped = f32(robot.noise_m), f32(robot.dropped)
            for beam in range(beams):
                error_m = noise_m * (f32(1) + true[beam] * f32(1 / NOISE_DOUBLES_M)) * normal[beam]
                lost = (true[beam] < shortest) | (uniform[beam] < dropped)
                out[beam] = f32(0) if lost else true[beam] + error_m

            count = 0
            for beam in range(0, beams if rules.horizon_m else 0, 2):
                if true[beam] < rules.horizon_m:
                    point, range_m = near[board, agent, count], out[beam] or true[beam]
                    point[0], point[1] = x + range_m * along_x[beam], y + range_m * along_y[beam]
                    point[2] = (
                        rules.turret_reach_m if true[beam] < to_walls[beam] else rules.reach_m
                    )
                    count += 1
            robot.near = count
