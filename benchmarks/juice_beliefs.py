"""What a robot believes and does with each partner, at three speeds, without ROS.

python benchmarks/juice_beliefs.py juice_memory_human juice_memory_robot
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from belief_probe import watch

from icl_robot.evaluation.play import Conditions, PolicyPlayer
from icl_robot.games.juiced.people import PEOPLE
from icl_robot.policy.file import Policy


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("human", nargs="?", default="juice_human")
    parser.add_argument("robot", nargs="?", default="juice_robot")
    parser.add_argument("--episodes", type=int, default=500)
    options = parser.parse_args()
    robot, humans = Policy.load(options.robot), {name: make() for name, make in PEOPLE.items()}
    print("human              speed  robot served  early  belief: first  before     after")
    for name, human in {"surrogate": PolicyPlayer(Policy.load(options.human)), **humans}.items():
        for ratio in (0.1, 1, 10):
            seen = watch(human, robot, options.episodes, Conditions(speed_ratio=ratio))
            low, high = seen.belief_before
            print(
                f"{name:18} {ratio:5g} {seen.robot_served:13.1%} {seen.took_fruit_early:6.1%} "
                f"{seen.belief_at_first:14.2f}  {low:.2f}-{high:.2f}  {seen.belief_after:.3f}"
            )


if __name__ == "__main__":
    main()
