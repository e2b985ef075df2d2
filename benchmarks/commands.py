"""Each way in, on usual inputs and on larger ones: commands, the Python API and a simulation."""

import json
import subprocess
import tempfile
import time
import timeit
from pathlib import Path

from timing import COMMAND, timed

import icl_robot
from icl_robot.games.catalogue import make_game

LARGE = {
    "coin 25x25": {"name": "coin", "rows": 25, "columns": 25, "coins_per_colour": 12, "moves": 30},
    "coin 64x64": {"name": "coin", "rows": 64, "columns": 64, "coins_per_colour": 20, "moves": 100},
    "16 robots": {"name": "warehouse", "robots": 16},
}


def show(*words):
    run = timed(*words)
    title, result = " ".join(map(str, words)), run.output.strip() * (words[0] == "evaluate")
    print(f"{title:40}{run.seconds:6.2f} s {run.megabytes:4.0f} MB  {result}")


def decisions():
    for name in ("coin_icl", "coin_best", "juice_robot", "warehouse"):
        controller = icl_robot.Controller(name)
        game = make_game(controller.policy.metadata.game)
        game.seeded_reset(0, 0)
        seen = game.observe(game.roles.index(controller.policy.role))[0]
        seconds = (
            min(timeit.repeat(lambda c=controller, s=seen: c.act(s), number=500, repeat=5)) / 500
        )
        print(f"Controller.act, {name:12}{1e3 * seconds:.3f} ms")


def environment_step_us(name, **options):
    world, steps = icl_robot.parallel_env(name, **options), 0
    started = time.perf_counter()
    while time.perf_counter() < started + 1:
        world.reset(seed=steps)
        while world.agents:
            world.step(dict.fromkeys(world.agents, steps % 5))
            steps += 1
    return 1e6 * (time.perf_counter() - started) / steps


def simulations():
    started = time.perf_counter()
    words = [COMMAND, "sim", "--episodes", "1", "--fast"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as sim:
        sim.stdout.readline()
        print(f"sim: the first episode is over after {time.perf_counter() - started:.2f} s")
    for words in (
        ["coin_sim", "--episodes", 1000],
        ["juice_sim", "--episodes", 300],
        ["warehouse_sim", "--episodes", 300],
    ):
        print("sim --fast", *words, timed("sim", *words, "--fast", "--json").output.strip())


def training(folder):
    run = timed("train", "coin_quick", "--out", folder / "quick", "--json")
    rows = list(map(json.loads, (folder / "quick/metrics.jsonl").read_text().splitlines()))
    for goal in (13, 18):
        # Five batches in a row, so that no lucky one counts.
        first = next(
            i for i in range(5, len(rows)) if min(r["reward"] for r in rows[i - 5 : i]) > goal
        )
        print(f"coin_quick passes {goal} after {rows[first - 1]['seconds']:.1f} s of training")
    print(f"With start-up and export {run.seconds:.0f} s: {run.output.strip()}")


def large_game(title, game, folder):
    """From a config to ROS nodes, with a briefly trained policy."""
    config, run = folder / f"{title}.yaml", folder / title
    network = "offsets" if game["name"] == "coin" else "aisles"
    settings = {"game": game, "network": network, "workers": 2, "score_episodes": 100}
    config.write_text(json.dumps(settings | {"steps": 300_000}))
    trained, policy = timed("train", config, "--out", run, "--json"), run / "policy.onnx"
    scored = timed("evaluate", policy, "--episodes", 1000)
    config.write_text(json.dumps({"game": game, "robots": [{"policy": str(policy)}]}))
    played = timed("sim", config, "--fast", "--episodes", 30, "--json").json
    print(
        f"{title}: trains {trained.json['steps_per_second']:,.0f} steps a second in "
        f"{trained.megabytes:.0f} MB; evaluates 1,000 episodes in {scored.seconds:.1f} s and "
        f"{scored.megabytes:.0f} MB; sim plays {played['episodes_per_second']:.1f} a second, "
        f"{played['cut_short']} cut short; a parallel_env step {environment_step_us(**game):.0f} us"
    )


if __name__ == "__main__":
    show("--help")
    show("inspect", "coin_icl")
    for episodes in (20_000, 200_000):
        show("evaluate", "coin_icl", "--episodes", episodes)
    show("evaluate", "coin_best", "--episodes", 2000)
    show("evaluate", "warehouse", "--episodes", 2000)
    show("evaluate", "pausing_person", "juice_robot", "--episodes", 2000)
    decisions()
    for name in ("coin", "juiced", "warehouse"):
        print(f"A parallel_env step, {name:10}{environment_step_us(name):.0f} us")
    simulations()
    with tempfile.TemporaryDirectory() as scratch:
        training(Path(scratch))
        for title, game in LARGE.items():
            large_game(title, game, Path(scratch))
