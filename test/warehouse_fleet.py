"""Plays a warehouse fleet through consecutive episodes, each robot with its own controller."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from icl_robot.games.schedule import Schedule, random_speeds
from icl_robot.games.warehouse.game import WarehouseGame, WarehouseOptions
from icl_robot.policy.file import Policy
from icl_robot.runtime.controller import Controller
from icl_robot.settings.base import parse

Chooser = Callable[[WarehouseGame, int, np.random.Generator, tuple[int, float] | None], int]
"""(game, robot, rng, its last dock and pay) -> dock"""


def paid_shares(
    policy: Policy,
    robots: int,
    episodes: int,
    seed: int,
    close_at: int | None = None,
    choose: Chooser | None = None,
) -> NDArray[np.float64]:
    """(episodes,): the share of trips that were paid.

    From the episode `close_at` on, the dock that robot 0 last chose is closed. `choose` takes the
    choice of dock away from the robots' estimators, for a baseline.
    """
    game = WarehouseGame(parse(WarehouseOptions, {"robots": robots}, "the fleet"))
    fleet = [Controller(policy, seed, robot) for robot in range(robots)]
    rng, shares = np.random.default_rng(seed), np.zeros(episodes)
    last = [None] * robots
    for episode in range(episodes):
        if episode == close_at:
            game.close_goals((fleet[0].episode.goal or 0,))
        game.seeded_reset(seed, episode)
        for robot, controller in enumerate(fleet):
            controller.reset().goal = choose(game, robot, rng, last[robot]) if choose else None
        schedule = Schedule(1, robots, random_speeds(rng, 1, robots, 1.5))
        while (can_act := game.can_act()).any():
            robot = int(schedule.next(can_act).argmax())
            action = fleet[robot].act(game.observe(robot))
            game.set_goal(robot, np.array([fleet[robot].episode.goal]))
            game.move(robot, int(action))
        for robot, controller in enumerate(fleet):
            controller.update(game.rewards()[0, robot], game.observe(robot))
            last[robot] = controller.episode.goal, game.rewards()[0, robot]
        shares[episode] = game.rewards().mean()
    return shares
