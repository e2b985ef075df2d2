"""Four TurtleBots deliver loads in MuJoCo, under each policy in turn.

    python benchmarks/fleet_delivery.py [POLICY...] [--map FILE --around X Y] [--loads N]
                                        [--in-process] [--seed N] [--robots N]

The site is that of `fleet_sim`, or any Nav2 map with six stations and two drop-offs drawn within
3 m of a point. Stations never run out, and a job counts as one load. Through real nodes 200 loads
take half an hour. `--in-process` steps the same agents and watchdogs with no ROS, in a minute.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import yaml
from timing import timed

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from fleet_world import Fleet

from icl_robot.sensing.occupancy_map import read_map
from icl_robot.sensing.route_planner import Planner
from icl_robot.settings.shipped import find_config

AROUND_M, APART_M, ROOMY_M = 3.0, 1.0, 0.3


def write_scenario(folder, map_file=None, around=None, seed=0, **changes):
    shipped = find_config("fleet_sim")
    scenario = yaml.safe_load(shipped.read_text()) | {"seed": seed} | changes
    scenario["map"]["file"] = str(shipped.parent / scenario["map"]["file"])
    if map_file:
        places = draw_places(map_file, complex(*around), 12, seed)
        named = {f"p{index}": place for index, place in enumerate(places)}
        names = list(named)
        scenario["map"] = str(map_file.resolve())
        scenario["work"] = {
            "dropoffs": {name: named[name] for name in names[:2]},
            "stations": {name: named[name] for name in names[2:8]},
        }
        scenario["world"]["starts"] = [[*place, 0] for place in places[8:]]
    (path := Path(folder) / "site.yaml").write_text(json.dumps(scenario))
    return path


def draw_places(map_file, around, count, seed):
    """On roomy floor that is connected to `around`, and apart from each other."""
    planner, rng = Planner(read_map(map_file), ROOMY_M), np.random.default_rng(seed)
    route, places = planner.route(around, within_m=1), []
    for _ in range(100_000):
        point = complex(np.round(around + complex(*rng.uniform(-AROUND_M, AROUND_M, 2)), 2))
        apart = all(
            abs(point - each) > APART_M * (0.5 if len(places) >= 8 else 1) for each in places
        )
        if apart and np.isfinite(planner.costs[planner.cells_at(point)]) and route.waypoint(point):
            places.append(point)
            if len(places) == count:
                return [[each.real, each.imag] for each in places]
    raise SystemExit(f"{map_file} has no room for {count} places around {around}.")


def in_process(path, policy, loads, robots):
    fleet = Fleet(path, policy=[policy], robots=robots)
    fleet.until(lambda: any(not state.idle for state in fleet.states.values()), 30)
    began_s = fleet.physics.now
    fleet.until(lambda: fleet.outcomes.total() >= loads, 200 * loads)
    return {
        "jobs": fleet.outcomes.total(),
        "delivered": fleet.outcomes["delivered"],
        "missed_goals": sum(state.missed_goals for state in fleet.states.values()),
        "duration_s": round(fleet.physics.now - began_s, 1),
        "contacts": len(fleet.physics.contacts),
        "disarmed": fleet.stops,
        "held_s": {name: round(seconds) for name, seconds in fleet.held_s.items()},
    }


def through_nodes(path, policy, loads, robots):
    words = "--policy", policy, "--episodes", loads, "--robots", robots
    run = timed("sim", path, "--physics", "--json", *words).json
    each = run["simulation"]["robots"].values()
    held_s = sum((Counter(robot["held_s"]) for robot in each), Counter())
    return {key: run[key] for key in ("jobs", "delivered", "missed_goals", "duration_s")} | {
        "contacts": len(run["simulation"]["contacts"]),
        "disarmed": sum((Counter(robot["stops"]) for robot in each), Counter()),
        "held_s": {name: round(seconds) for name, seconds in held_s.items()},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", default=["navigate_turtlebot3", "route_follower"])
    parser.add_argument("--map", type=Path)
    parser.add_argument("--around", type=float, nargs=2, default=(0, 0), metavar=("X", "Y"))
    parser.add_argument("--loads", type=int, default=200)
    parser.add_argument("--robots", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--in-process", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        plenty = {"loads_per_min": [100_000, 100_000]}
        path = write_scenario(folder, given.map, given.around, given.seed, orders=plenty)
        for policy in given.policies:
            run = in_process if given.in_process else through_nodes
            found = run(path, policy, given.loads, given.robots)
            per_hour = 3600 * found["delivered"] / found["duration_s"]
            print(f"{policy}: {per_hour:.0f} loads an hour. {json.dumps(found)}", flush=True)


if __name__ == "__main__":
    main()
