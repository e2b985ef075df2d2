"""The compiled step of the game: the watchdog, the wheels, contacts, goals and rewards."""

import math
from typing import Any

import numpy as np

from icl_robot.games.navigation.geometry import FAR, Array, kernel, wall_distance, way_at, waypoint
from icl_robot.games.navigation.state import ABSENT, ARRIVED, COLLIDED, DRIVING, OUT_OF_TIME

SUBSTEP_S = 0.07
LEAST_CURVATURE = 1e-3
TRIES = 2000


@kernel
def free_distance(
    points: Array, x: float, y: float, yaw: float, curvature: float, most_m: float
) -> float:
    """The watchdog's `free_distance`, up to `most_m`, for (n, 3) points with their reaches."""
    cos, sin, free_m = math.cos(yaw), math.sin(yaw), most_m
    radius_m, side = 1 / max(abs(curvature), LEAST_CURVATURE), math.copysign(1, curvature)
    for at in range(len(points)):
        to_x, to_y, reach_m = points[at, 0] - x, points[at, 1] - y, points[at, 2]
        if to_x * to_x + to_y * to_y > (reach_m + free_m) ** 2:
            continue
        ahead, inward = to_x * cos + to_y * sin, radius_m - side * (to_y * cos - to_x * sin)
        if ahead < 0 and radius_m > reach_m + free_m:  # too far round to count
            continue
        centre_m = math.sqrt(ahead * ahead + inward * inward) + 1e-9
        if abs(centre_m - radius_m) < reach_m:
            cosine = (centre_m**2 + (radius_m**2 - reach_m**2)) / (2 * radius_m * centre_m)
            nearest_rad = math.atan2(ahead, inward) % math.tau
            free_m = min(free_m, radius_m * (nearest_rad - math.acos(max(min(cosine, 1), -1))))
            if free_m <= 0:
                return 0.0
    return free_m


@kernel
def guard(robot: Any, rules: Any, points: Array, speed: float, turn: float) -> tuple[float, float]:
    """What the watchdog's lidar check lets through: on the arc asked for, and the present one."""
    braking, spare_m = rules.acceleration_m_s2, rules.clearance_m / 2
    needed_m = speed * (rules.reaction_s + speed / (2 * braking)) + spare_m
    lag, safe = braking * rules.reaction_s, speed
    for present in range(2):
        curvature = robot.turn / max(robot.speed, safe) if present else turn / speed
        free_m = free_distance(points, robot.x, robot.y, robot.yaw, curvature, needed_m)
        if free_m < needed_m:
            safe = min(safe, math.sqrt(lag * lag + 2 * braking * max(free_m - spare_m, 0)) - lag)
        if safe < min(rules.least_speed_m_s, speed):
            return 0.0, turn
    return safe, turn * safe / speed


@kernel
def _drive(robot: Any, rules: Any, points: Array, speed: float, turn: float) -> float:
    """Move on by one period, under the last command until this one takes effect.

    Returns the distance that the watchdog took away.
    """
    substeps = math.ceil(rules.period_s / SUBSTEP_S)
    step_s, held_m = rules.period_s * robot.clock / substeps, 0.0
    most_speed = rules.acceleration_m_s2 * robot.acceleration * step_s
    most_turn = rules.turn_acceleration_rad_s2 * robot.acceleration * step_s
    for substep in range(substeps):
        old = min(max(robot.delay_s / step_s - substep, 0), 1)
        asked = speed + old * (robot.command_speed - speed)
        to_speed, to_turn = asked, turn + old * (robot.command_turn - turn)
        if len(points) and asked > 0:
            to_speed, to_turn = guard(robot, rules, points, asked, to_turn)
            held_m += (asked - to_speed) * step_s
        robot.speed += min(max(to_speed - robot.speed, -most_speed), most_speed)
        robot.turn += min(max(to_turn - robot.turn, -most_turn), most_turn)
        midway = robot.yaw + robot.turn * step_s / 2
        robot.x += robot.speed * step_s * math.cos(midway)
        robot.y += robot.speed * step_s * math.sin(midway)
        robot.yaw += robot.turn * step_s
    robot.command_speed, robot.command_turn = speed, turn
    return held_m


