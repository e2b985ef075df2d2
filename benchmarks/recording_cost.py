"""What `--record` costs a simulation, and whether the bag is whole.

Runs with and without the recorder take turns, so that a change in the machine's load falls on both.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from timing import timed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", default="coin_sim")
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--pairs", type=int, default=5)
    given = parser.parse_args()
    sim, costs = ("sim", given.scenario, "--fast", "--episodes", given.episodes, "--json"), []
    for _ in range(given.pairs):
        with tempfile.TemporaryDirectory() as folder:
            bag = Path(folder, "bag")
            plain, recorded = timed(*sim), timed(*sim, "--record", bag)
            replay = timed("replay", bag, "--json").json
            size = sum(file.stat().st_size for file in bag.iterdir())
        speeds = plain.json["episodes_per_second"], recorded.json["episodes_per_second"]
        costs.append(1 - speeds[1] / speeds[0])
        confirmed = {subject: counts["confirmed"] for subject, counts in replay["checked"].items()}
        print(
            f"{speeds[0]:.1f} episodes a second ({plain.cpu_seconds:.1f} CPU s), "
            f"{speeds[1]:.1f} recorded ({recorded.cpu_seconds:.1f} CPU s); {size / 1e6:.1f} MB, "
            f"{replay['episodes']} episodes, {replay['verdict']}: {confirmed}",
            flush=True,
        )
    print(f"Recording costs {statistics.median(costs):.1%} of the episodes a second (median).")


if __name__ == "__main__":
    main()
