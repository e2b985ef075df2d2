"""Our simulator's speed beside JaxNav's, and `navigate_jaxnav` scored inside JaxNav.

    pip install jaxmarl

The task is that of Rutherford et al. (2024), with the settings of their evaluation: four robots on
maps that can be solved. The figure is the share of robots that reach their goal.

The policy runs as on a robot, through `SensorController`, on JaxNav's observation alone.
A JaxNav robot stays on the map and under control after it arrives. One that stood still there would
block its corridor, so it drives to and fro between its start and its goal, by its true pose.
`--stand` leaves it where it arrives.
"""

import argparse
import cmath
import math
import os
import time

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # one core, before JAX counts them

import jax  # noqa: E402
import numpy as np  # noqa: E402
from jaxmarl.environments.jaxnav import JaxNav  # noqa: E402

import icl_robot  # noqa: E402
from icl_robot.games.catalogue import make_game  # noqa: E402
from icl_robot.policy.file import Policy  # noqa: E402
from icl_robot.settings.choice import Choice, game_of  # noqa: E402

ROBOTS, BEAMS, RANGE_M, STEP_S, STEPS = 4, 200, 6.0, 0.1, 500
BOARDS = 8
"""Stepped at once. Each takes a new map when its robots are done."""
MAPS = {
    "map_size": (11, 11),
    "fill": 0.6,
    "valid_path_check": True,
    "sample_test_case_type": "grid",
}
ENV = JaxNav(ROBOTS, goal_radius=0.3, map_params=MAPS)


def stepper(repeats):
    """Holds (boards, robots, 2) actions for some steps. XLA drops the scans that are not used."""

    def step(state, actions):
        by_agent = dict(zip(ENV.agents, actions, strict=True))
        for _ in range(repeats):
            seen, moved, *_ = ENV.step_env(jax.random.key(0), state, by_agent)
            state = jax.tree.map(lambda a, b: jax.numpy.where(state.ep_done, a, b), state, moved)  # noqa: B023
        return state, jax.numpy.stack([seen[agent] for agent in ENV.agents])

    return jax.jit(jax.vmap(step))


def reset(count, seed):
    seen, states = jax.jit(jax.vmap(ENV.reset))(jax.random.split(jax.random.key(seed), count))
    return jax.tree.map(np.array, states), np.stack([seen[agent] for agent in ENV.agents], 1)


class Robot:
    def __init__(self, policy, stands):
        self.controller, self.stands = icl_robot.SensorController(policy), stands

    def start(self, start, goal):
        self.controller.reset()
        self.ends = [start, goal]

    def act(self, seen, arrived, place, yaw):
        if arrived and self.stands:
            return 0.0, 0.0
        speed, turn, distance, bearing, _ = seen[BEAMS:].tolist()
        goal = cmath.rect((distance + 0.5) * RANGE_M, bearing * math.pi)
        if arrived:
            if math.dist(self.ends[0], place) < 0.5:
                self.ends.reverse()
            goal = complex(*(self.ends[0] - place)) * cmath.rect(1, -yaw)
        ranges = (seen[:BEAMS] + 0.5) * RANGE_M
        readings = icl_robot.Readings(
            scan=icl_robot.Scan(ranges, -math.pi, math.tau / (BEAMS - 1), 0, RANGE_M),
            mount=icl_robot.Mount(),
            pose=(0.0, 0.0, 0.0),
            goal=(goal.real, goal.imag, 0.0),
            velocity=((speed + 0.5) * ENV.max_v, 0.0, turn * ENV.max_w),
        )
        return self.controller.step(readings).velocity[:2]


def outcomes(policy, maps, seed, stands):
    """(maps, robots, 2): whether each robot reached its goal, and whether it ever collided."""
    step = stepper(round(1 / policy.description.rate_hz / STEP_S))
    starts, first_seen = reset(maps, seed)
    robots = [[Robot(policy, stands) for _ in range(ROBOTS)] for _ in range(BOARDS)]
    state, seen = jax.tree.map(lambda each: each[:BOARDS].copy(), (starts, first_seen))
    waiting, playing, results = list(range(maps)), {}, np.zeros((maps, ROBOTS, 2), bool)
    while waiting or playing:
        for board in range(BOARDS):
            if waiting and board not in playing:
                playing[board] = index = waiting.pop()
                now, first = jax.tree.leaves((state, seen)), jax.tree.leaves((starts, first_seen))
                for into, source in zip(now, first, strict=True):
                    into[board] = source[index]
                for agent, robot in enumerate(robots[board]):
                    robot.start(starts.pos[index, agent], starts.goal[index, agent])
        actions = np.zeros((BOARDS, ROBOTS, 2), np.float32)
        for board in playing:
            for agent, robot in enumerate(robots[board]):
                if not state.move_term[board, agent]:
                    known = seen, state.goal_reached, state.pos, state.theta
                    actions[board, agent] = robot.act(*(each[board, agent] for each in known))
        state, seen = jax.tree.map(np.array, step(state, actions))
        for board in [each for each in playing if state.ep_done[each]]:
            results[playing.pop(board)] = np.c_[state.goal_reached[board], state.move_term[board]]
    return results


def rate(step, robot_steps, seconds=2):
    step()
    started, count = time.process_time(), 0
    while (elapsed := time.process_time() - started) < seconds:
        step()
        count += 1
    return count * robot_steps / elapsed


def jaxnav_speed(boards):
    """Robots turn on the spot, in both simulators, so that none drops out by a collision."""
    step, (state, _) = stepper(1), reset(boards, 0)
    actions = np.broadcast_to(np.float32([0, 0.5]), (boards, ROBOTS, 2))
    return rate(lambda: jax.block_until_ready(step(state, actions)), boards * ROBOTS)


def our_speed(boards):
    """Whole episodes with their resets, which draw new maps. JaxNav's figure has no resets."""
    options = game_of("navigate_jaxnav").options
    options["lidar"] |= {"sectors": BEAMS, "beams_per_sector": 1}
    task = {"rate_hz": 1 / STEP_S, "episode_s": None, "fill": (0, MAPS["fill"])}
    game = make_game(Choice(name="navigation", **options | task), boards)
    actions, rng = np.tile([0, 0.5], (boards, ROBOTS, 1)), np.random.default_rng(0)

    def episode():
        game.reset(rng)
        for _ in range(STEPS):
            assert game.can_act().all()
            game.step(actions)

    return rate(episode, boards * ROBOTS * STEPS)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--policy", default="navigate_jaxnav")
    parser.add_argument("--maps", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--stand", action="store_true")
    parser.add_argument("--only", choices=["speed", "score"])
    given = parser.parse_args()
    if given.only != "score":
        theirs = {boards: round(jaxnav_speed(boards)) for boards in (1, 16, 128)}
        ours = {boards: round(our_speed(boards)) for boards in (1, 16, 128)}
        print(f"Robot steps a second of processor time, by boards. JaxNav {theirs}, ours {ours}.")
        print(f"Best against best: {max(ours.values()) / max(theirs.values()):.0f} times.")
    if given.only != "speed":
        results = outcomes(Policy.load(given.policy), given.maps, given.seed, given.stand)
        reached, collided = np.moveaxis(results, -1, 0)
        half = 1.96 * reached.mean(1).std(ddof=1) / math.sqrt(given.maps)
        print(
            f"On {given.maps} maps {reached.mean():.1%} ± {half:.1%} of the robots reached their "
            f"goal. {(collided & ~reached).mean():.1%} collided before it, and "
            f"{(collided & reached).mean():.1%} after. All four did on {reached.all(1).mean():.1%}."
        )


if __name__ == "__main__":
    main()