@kernel
def _robot_distance(robots: Array, trails: Array, agent: int) -> float:
    """The nearest that another's centre came to this one's during the last step."""
    least = FAR
    for other in range(len(robots)):
        if other != agent and robots[other].status != ABSENT:
            x, y = (
                trails[other, 0, 0] - trails[agent, 0, 0],
                trails[other, 0, 1] - trails[agent, 0, 1],
            )
            back_x = trails[other, 1, 0] - trails[agent, 1, 0] - x
            back_y = trails[other, 1, 1] - trails[agent, 1, 1] - y
            share = -(x * back_x + y * back_y) / (back_x * back_x + back_y * back_y + 1e-12)
            share = min(max(share, 0), 1)
            least = min(least, (x + share * back_x) ** 2 + (y + share * back_y) ** 2)
    return math.sqrt(least)


@kernel
def _look_ahead(robot: Any, rules: Any, ways: Array) -> None:
    """Update what is left of the way, and the goal that the policy is given."""
    straight_m = math.hypot(robot.goal_x - robot.x, robot.goal_y - robot.y)
    robot.waypoint_x, robot.waypoint_y = robot.goal_x, robot.goal_y
    if not rules.node_m:
        robot.way_m = straight_m
        return
    way_m = way_at(ways[robot.goal], rules.node_m, robot.x, robot.y)
    if way_m < FAR / 2:
        robot.way_m = way_m
        if 0 < robot.look_ahead_m < way_m:
            robot.waypoint_x, robot.waypoint_y = waypoint(
                ways[robot.goal], rules.node_m, robot.x, robot.y, robot.look_ahead_m
            )


@kernel
def begin_trips(robots: Array, rules: Any, ways: Array, goals: Array) -> None:
    """Send these robots of one board to their `goal` among the (n, 2) goals."""
    for agent in range(len(robots)):
        robot = robots[agent]
        robot.goal_x, robot.goal_y, robot.trip_s = goals[robot.goal, 0], goals[robot.goal, 1], 0
        straight_m = math.hypot(robot.goal_x - robot.x, robot.goal_y - robot.y)
        robot.straight_s = max(straight_m - rules.tolerance_m, 0) / rules.speed_m_s
        _look_ahead(robot, rules, ways)


@kernel
def _leads_to(rules: Any, ways: Array, goals: Array, goal: int, x: float, y: float) -> bool:
    apart_m = math.hypot(goals[goal, 0] - x, goals[goal, 1] - y)
    return bool(apart_m > rules.shortest_m and way_at(ways[goal], rules.node_m, x, y) < FAR / 2)


@kernel
def place(
    robots: Array, rules: Any, nodes: Array, ways: Array, goals: Array, given: int, seed: int
) -> bool:
    """Draw a start among the (n, 2) `nodes`, and a goal that it leads to, for one board's robots.

    The first `given` have their starts, and those whose `goal` is not -1 have that. Returns whether
    there was room for all.
    """
    np.random.seed(seed)  # noqa: NPY002
    apart_m = rules.reach_m + max(rules.turret_reach_m, rules.reach_m + rules.radius_m / 2)
    for agent in range(len(robots)):
        robot, wanted = robots[agent], robots[agent].goal
        fits = robot.status == ABSENT
        for _ in range(0 if fits else TRIES):
            if agent >= given:
                node = np.random.randint(len(nodes))  # noqa: NPY002
                robot.x, robot.y = nodes[node, 0], nodes[node, 1]
            robot.goal = np.random.randint(len(goals)) if wanted < 0 else wanted  # noqa: NPY002
            x, y = goals[robot.goal, 0], goals[robot.goal, 1]
            if robot.status == DRIVING:
                fits = (agent < given and wanted >= 0) or _leads_to(
                    rules, ways, goals, robot.goal, robot.x, robot.y
                )
            else:
                fits = True
                for goal in range(len(goals)):
                    fits &= math.hypot(goals[goal, 0] - robot.x, goals[goal, 1] - robot.y) > apart_m
            for other in robots[:agent]:
                if fits and other.status != ABSENT:
                    fits = (
                        agent < given or math.hypot(other.x - robot.x, other.y - robot.y) > apart_m
                    )
                    if wanted < 0 and robot.status == DRIVING and not rules.goes_on:
                        other_x, other_y = goals[other.goal, 0], goals[other.goal, 1]
                        fits &= math.hypot(other_x - x, other_y - y) > apart_m
            if fits:
                break
        if not fits:
            return False
    return True


