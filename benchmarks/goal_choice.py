"""Six robots choose among twelve stations for 400 trips, with no messages. No timings.

    python benchmarks/goal_choice.py [--runs N] [--noise SD]

A station's mean pay is drawn evenly from 0.1 to 1. Of the robots that choose it, one at random is
paid. Each figure is the share of what the best assignment earns, learning included.
"""

import argparse
from itertools import product

import numpy as np

from icl_robot import EstimatorSettings, GoalChooser

ROBOTS, STATIONS, TRIPS = 6, 12, 400


class Ours:
    """Like each rule here, it plays for a flat array of robots."""

    def __init__(self, robots, rng):
        self.choosers = [GoalChooser(STATIONS, int(rng.integers(2**32))) for _ in range(robots)]

    def choose(self):
        return np.array([chooser.choose() for chooser in self.choosers])

    def update(self, goals, pay):
        for chooser, goal, reward in zip(self.choosers, goals.tolist(), pay.tolist(), strict=True):
            chooser.update(goal, reward)


class WithoutSigma(Ours):
    def __init__(self, robots, rng):
        super().__init__(robots, rng)
        for chooser in self.choosers:
            chooser.estimator.settings = EstimatorSettings(sigma_floor=1e6)


class StayIfPaid:
    """Or else move, half of the time."""

    def __init__(self, robots, rng, stations=STATIONS):
        self.rng, self.stations, self.goals = rng, stations, rng.integers(stations, size=robots)

    def choose(self):
        return self.goals

    def update(self, goals, pay):
        moves = (pay <= 0) & (self.rng.random(len(pay)) < 0.5)
        steps = self.rng.integers(1, self.stations, len(pay))
        self.goals = (goals + moves * steps) % self.stations


class SelfishKlUcb:
    """Randomized Selfish kl-UCB (Trinh and Combes 2021): kl-UCB plus a shrinking draw."""

    def __init__(self, robots, rng, stations=STATIONS):
        self.rng, self.trip = rng, 0
        self.visits, self.earned = np.zeros((2, robots, stations))

    def choose(self):
        self.trip += 1
        mu = np.clip(self.earned / np.maximum(self.visits, 1), 1e-6, 1 - 1e-6)
        low, high = mu, np.ones_like(mu)
        for _ in range(14):
            middle = (low + high) / 2
            divergence = mu * np.log(mu / middle) + (1 - mu) * np.log((1 - mu) / (1 - middle))
            within = self.visits * divergence <= np.log(self.trip)
            low, high = np.where(within, middle, low), np.where(within, high, middle)
        return (low + self.rng.standard_normal(mu.shape) / self.trip).argmax(axis=1)

    def update(self, goals, pay):
        self.visits[np.arange(len(goals)), goals] += 1
        self.earned[np.arange(len(goals)), goals] += pay


def best_pay(means):
    """(runs,) from (runs, robots, stations): the best assignment, by subsets of the robots."""
    best = np.full((2**ROBOTS, len(means)), -np.inf)
    best[0] = 0
    for station in range(STATIONS):
        before = best.copy()
        for served, robot in product(range(2**ROBOTS), range(ROBOTS)):
            if served >> robot & 1:
                added = before[served ^ 1 << robot] + means[:, robot, station]
                best[served] = np.maximum(best[served], added)
    return best[-1]


def shares(rule, halves, noise):
    """(runs,). `halves` has the mean pay before and after half-way."""
    rng, runs = np.random.default_rng(1), len(halves[0])
    robots, total = rule(runs * ROBOTS, rng), np.zeros(runs)
    for trip in range(TRIPS):
        goals, order = robots.choose().reshape(runs, ROBOTS), rng.random((runs, ROBOTS))
        beaten = (goals[:, :, None] == goals[:, None]) & (order[:, :, None] > order[:, None])
        means = np.take_along_axis(halves[2 * trip // TRIPS], goals[..., None], 2)[..., 0]
        served = ~beaten.any(axis=2)
        robots.update(goals.ravel(), (served * np.maximum(rng.normal(means, noise), 0)).ravel())
        total += (served * means).sum(axis=1)
    return total / TRIPS / np.mean([best_pay(means) for means in halves], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--noise", type=float, default=0.1)
    options = parser.parse_args()
    first, second = np.random.default_rng(0).uniform(0.1, 1, (2, options.runs, ROBOTS, STATIONS))
    alike = np.repeat(first[:, :1], ROBOTS, axis=1)
    cases = {"alike": (alike, alike), "by robot": (first, first), "redrawn": (first, second)}
    for rule in (Ours, WithoutSigma, StayIfPaid, SelfishKlUcb):
        found = {name: shares(rule, halves, options.noise) for name, halves in cases.items()}
        figures = (
            f"{name} {each.mean():.1%} ± {1.96 * each.std() / len(each) ** 0.5:.1%}"
            for name, each in found.items()
        )
        print(f"{rule.__name__:14}", " | ".join(figures), flush=True)


if __name__ == "__main__":
    main()
