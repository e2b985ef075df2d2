"""What `--record` costs a simulation, and whether the bag is whole.

Runs with and without the recorder take turns, so that a change in the machine's load falls on both.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path


def run(*words):
    """The command's JSON, and the CPU seconds of all its processes."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "icl_robot", *map(str, words), "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", default="coin_sim")
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--pairs", type=int, default=3)
    given = parser.parse_args()
    sim, costs = ("sim", given.scenario, "--fast", "--episodes", given.episodes), []
    for _ in range(given.pairs):
        with tempfile.TemporaryDirectory() as folder:
            bag = Path(folder, "bag")
            (plain, plain_cpu_s), (recorded, cpu_s) = run(*sim), run(*sim, "--record", bag)
            replay, _ = run("replay", bag)
            size = sum(file.stat().st_size for file in bag.iterdir())
        speeds = plain["episodes_per_second"], recorded["episodes_per_second"]
        costs.append(1 - speeds[1] / speeds[0])
        confirmed = {subject: counts["confirmed"] for subject, counts in replay["checked"].items()}
        print(
            f"{speeds[0]:.1f} episodes a second ({plain_cpu_s:.1f} CPU s), "
            f"{speeds[1]:.1f} recorded ({cpu_s:.1f} CPU s); {size / 1e6:.1f} MB, "
            f"{replay['episodes']} episodes, {replay['verdict']}: {confirmed}",
            flush=True,
        )
    print(f"Recording costs {statistics.median(costs):.1%} of the episodes a second (median).")


if __name__ == "__main__":
    main()
