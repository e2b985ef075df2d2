"""The warehouse: how soon fleets sort themselves out, and how soon drift is found. No timings."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

import numpy as np
from warehouse_fleet import paid_shares

from icl_robot.evaluation.lineup import Lineup
from icl_robot.evaluation.play import batches, play
from icl_robot.policy.file import Policy
from icl_robot.runtime.drift import Drift

SEEDS = range(20)


def stay_if_paid(game, robot, rng, last):
    """Or else move, half of the time."""
    docks = len(game.docks)
    if last is None:
        return int(rng.integers(docks))
    dock, pay = last
    return dock if pay > 0 or rng.random() < 0.5 else int(dock + rng.integers(1, docks)) % docks


LEARN = ("own estimator", "stay if paid")
CHOICES = {
    "own estimator": None,
    "stay if paid": stay_if_paid,
    "random": lambda game, robot, rng, _: int(rng.integers(len(game.docks))),
    "nearest": lambda game, robot, *_: int(game.distances[:, game.positions[0, robot]].argmin()),
}


def docks():
    policy = Policy.load("warehouse")
    print("Share of trips paid (worst seed), in the ten episodes up to:")
    for name, choose in CHOICES.items():
        four = np.array([paid_shares(policy, 4, 80, seed, 40, choose) for seed in SEEDS])
        # For a rule that learns nothing, any ten episodes will do.
        episodes = 100 if name in LEARN else 10
        eight = np.array([paid_shares(policy, 8, episodes, seed, None, choose) for seed in SEEDS])
        parts = {
            "4 robots, 40": four[:, 30:40],
            "40 after a closure": four[:, 70:],
            "8 robots, 100": eight[:, -10:],
        }
        figures = (
            f"{title}: {part.mean():.1%} ({part.mean(1).min():.0%})"
            for title, part in parts.items()
        )
        print(f"  {name:14}", " | ".join(figures), flush=True)


def rewards(players, episodes):
    lineup = Lineup(players)
    for game, first in batches(lineup.game, episodes):
        game.seeded_reset(0, first)
        play(game, lineup.players(), 0, first)
        yield from game.rewards()[:, 0].tolist()


def drift():
    metadata = Policy.load("coin_icl").metadata
    normal, strange = rewards(["coin_icl"], 20_000), rewards(["coin_icl", "random"], 5000)
    alarms, delays = 0, []
    for _ in SEEDS:
        detector = Drift(metadata.table, metadata.estimator.sigma_floor)
        for _ in range(1000):
            before = detector.warning
            detector.add(next(normal))
            alarms += bool(detector.warning and not before)
        delays.append(0)
        while not detector.warning:
            detector.add(next(strange))
            delays[-1] += 1
    print(
        f"Drift: {alarms} false alarms in 20,000 normal episodes; a random partner is found after"
    )
    print(f"{np.median(delays):.0f} episodes in the median, and {max(delays)} at most.")


if __name__ == "__main__":
    drift()
    docks()
