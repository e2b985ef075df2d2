"""Trains juice_standin from several seeds, one after another on one core, and scores each.

    python benchmarks/juice_seeds.py [--out DIR]

A seed takes a minute or two. Runs that DIR already holds are reported, not trained again.
"""

import argparse
import time
from pathlib import Path

from icl_robot.training.papers.figure3 import Run

TARGET = 1.95


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", nargs="?", default="juice_standin")
    parser.add_argument("--out", type=Path, default="runs/benchmarks", metavar="DIR")
    parser.add_argument("--seeds", type=int, default=5)
    options, reached = parser.parse_args(), 0
    for seed in range(options.seeds):
        run, started_s = Run.plan(options.config, seed, options.out), time.process_time()
        row = run.finish()
        processor_s, reward = time.process_time() - started_s, run.reward()
        reached += reward >= TARGET
        print(
            f"seed {seed}: reward {reward:.3f} after {row['seconds']:.0f} s of training "
            f"({processor_s:.0f} s of processor time now, with the export)",
            flush=True,
        )
    print(f"{reached} of {options.seeds} seeds reach {TARGET}.")


if __name__ == "__main__":
    main()