@kernel
def step(
    robots: Array,
    rules: Any,
    actions: Array,
    trails: Array,
    near: Array,
    walls: Array,
    spans: Array,
    ways: Array,
    goals: Array,
    draws: Array,
) -> None:
    """Move every board on by one period. `scan` describes most of the arrays.

    Args:
        actions: (boards, robots, 2), within the limits.
        ways, goals: With a first axis for the maps, which the boards take in turn.
        draws: (boards, robots) random whole numbers.
    """
    for board in range(len(robots)):
        bodies, trail = robots[board], trails[board]
        own_ways, own_goals = ways[board % len(ways)], goals[board % len(goals)]
        for agent in range(actions.shape[1]):
            robot = bodies[agent]
            if robot.status == DRIVING:
                speed, turn = actions[board, agent, 0], actions[board, agent, 1]
                swerve = (turn - robot.command_turn) / rules.turn_rad_s
                held_m = _drive(robot, rules, near[board, agent, : robot.near], speed, turn)
                robot.earned -= rules.swerve * swerve * swerve * rules.period_s
                robot.earned -= rules.held * held_m / rules.speed_m_s
            for older in range(trail.shape[1] - 1, 0, -1):
                for part in range(3):
                    trail[agent, older, part] = trail[agent, older - 1, part]
            trail[agent, 0, 0], trail[agent, 0, 1], trail[agent, 0, 2] = robot.x, robot.y, robot.yaw

        for agent in range(actions.shape[1]):
            robot = bodies[agent]
            if robot.status != DRIVING:
                continue
            gap_m = min(
                wall_distance(walls[spans[board, 0] : spans[board, 1]], robot.x, robot.y),
                _robot_distance(bodies, trail, agent) - rules.radius_m,
            )
            gap_m -= rules.radius_m
            before_m = robot.way_m
            _look_ahead(robot, rules, own_ways)
            robot.trip_s += rules.period_s * robot.clock
            robot.earned += (before_m - robot.way_m) / rules.speed_m_s
            robot.earned -= rules.near * max(1 - gap_m / rules.near_m, 0) * rules.period_s
            if gap_m < 0:
                robot.status = COLLIDED
                robot.earned -= rules.collision
            elif math.hypot(robot.goal_x - robot.x, robot.goal_y - robot.y) <= rules.tolerance_m:
                robot.status = ARRIVED
                robot.earned += rules.arrival
                robot.arrivals += 1
                robot.extra_s += robot.trip_s - robot.straight_s
            elif rules.goes_on and robot.trip_s >= rules.trip_s:
                robot.status = OUT_OF_TIME
                robot.timeouts += 1
            if rules.goes_on and robot.status != DRIVING and robot.status != COLLIDED:
                for offset in range(len(own_goals)):
                    goal = (draws[board, agent] + offset) % len(own_goals)
                    if _leads_to(rules, own_ways, own_goals, goal, robot.x, robot.y):
                        robot.goal, robot.status = goal, DRIVING
                        begin_trips(bodies[agent : agent + 1], rules, own_ways, own_goals)
                        break
            if robot.status != DRIVING:
                robot.speed = robot.turn = 0
