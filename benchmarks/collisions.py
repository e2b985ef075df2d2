"""Tries the watchdog's lidar check in MuJoCo, with no ROS and faster than real time.

    python benchmarks/collisions.py [SCENE...] [--lidar DIALECT...] [--minutes N] [--seed N]

A robot's hour takes 90 s of one core, and the defaults have 18 of them. No figure is a timing.
"""

import argparse
import json
import sys
from itertools import product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

import physics_world as scenes

from icl_robot.simulation.lidar import DIALECTS

TWO = ((0, 0, 0), (0.6, 0.2, 180))


def outcome(guarded):
    return {
        "drove_into": len(guarded.crashes),
        "contacts": len(guarded.physics.contacts),
        "driven_m": round(guarded.driven_m),
        "least_gap_m": round(guarded.least_gap_m, 3),
        "closest_at_s": round(guarded.closest_at_s, 1),
        "disarmed": dict(guarded.stops),
        "first": [str(contact) for contact in guarded.crashes[:3]],
    }


def random_drive(options, lidar, **given):
    return outcome(scenes.random_drive(60 * options.minutes, lidar, options.seed, **given))


def clear_floor(options, lidar):
    runs = scenes.clear_floor(180, lidar, options.seed)
    return {
        "ticks_slowed": sum(sum(run.holds.values()) for run in runs),
        "driven_m": round(sum(run.driven_m for run in runs)),
    }


def doorway(options, lidar, starts=((-1, 0, 0),)):
    runs = [scenes.doorway(lidar, options.seed + trial, starts) for trial in range(20)]
    seconds = sorted(seconds for _, seconds in runs)
    return {
        "passed_of_20": sum(each < 30 for each in seconds),
        "contacts": sum(len(guarded.physics.contacts) for guarded, _ in runs),
        "median_s": round(seconds[10], 1),
        "longest_s": round(seconds[-1], 1),
    }


def head_on(options, lidar):
    runs = [scenes.head_on(lidar, 0.01 * trial, options.seed + trial) for trial in range(25)]
    return {
        "contacts_in_25": sum(len(run.physics.contacts) for run in runs),
        "least_gap_m": round(min(run.least_gap_m for run in runs), 3),
    }


def crossing(options, lidar):
    trials = enumerate(product((30, 45, 60, 90, 120), (0, 0.02, 0.04, 0.06, 0.1)))
    runs = [scenes.crossing(lidar, *given, options.seed + trial) for trial, given in trials]
    return {
        "touched_of_25": sum(bool(run.physics.contacts) for run in runs),
        "least_gap_m": round(min(run.least_gap_m for run in runs), 3),
    }


def odometry(options):
    walks = [scenes.odometry_errors(options.seed + walk) for walk in range(200)]
    shares = [max(error_m / bound_m for error_m, bound_m in walk) for walk in walks]
    return {
        "walks_past_the_bound_of_200": sum(share > 1 for share in shares),
        "largest_share_of_the_bound": round(max(shares), 2),
        "worst_error_after_6.6_m": round(max(walk[-1][0] for walk in walks), 2),
    }


FOR_EACH_LIDAR = {
    "random": random_drive,
    "clear": clear_floor,
    "doorway": doorway,
    "fleet_doorway": lambda options, lidar: doorway(options, lidar, [(-1, 0, 0), (-1.5, 1.5, 0)]),
    "head_on": head_on,
    "crossing": crossing,
    "two": lambda options, lidar: random_drive(options, lidar, starts=TWO),
}
ONCE = {
    "gaps": lambda options: random_drive(options, options.lidar[0], gaps=True),
    "unchecked": lambda options: random_drive(options, options.lidar[0], checked=False),
    "large": lambda options: outcome(scenes.large_random_drive(60 * options.minutes, options.seed)),
    "odometry": odometry,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", help=", ".join(FOR_EACH_LIDAR | ONCE))
    parser.add_argument("--lidar", nargs="+", choices=DIALECTS, default=list(DIALECTS))
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.scenes or FOR_EACH_LIDAR | ONCE:
        if name in ONCE:
            print(name, json.dumps(ONCE[name](options)), flush=True)
            continue
        for lidar in options.lidar:
            print(name, lidar, json.dumps(FOR_EACH_LIDAR[name](options, lidar)), flush=True)


if __name__ == "__main__":
    main()
