"""Q-PICo against its ablation on the memory level, both with the same scripted people.

    python benchmarks/juice_memory.py [--out DIR]

Each of the ten runs takes a minute or two. Those that DIR already holds are not trained again.
"""

import argparse
from pathlib import Path
from statistics import fmean, stdev

from icl_robot.games.juiced.people import PEOPLE
from icl_robot.training.papers.figure3 import METHODS, Run

SEEDS = 5
T_95 = 2.776
"""Student's t for five seeds."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="runs/benchmarks", metavar="DIR")
    out = parser.parse_args().out
    for method, end in METHODS.items():
        runs = [Run.plan(f"juice_memory{end}", seed, out) for seed in range(SEEDS)]
        for run in runs:
            run.finish()
        rewards = {person: [run.reward(person) for run in runs] for person in PEOPLE}
        rewards["all of them"] = [fmean(each) for each in zip(*rewards.values(), strict=True)]
        rewards["its own surrogate"] = [run.reward() for run in runs]
        print(f"{method}: mean reward with the 95% interval over seeds, and each seed's")
        for person, values in rewards.items():
            half, each = T_95 * stdev(values) / SEEDS**0.5, " ".join(f"{v:.2f}" for v in values)
            print(f"  {person:18} {fmean(values):.3f} ± {half:.3f}   {each}", flush=True)


if __name__ == "__main__":
    main()
