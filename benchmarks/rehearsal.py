"""Plays a rehearsal with real processes, and compares the floor's beliefs with the truth.

    python benchmarks/rehearsal.py [--episodes N] [--no-fast]

An episode takes about 16 s, and 50 s with --no-fast.
"""

import argparse
import json
import math
import sys
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from nav_msgs.msg import Odometry
from ros_graph import Graph
from std_msgs.msg import Float64MultiArray

from icl_robot.ros import messages, motion
from icl_robot.ros.launching.motion_nodes import watchdog_settings
from icl_robot.ros.launching.resolved_scenario import resolve
from icl_robot.runtime.geometry import GridFrame
from icl_robot.runtime.protocol import Observation
from icl_robot.settings.scenario import LaunchRequest


class Referee:
    """For the Coin Game, whose observations tell each robot the cell that the floor believes."""

    def __init__(self, graph, request):
        resolved = resolve(request)
        self.game, self.bodies = resolved.game, watchdog_settings(resolved, request)
        self.grid = GridFrame(resolved.scenario.room, rehearsal=True)
        self.points, self.judged = {}, set()
        self.least_gap_m, self.worst_miss_m, self.wrong_cells = math.inf, 0.0, 0
        for robot, name in enumerate(resolved.names):
            subscribe = graph.node.create_subscription
            on_truth, on_told = partial(self.on_truth, robot), partial(self.on_told, robot)
            subscribe(Odometry, f"/sim/{name}/mock/truth", on_truth, motion.RECENT)
            subscribe(Float64MultiArray, f"/sim/{name}/observation", on_told, messages.STREAM)

    def on_truth(self, robot, message):
        start = self.grid.pose(self.bodies[robot].start)
        self.points[robot] = start.then(motion.to_reading(message).pose).point
        if len(self.points) == 2:
            radii_m = sum(body.base.radius_m for body in self.bodies)
            self.least_gap_m = min(self.least_gap_m, abs(self.points[0] - self.points[1]) - radii_m)

    def on_told(self, robot, message):
        told = Observation.unpack(*messages.contents(message))
        if not told.step or (move := (robot, told.episode, told.step)) in self.judged:
            return
        self.judged.add(move)
        cell = divmod(int(told.values[self.game.roles[robot].index("cell")]), self.game.columns)
        point, radius_m = self.points[robot], self.bodies[robot].base.radius_m
        self.wrong_cells += self.grid.under(point, radius_m).cells() != {cell}
        self.worst_miss_m = max(self.worst_miss_m, abs(point - self.grid.centre(cell)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", default="coin_rehearsal")
    parser.add_argument("--episodes", type=int, default=10)
    parser.add_argument("--fast", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    with Graph() as graph:
        referee = Referee(graph, LaunchRequest(scenario=options.scenario, fast=options.fast))
        words = [options.scenario, "--episodes", options.episodes, "--domain", graph.domain]
        started_s = time.monotonic()
        run = graph.command("sim", *words, "--json", *["--fast"] * options.fast)
        status = graph.exit_status(run, patience_s=120 * (options.episodes + 1))
        print(run.err(), file=sys.stderr)
        if status:
            sys.exit(status)
        summary = json.loads(run.out())
    figures = {name: summary[name] for name in ("episodes", "cut_short", "mean_reward")} | {
        "moves": len(referee.judged),
        "moves_ended_in_another_cell": referee.wrong_cells,
        "farthest_from_centre_m": round(referee.worst_miss_m, 3),
        "least_gap_between_footprints_m": round(referee.least_gap_m, 3),
        "seconds": round(time.monotonic() - started_s),
    }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
