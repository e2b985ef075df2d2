"""Our default settings beside Stable-Baselines3's tuned PPO on mpe2's simple_spread.

Each trains one shared network for 100,000 steps, on a core of its own at the same time. A step is
one move by all three agents. Time is processor time, without imports, evaluation and export. Every
policy is scored on the same episodes, both sampling and taking its likeliest action, and the
better counts.
"""

import argparse
import multiprocessing
import time
from statistics import fmean

import numpy as np
import torch

from icl_robot.evaluation.play import play
from icl_robot.games.catalogue import make_game
from icl_robot.games.players import Player
from icl_robot.settings.choice import Choice
from icl_robot.settings.training import TrainingConfig
from icl_robot.training.run import make_learner
from icl_robot.training.validation import TorchPlayer

GAME, AGENTS = Choice(name="mpe2.simple_spread_v4"), 3
STEPS, MARKS = 100_000, (60_000, 80_000, 100_000)


def scored(make_player, episodes):
    game, rewards = make_game(GAME, episodes), []
    for choose in ("sample", "argmax"):
        game.seeded_reset(0, 0)
        play(game, [make_player(choose) for _ in range(AGENTS)], 0)
        rewards.append(float(game.rewards().mean()))
    return max(rewards)


def ours(seed, episodes):
    """The seconds and the score at each of MARKS, in one run."""
    learner, seconds, points = (
        make_learner(TrainingConfig(game=GAME, steps=STEPS, seed=seed)),
        0,
        [],
    )
    for mark in MARKS:
        started = time.process_time()
        if not learner.steps:
            learner.start()
        while learner.steps < mark:
            learner.advance()
        seconds += time.process_time() - started
        (policy,) = learner.deployables()
        points.append((seconds, scored(lambda choose, p=policy: TorchPlayer(p, choose), episodes)))
    return points


def peer(seed, episodes, bare):
    from mpe2 import simple_spread_v4
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import VecEnv, VecNormalize

    torch.set_num_threads(1)
    started = time.process_time()
    worlds = [simple_spread_v4.parallel_env() for _ in range(32)]
    for world in worlds if bare else ():
        world.aec_env = world.aec_env.unwrapped

    class SharedPolicy(VecEnv):
        """Each agent of each world is one environment. It is told of the time limit."""

        def reset(self):
            starts = [world.reset(seed=1000 * seed + i)[0] for i, world in enumerate(worlds)]
            return np.array([each for seen in starts for each in seen.values()])

        def step_async(self, actions):
            self.actions = actions.reshape(-1, AGENTS).tolist()

        def step_wait(self):
            observations, rewards, infos = [], [], []
            for world, actions in zip(worlds, self.actions, strict=True):
                seen, paid, *_ = world.step(dict(zip(world.agents, actions, strict=True)))
                rewards += paid.values()
                if world.agents:
                    infos += [{} for _ in seen]
                else:
                    cut = {"TimeLimit.truncated": True}
                    infos += [cut | {"terminal_observation": each} for each in seen.values()]
                    seen = world.reset()[0]
                observations += seen.values()
            return np.array(observations), np.array(rewards), np.array([*map(bool, infos)]), infos

        def get_attr(self, *_):
            return [None] * self.num_envs

        close = set_attr = env_method = env_is_wrapped = get_attr

    spaces = worlds[0].observation_space("agent_0"), worlds[0].action_space("agent_0")
    model = PPO(
        "MlpPolicy",
        VecNormalize(SharedPolicy(len(worlds) * AGENTS, *spaces), norm_obs=False, gamma=0.9),
        learning_rate=lambda left: 3e-3 * left,
        n_steps=25,
        batch_size=600,
        n_epochs=4,
        gamma=0.9,
        gae_lambda=0.8,
        seed=seed,
    ).learn(STEPS * AGENTS)
    seconds = time.process_time() - started

    class Trained(Player):
        def __init__(self, choose):
            self.argmax = choose == "argmax"

        def act(self, turn):
            return model.predict(turn.observations[:, :-1], deterministic=self.argmax)[0]

    return seconds, scored(Trained, episodes)


def show(name, runs):
    seconds, rewards = zip(*runs, strict=True)
    each = ", ".join(f"{reward:.2f}" for reward in rewards)
    print(f"{name:28}{fmean(seconds):6.1f} s  {fmean(rewards):.2f}  ({each})", flush=True)
    return fmean(seconds), fmean(rewards)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument(
        "--bare", action="store_true", help="Skip PettingZoo's checks for SB3 too, as we do."
    )
    given = parser.parse_args()
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        jobs = [
            (
                pool.apply_async(peer, (seed, given.episodes, given.bare)),
                pool.apply_async(ours, (seed, given.episodes)),
            )
            for seed in range(given.seeds)
        ]
        their_s, target = show(f"SB3, {STEPS:,} steps", [job.get() for job, _ in jobs])
        by_mark = zip(MARKS, zip(*(job.get() for _, job in jobs), strict=True), strict=True)
        points = [show(f"Ours, {mark:,} steps", runs) for mark, runs in by_mark]
    if reached := [seconds for seconds, reward in points if reward >= target]:
        print(f"We reach SB3's final score {their_s / reached[0]:.2f} times as fast.")
    else:
        print("We do not reach SB3's final score.")
