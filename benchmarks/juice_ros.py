"""How often the robot itself serves the right item over ROS, with a human ten times slower.

    python benchmarks/juice_ros.py --episodes 100

It plays that many episodes with the surrogate, and that many shared between the scripted people.
"""

import argparse
import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from juice_bar import play
from ros_graph import Graph

from icl_robot.games.juiced.people import PEOPLE


def figures(served, results):
    return {
        "episodes": len(served),
        "robot_served": float((served[:, 1] > 0).mean()),
        "human_served": float((served[:, 0] > 0).mean()),
        "cut_short": sum(result.end != "ended" for result in results),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", default="juice_sim")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--human-hz", type=float, default=20)
    options = parser.parse_args()
    rates_hz, table = (options.human_hz, 10 * options.human_hz), {}
    for people in ((), tuple(PEOPLE)):
        with Graph() as graph:
            served, results = play(graph, options.episodes, rates_hz, people, options.scenario)
        for index, name in enumerate(people or ["surrogate"]):
            own = slice(index, None, len(people) or 1)
            table[name] = figures(served[own], results[own])
    print(json.dumps(table, indent=1))


if __name__ == "__main__":
    main()
