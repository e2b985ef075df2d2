"""The two mpe2 examples from config to ROS nodes, with ICL and with the team reward.

Runs are kept in the folder given, so the rewards need not be trained for again to time it.
"""

import argparse
import json
import pkgutil
import tempfile
import time
from pathlib import Path

from timing import timed

from icl_robot.settings.yaml_file import read_yaml

EXAMPLES = Path(__file__).parents[1] / "examples"


def bare_steps_a_second(game):
    world = pkgutil.resolve_name(game["name"]).parallel_env(**game.get("args", {}))
    steps, started = 0, time.perf_counter()
    while time.perf_counter() - started < 3:
        world.reset()
        while world.agents:
            world.step({agent: steps % world.action_space(agent).n for agent in world.agents})
            steps += 1
    return steps / (time.perf_counter() - started)


def speeds(example, game):
    print(f"{example.stem}: bare, {bare_steps_a_second(game):,.0f} steps a second")
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as scratch:
            config = read_yaml(example) | {"workers": workers, "steps": 30_000, "score_episodes": 1}
            (path := Path(scratch, "config.yaml")).write_text(json.dumps(config))
            speed = timed("train", path, "--out", Path(scratch, "run"), "--json").json
            print(f"  training with {workers} workers: {speed['steps_per_second']:,.0f}")


def rewards(example, game, out):
    def show(title, *words):
        result = timed(*words, "--episodes", 300, "--json").json
        print(
            f"{example.stem}, {title}: {result['mean_reward']:.2f} ± {result['ci95']:.2f}",
            flush=True,
        )

    show("random", "evaluate", "random", "--config", example)
    for reward in ("icl", "team"):
        config = out / f"{example.stem}-{reward}.yaml"
        config.write_text(json.dumps(read_yaml(example) | {"reward": reward}))
        policies = timed("train", config, "--out", config.with_suffix(""), "--json").json[
            "policies"
        ]
        show(reward, "evaluate", *policies, "--config", config)
    config.write_text(json.dumps({"game": game, "robots": [{"policy": each} for each in policies]}))
    show(f"{reward} over ROS", "sim", config, "--fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="runs/benchmarks", metavar="DIR")
    out = parser.parse_args().out
    for name in ("spread", "speaker_listener"):
        example = EXAMPLES / f"{name}.yaml"
        game = read_yaml(example)["game"]
        speeds(example, game)
        out.mkdir(parents=True, exist_ok=True)
        rewards(example, game, out.absolute())
