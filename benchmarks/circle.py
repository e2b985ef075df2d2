"""Robots cross a circle: `navigate_circle` beside navground's HRVO and ORCA.

    pip install navground

Ours sees only its lidar. The peers are told the true place and velocity of every robot within the
lidar's range, all round. They drive in navground's simulator with the same size and limits, and
from the same starts. For each size, each peer takes the best of `--trials` settings: first by
success, then by time. Those are tried on other starts than the ones that are scored.
"""

import argparse
import random

import numpy as np
from navground import core, sim

from icl_robot.evaluation.lineup import Lineup
from icl_robot.evaluation.score import score
from icl_robot.games.catalogue import make_game
from icl_robot.settings.choice import game_of

SHARED = {
    "safety_margin": (0.02, 0.05, 0.1, 0.15, 0.2, 0.3),
    "rotation_tau": (0.1, 0.15, 0.25, 0.5, 1.0),
    "range": (1.0, 2.0, 4.0),
}
SETTINGS = {
    "HRVO": SHARED | {"uncertainty_offset": (0.0, 0.05, 0.2), "max_neighbors": (3, 6, 20)},
    "ORCA": SHARED | {"time_horizon": (1.0, 2.0, 4.0, 10.0), "effective_center": (False, True)},
}
FINALISTS, QUICK_EPISODES, FINAL_EPISODES = 3, 2, 10
OUR_EPISODES = 1000


def world_of(game, board, name, settings):
    options, base, world = game.options, game.options.base, sim.World()
    for robot in game.robots[board]:
        behavior = core.Behavior.make_type(name)
        behavior.optimal_speed, behavior.horizon = base.speed_m_s, options.lidar.range_max_m
        for key, value in settings.items():
            if key != "range":
                setattr(behavior, key, value)
        # The wheels may go faster than the base, so that a turn costs no speed, as in ours.
        kinematics = core.kinematics.TwoWheelsDifferentialDriveKinematics(
            base.speed_m_s + base.turn_rad_s * base.radius_m,
            2 * base.radius_m,
            base.turn_rad_s,
            base.speed_m_s,
        )
        goal = [(robot["goal_x"], robot["goal_y"])]
        agent = sim.Agent(
            base.radius_m,
            behavior,
            kinematics,
            sim.tasks.WaypointsTask(goal, False, options.goal_tolerance_m),
            [sim.state_estimations.BoundedStateEstimation(settings["range"])],
        )
        agent.position, agent.orientation = (robot["x"], robot["y"]), robot["yaw"]
        world.add_agent(agent)
    return world


def peer(config, name, settings, episodes, seed):
    """The figures of `evaluate`. A robot succeeds if it arrives before any contact."""
    game = make_game(game_of(config), episodes)
    game.seeded_reset(seed, 0)
    options, extra_s, collisions = game.options, [], 0
    for board, robots in enumerate(game.robots):
        world = world_of(game, board, name, settings)
        driving = dict(enumerate(world.agents))
        for step in range(1, options.steps + 1):
            world.update(1 / options.rate_hz)
            touching = bool(world.collisions)
            for index, agent in list(driving.items()):
                if touching and agent.last_collision_time >= 0:
                    collisions += 1
                elif step / options.rate_hz < robots["straight_s"][index]:
                    continue
                elif arrived(agent, robots[index], options.goal_tolerance_m):
                    extra_s.append(step / options.rate_hz - robots["straight_s"][index])
                else:
                    continue
                del driving[index]
            if not driving:
                break
    return {
        "success_rate": len(extra_s) / game.robots.size,
        "collision_rate": collisions / game.robots.size,
        "extra_time_s": np.mean(extra_s) if extra_s else np.inf,
    }


def arrived(agent, robot, tolerance_m):
    x, y = agent.position
    return (x - robot["goal_x"]) ** 2 + (y - robot["goal_y"]) ** 2 <= tolerance_m**2


def tuned(config, name, trials):
    def rank(settings, episodes):
        result = peer(config, name, settings, episodes, seed=1)
        return -result["success_rate"], result["extra_time_s"]

    rng = random.Random(0)
    drawn = [{k: rng.choice(v) for k, v in SETTINGS[name].items()} for _ in range(trials)]
    finalists = sorted(drawn, key=lambda each: rank(each, QUICK_EPISODES))[:FINALISTS]
    return min(finalists, key=lambda each: rank(each, FINAL_EPISODES))


def show(config, name, result, note=""):
    print(
        f"{config:10} {name:16} success {result['success_rate']:7.2%}  collisions "
        f"{result['collision_rate']:6.2%}  extra time {result['extra_time_s']:5.2f} s  {note}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--policy", default="navigate_circle")
    parser.add_argument("--episodes", type=int, default=50, help="for each peer and size")
    parser.add_argument("--trials", type=int, default=30)
    given = parser.parse_args()
    for config in ("circle_4", "circle_10", "circle_20"):
        ours = score(Lineup([given.policy], game_of(config)), OUR_EPISODES)
        show(config, "ours", ours.metrics)
        for name in SETTINGS:
            settings = tuned(config, name, given.trials)
            show(config, name, peer(config, name, settings, given.episodes, seed=0), settings)


if __name__ == "__main__":
    main()
