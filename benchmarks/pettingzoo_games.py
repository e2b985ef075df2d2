"""The mpe2 examples on default settings, from a config to ROS nodes: speed and reward.

Runs are kept in the folder given, so that they need not be trained again.
"""

import argparse
import json
from pathlib import Path

from timing import timed

from icl_robot.settings.yaml_file import read_yaml

EXAMPLES = Path(__file__).parents[1] / "examples"
CONTINUOUS = {"name": "mpe2.simple_spread_v4", "args": {"continuous_actions": True}}
TASKS = {
    "spread": ("spread", {}),
    "spread_icl": ("spread", {"reward": "icl"}),
    "spread_continuous": ("spread", {"game": CONTINUOUS}),
    "speaker_listener": ("speaker_listener", {}),
}
"""An example, and what is changed in it."""


def run(name, out, episodes):
    def show(title, *words):
        result = timed(*words, "--episodes", episodes, "--json").json
        print(f"{name}, {title}: {result['mean_reward']:.2f} ± {result['ci95']:.2f}", flush=True)

    example, changes = TASKS[name]
    settings = read_yaml(EXAMPLES / f"{example}.yaml") | changes
    config, scenario = out / f"{name}.yaml", out / f"{name}_sim.yaml"
    config.write_text(json.dumps(settings))
    trained = timed("train", config, "--out", out / name, "--json").json
    print(f"{name}: {trained['steps']:,} steps, {trained['steps_per_second']:,.0f} a second")
    show("random", "evaluate", "random", "--config", config)
    show("trained", "evaluate", *trained["policies"], "--config", config)
    robots = [{"policy": each} for each in trained["policies"]]
    scenario.write_text(json.dumps({"game": settings["game"], "robots": robots}))
    show("over ROS", "sim", scenario, "--fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--episodes", type=int, default=300)
    parser.add_argument("--out", type=Path, default="runs/benchmarks", metavar="DIR")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    for task in given.tasks:
        run(task, given.out.absolute(), given.episodes)
