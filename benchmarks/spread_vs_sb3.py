"""Our default settings beside Stable-Baselines3's tuned PPO on mpe2's simple_spread.

SB3 trains for 100,000 steps, and we for 50,000 and for 100,000, in turns on one core. A step is one
move by all three agents. Time is processor time, without imports, evaluation and export. Every
policy is scored on the same episodes, both sampling and taking its likeliest action, and the
better counts.
"""

import argparse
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
STEPS = 100_000


def scored(make_player, episodes):
    game, rewards = make_game(GAME, episodes), []
    for choose in ("sample", "argmax"):
        game.seeded_reset(0, 0)
        play(game, [make_player(choose) for _ in range(AGENTS)], 0)
        rewards.append(float(game.rewards().mean()))
    return max(rewards)


def ours(steps, seed, episodes):
    started = time.process_time()
    learner = make_learner(TrainingConfig(game=GAME, steps=steps, seed=seed))
    learner.start()
    while learner.steps < steps:
        learner.advance()
    seconds, (policy,) = time.process_time() - started, learner.deployables()
    return seconds, scored(lambda choose: TorchPlayer(policy, choose), episodes)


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
    return fmean(seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--episodes", type=int, default=300)
    parser.add_argument("--steps", type=int, nargs="*", default=[STEPS // 2, STEPS], help="Ours.")
    parser.add_argument(
        "--bare", action="store_true", help="Skip PettingZoo's checks for SB3 too, as we do."
    )
    given = parser.parse_args()
    # So that no run's time includes an import.
    import mpe2.simple_spread_v4  # noqa: F401
    import stable_baselines3  # noqa: F401

    torch.optim.Adam([torch.zeros(1)])
    rounds = []
    for seed in range(given.seeds):
        theirs = peer(seed, given.episodes, given.bare)
        rounds.append([theirs, *(ours(steps, seed, given.episodes) for steps in given.steps)])
        print(f"Seed {seed}, seconds and reward:", np.round(rounds[-1], 2).tolist(), flush=True)
    theirs, *by_steps = zip(*rounds, strict=True)
    their_s = show(f"SB3, {STEPS:,} steps", theirs)
    for steps, runs in zip(given.steps, by_steps, strict=True):
        seconds = show(f"Ours, {steps:,} steps", runs)
        print(f"  That is {seconds / their_s:.0%} of SB3's time.")
