"""Kills one robot of four, and then the order system, while the fleet works in MuJoCo.

    python benchmarks/fleet_kills.py [--phase-s S]

It runs the commands of a real site: `robot` for each, `floor` and `arm`, with MuJoCo in place of
the drivers. It takes four phases of 90 s.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from geometry_msgs.msg import TwistStamped
from ros_graph import Graph
from std_msgs.msg import String

from icl_robot.ros.messages import NEWEST
from icl_robot.runtime.sensor.protocol import GoalResult, WorkState
from icl_robot.runtime.sensor.work import WorkTally

ROBOTS = [f"tb3_{index}" for index in range(4)]


class Watch:
    """What each robot says of its goals and its work."""

    def __init__(self, graph, namespace=""):
        self.tallies = {name: WorkTally() for name in ROBOTS}
        self.goals = {name: Counter() for name in ROBOTS}
        self.job_ends_s = {name: [] for name in ROBOTS}
        self.contacts = graph.listen(String, f"{namespace}/physics/contacts", lambda x: x.data)
        for name in ROBOTS:

            def on_work(message, name=name):
                if self.tallies[name].add(WorkState.model_validate_json(message.data)):
                    self.job_ends_s[name].append(time.monotonic())

            def on_result(message, name=name):
                self.goals[name][GoalResult.model_validate_json(message.data).outcome] += 1

            graph.node.create_subscription(String, f"{namespace}/{name}/work", on_work, NEWEST)
            graph.node.create_subscription(String, f"{namespace}/{name}/goal_result", on_result, 10)

    def totals(self):
        return {
            name: Counter(delivered=tally.outcomes["delivered"], pay=tally.pay) + self.goals[name]
            for name, tally in self.tallies.items()
        }


def spin(graph, seconds):
    until_s = time.monotonic() + seconds
    graph.wait(lambda: time.monotonic() > until_s, seconds + 60)


def kill(launcher):
    for process in [*launcher.children(), launcher]:
        process.kill()


def main(graph, phase_s):
    def phase(title):
        before = watch.totals()
        spin(graph, phase_s)
        print(title)
        for name, after in watch.totals().items():
            print(f"  {name}: {dict(after - before[name])}", flush=True)

    def arm(*names):
        for _ in range(10):
            if not graph.exit_status(arming := graph.command("arm", *names)):
                return
        sys.exit(arming.out() + arming.err())

    graph.command("sim", "fleet_sim", "--drivers-only", "--domain", graph.domain)
    robots = [graph.command("robot", "fleet_sim", name) for name in ROBOTS]
    floor, watch = graph.command("floor", "fleet_sim"), Watch(graph)
    graph.wait(lambda: all(tally.state for tally in watch.tallies.values()))
    arm(*ROBOTS)
    phase("All at work")

    wheels = graph.node.create_publisher(TwistStamped, f"/{ROBOTS[0]}/cmd_vel", 1)
    graph.wait(lambda: wheels.get_subscription_count() and watch.tallies[ROBOTS[0]].state.loaded)
    spin(graph, 3)
    kill(robots[0])
    spin(graph, 0.25)
    wheels.publish(TwistStamped())  # as a base's firmware does when its computer dies
    spin(graph, 0.5)
    graph.node.destroy_publisher(wheels)
    learned = watch.tallies[ROBOTS[0]].state.table
    phase(f"{ROBOTS[0]} was killed on its way, with a load")

    kill(floor)
    phase("The order system was killed too")

    graph.command("floor", "fleet_sim")
    dead = watch.tallies[ROBOTS[0]].state
    graph.command("robot", "fleet_sim", ROBOTS[0])
    graph.wait(lambda: watch.tallies[ROBOTS[0]].state.run != dead.run)
    remembered = watch.tallies[ROBOTS[0]].state.table == learned
    arm(ROBOTS[0])
    phase(f"Both were started again. The robot has its {len(learned.keys)} estimates: {remembered}")
    print(f"Contacts: {watch.contacts}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--phase-s", type=float, default=90)
    with tempfile.TemporaryDirectory() as home, Graph() as graph:
        graph.environment["HOME"] = home
        main(graph, parser.parse_args().phase_s)
