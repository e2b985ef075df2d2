import math

import numpy as np
import pytest

from icl_robot import GoalChooser, UserError


def trips(choosers, pay, count, unit=1.0):
    """(count, robots): the goals chosen. Of the robots at one goal, one at random is paid."""
    rng, chosen = np.random.default_rng(0), []
    for _ in range(count):
        chosen.append(goals := [chooser.choose() for chooser in choosers])
        served = {goals[robot]: robot for robot in rng.permutation(len(goals))}
        for robot, goal in enumerate(goals):
            noisy = pay[goal] + rng.normal(0, 0.05)
            choosers[robot].update(goal, unit * noisy * (served[goal] == robot))
    return np.array(chosen)


@pytest.mark.parametrize("seeds", [(0, 1, 2), (0, 0, 0)])
def test_robots_share_out_the_best_goals_with_no_message(seeds):
    chosen = trips([GoalChooser(6, seed) for seed in seeds], [0.2, 1, 0.1, 0.8, 0.3, 0.7], 200)
    assert (np.sort(chosen[100:]) == [1, 3, 5]).all(axis=1).mean() > 0.85


def test_it_finds_a_goal_that_has_become_better_though_its_own_pays_as_ever():
    chooser = GoalChooser(["dock", "lift", "gate"])
    assert (trips([chooser], [0.5, 0.2, 0.1], 100) == 0).mean() > 0.95
    assert (trips([chooser], [0.5, 0.2, 1], 300)[-100:] == 2).mean() > 0.95


@pytest.mark.parametrize("unit", [2.0**-30, 2.0**40])
def test_the_unit_of_pay_changes_no_choice(unit):
    def chosen(unit):
        return trips([GoalChooser(4, seed) for seed in (0, 1)], [0.4, 0.5, 0.6, 0.7], 80, unit)

    assert (chosen(unit) == chosen(1)).all()


def test_among_costs_it_picks_the_smallest():
    assert (trips([GoalChooser(3)], [-5, -2, -9], 50)[3:] == 1).all()


@pytest.mark.parametrize("goals", [0, [], 2.5, "dock", None, 10**9])
def test_bad_goals_are_refused(goals):
    with pytest.raises(UserError, match="Give a count"):
        GoalChooser(goals)


@pytest.mark.parametrize(("goal", "reward"), [(3, 1), (-1, 1), (0.5, 1), (0, math.nan), (0, "1")])
def test_a_bad_trip_is_refused_and_teaches_nothing(goal, reward):
    chooser = GoalChooser(3)
    with pytest.raises(UserError):
        chooser.update(goal, reward)
    assert not chooser.estimator.table().keys
