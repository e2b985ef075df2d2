"""Kills recorders at random moments of one run, and measures what their bags lost.

A listener notes when each result is published. The loss is the time from the first result that a
bag lacks to the kill. Four recorders run at a time.
"""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "test"))

from ros_graph import Graph
from std_msgs.msg import String

from icl_robot.recording.grid.bag import Bag
from icl_robot.recording.grid.replay import Replay
from icl_robot.ros import messages
from icl_robot.ros.launching import plan
from icl_robot.ros.launching.nodes import recorder_node
from icl_robot.runtime.protocol import Result
from icl_robot.settings.scenario import LaunchRequest

AT_ONCE = 4


def kill_some(graph, bags, rng):
    """The time at which each bag's recorder was killed."""
    recorders = {}
    for bag in bags:
        node = recorder_node(bag, "/sim", ["robot_0", "robot_1"], {}, "", follow=False)
        node.name = bag.name
        recorders[bag] = graph.start(node)
    graph.wait(lambda: all(sum(f.stat().st_size for f in b.glob("*")) > 20_000 for b in bags))
    killed_s = {}
    for bag, recorder in recorders.items():
        moment_s = time.monotonic() + rng.uniform(0, 1.5)
        graph.wait(lambda moment_s=moment_s: time.monotonic() > moment_s)
        recorder.kill()
        killed_s[bag] = time.monotonic()
    return killed_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    kills, rng, killed_s = parser.parse_args().kills, random.Random(0), {}
    with tempfile.TemporaryDirectory() as folder, Graph() as graph:
        heard = graph.listen(
            String,
            "/sim/floor/results",
            lambda text: (messages.from_text(Result, text).episode, time.monotonic()),
        )
        floor, *others = plan.simulation(
            LaunchRequest(scenario="coin_sim", episodes=0, rates=(200,))
        )
        floor.parameters |= {"followers": "[]", "pause_s": 0.0}
        for node in (floor, *(node for node in others if node.name == "agent")):
            graph.start(node)
        bags = [Path(folder, f"bag{number}") for number in range(kills)]
        for first in range(0, kills, AT_ONCE):
            killed_s |= kill_some(graph, bags[first : first + AT_ONCE], rng)
        played = len(heard)
        graph.wait(lambda: len(heard) > played)

        losses_s, holes, differences = [], 0, 0
        for bag in bags:
            whole = [each.number for each in Bag(bag).episodes() if each.result]
            holes += whole[-1] - whole[0] + 1 - len(whole)
            differences += Replay(Bag(bag)).findings.total("different")
            losses_s.append(max(killed_s[bag] - dict(heard)[whole[-1] + 1], 0))
    print(
        f"{kills} kills: every bag opens, with {holes} episodes missing before its last and "
        f"{differences} differences in replay. Lost at the end: "
        f"{sum(losses_s) / kills:.2f} s on average, {max(losses_s):.2f} s at most."
    )


if __name__ == "__main__":
    main()
