"""Loads an hour in `fleet_sim` under each rule for choosing stations. No timings.

    python benchmarks/fleet_choice.py [--runs N] [--hours H] [--physics]

The robots' own work loops and the order system run as they are, with each rule in the chooser's
place. A drive takes as long as its route at the fleet's mean speed, give or take a fifth, and
robots are not in each other's way. With `--physics` they drive in MuJoCo, at 2 minutes an hour.
"""

import argparse
import heapq
import sys
from pathlib import Path

import goal_choice
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from fleet_world import Fleet

from icl_robot import EstimatorSettings, GoalChooser

SPEED_M_S = 0.17
"""Along the route, turns and encounters included, as `fleet_delivery.py` finds it."""
MOST_PAY = 60
"""A minute. kl-UCB is told this, since it needs rewards between 0 and 1."""


class WithoutSigma(GoalChooser):
    def __init__(self, goals, seed):
        super().__init__(goals, seed)
        self.estimator.settings = EstimatorSettings(sigma_floor=1e6)


class Random(GoalChooser):
    def choose(self):
        return int(self._rng.integers(self.goals))


def alone(rule):
    """One of `goal_choice.py`, for a single robot."""

    class Chooser(GoalChooser):
        def __init__(self, goals, seed):
            super().__init__(goals, seed)
            self.rule = rule(1, self._rng, self.goals)

        def choose(self):
            return int(self.rule.choose()[0])

        def update(self, goal, reward):
            self.rule.update(np.array([goal]), np.array([min(reward / MOST_PAY, 1)]))

    return Chooser


def told(fleet, robot):
    """It knows the true rates, and robot n takes the nth best station."""

    class Chooser(GoalChooser):
        def choose(self):
            rates = [x.loads_per_min(fleet.physics.now) for x in fleet.orders.stations.values()]
            return int(np.argsort(rates)[-1 - robot])

    return Chooser


RULES = {
    "GoalChooser": lambda *_: GoalChooser,
    "without sigma": lambda *_: WithoutSigma,
    "stay if paid": lambda *_: alone(goal_choice.StayIfPaid),
    "selfish kl-UCB": lambda *_: alone(goal_choice.SelfishKlUcb),
    "random": lambda *_: Random,
    "told the rates": told,
}


def without_physics(fleet, seconds, rng):
    work, planner = fleet.agents[0].work.settings, fleet.agents[0].navigator.planner
    routes = {point: planner.route(point) for point in work.places.values()}
    # When each robot next arrives, or sets off, and where.
    events = [(0.0, robot, False, pose.point) for robot, pose in enumerate(fleet.physics.poses)]
    while events[0][0] < seconds:
        now, robot, arrives, here = heapq.heappop(events)
        fleet.physics.now, own = now, fleet.agents[robot].work
        if arrives:
            own.on_result("reached", now)
            if (pay := fleet.orders.on_work(robot, own.state(0), now)) is not None:
                own.on_reward(pay)
            heapq.heappush(events, (now + work.handling_s + 1e-6, robot, False, here))
        else:
            goal = own.next_goal(here, now)
            way_m = max(routes[goal].waypoint(here).remaining_m - 2 * work.within_m, 0)
            drive_s = way_m / SPEED_M_S * rng.lognormal(0, 0.2)
            heapq.heappush(events, (now + drive_s, robot, True, goal))


def loads_an_hour(rule, seed, hours, physics):
    fleet = Fleet("fleet_sim", seed=seed)
    for robot, agent in enumerate(fleet.agents):
        agent.work.chooser = rule(fleet, robot)(agent.work.chooser.goals, 100 * seed + robot)
    if physics:
        fleet.until(lambda: fleet.physics.now > 3600 * hours, np.inf)
    else:
        without_physics(fleet, 3600 * hours, np.random.default_rng(seed))
    return fleet.orders.delivered / hours


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--hours", type=float, default=3, help="About 400 jobs a robot.")
    parser.add_argument("--physics", action="store_true")
    given, first = parser.parse_args(), None
    for name, rule in RULES.items():
        seeds = range(given.runs)
        found = np.array([loads_an_hour(rule, seed, given.hours, given.physics) for seed in seeds])
        first = found if first is None else first
        # All rules meet the same rates, so it is the difference that has a narrow interval.
        ahead, error = (found - first).mean(), 1.96 * (found - first).std() / given.runs**0.5
        print(f"{name:15} {found.mean():6.0f}, or {ahead:+.0f} ± {error:.0f}", flush=True)


if __name__ == "__main__":
    main()
