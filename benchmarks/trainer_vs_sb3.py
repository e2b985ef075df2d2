"""Our A3C beside sb3-contrib's RecurrentPPO on the Coin Game, one core each, at the same time.

Both get the paper's network, the same batched game, 1,024 boards on which both agents move at once,
the team's reward at the end, and one pass over the data. A step is one move by both agents.
SB3 computes in float32, and so do we. Where the processor has bfloat16, we also run with that.
"""

import argparse
import multiprocessing
import os
import time

import numpy as np
import torch

from icl_robot.games.coin.game import CoinGame, CoinOptions
from icl_robot.settings.training import TrainingConfig
from icl_robot.training.network import has_bfloat16
from icl_robot.training.networks import paper
from icl_robot.training.run import make_learner

BOARDS, MOVES, GOAL = 1024, 10, 5.0


class Clock:
    """Stops a trainer at the goal or at the time limit. Start-up and a first update are untimed."""

    def __init__(self, limit_s):
        self.limit_s, self.first, self.reward = limit_s, None, 0.0

    def go_on(self, steps, reward):
        self.first = self.first or (time.perf_counter(), steps)
        self.seconds, self.steps = time.perf_counter() - self.first[0], steps - self.first[1]
        self.reward = reward
        return reward < GOAL and self.seconds < self.limit_s

    def figures(self):
        return self.steps / self.seconds, self.seconds, self.reward


def ours(limit_s, reward="team", workers=1, precision="float32"):
    config = TrainingConfig(
        game="coin",
        network="paper",
        reward={"name": reward, "paid": "at_end"},
        rule={"name": "a3c", "learning_rate": 0.003},
        boards=BOARDS,
        together=True,
        workers=workers,
        steps=10**10,
        precision=precision,
    )
    learner, clock = make_learner(config), Clock(limit_s)
    learner.start()
    while True:
        figures = learner.advance()
        if not clock.go_on(learner.steps, figures["reward"]):
            learner.close()
            return clock.figures()


def peer(limit_s):
    from gymnasium import spaces
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from stable_baselines3.common.vec_env import VecEnv

    torch.set_num_threads(1)
    game, rng = CoinGame(CoinOptions(), BOARDS), np.random.default_rng(0)
    papers, rewards = paper.Network(game, 0, paper.Options()), []

    class SelfPlay(VecEnv):
        """Each agent of each board is one environment."""

        def observe(self):
            seen = torch.from_numpy(np.concatenate([game.observe(0), game.observe(1)]))
            return papers.one_hots(seen).numpy()

        def reset(self):
            game.reset(rng)
            return self.observe()

        def step_async(self, actions):
            game.step(actions.reshape(2, -1).T)

        def step_wait(self):
            done = not game.can_act().any()
            paid = game.rewards().T.ravel().astype(np.float32) * done
            if done:
                rewards.append(paid.mean())
                game.reset(rng)
            return self.observe(), paid, np.full(2 * BOARDS, done), [{}] * (2 * BOARDS)

        def get_attr(self, *_):
            return [None] * self.num_envs

        close = set_attr = env_method = env_is_wrapped = get_attr

    class Dense(BaseFeaturesExtractor):
        def __init__(self, space):
            super().__init__(space, 64)
            self.layer = papers.dense  # with our starting weights

        def forward(self, observations):
            return self.layer(observations).relu()

    network = {
        "features_extractor_class": Dense,
        "lstm_hidden_size": 64,
        "shared_lstm": True,
        "enable_critic_lstm": False,
        "net_arch": [],
        "ortho_init": False,
    }
    boards = SelfPlay(2 * BOARDS, spaces.Box(0, 1, (451,), np.float32), spaces.Discrete(5))
    model = RecurrentPPO(
        "MlpLstmPolicy",
        boards,
        learning_rate=0.003,
        n_steps=MOVES,
        batch_size=2 * BOARDS * MOVES // 4,
        n_epochs=1,
        ent_coef=0.01,
        policy_kwargs=network,
        seed=0,
    )
    clock = Clock(limit_s)

    def go_on(*_):
        steps = model.num_timesteps // 2
        return bool(steps % (BOARDS * MOVES)) or clock.go_on(steps, float(np.mean(rewards[-16:])))

    model.learn(10**10, callback=go_on)
    return clock.figures()


def on_core(core, trainer, *arguments):
    os.sched_setaffinity(0, {core})
    return trainer(*arguments)


def show(name, speed, seconds, reward):
    ending = "reached" if reward >= GOAL else "stopped at"
    print(f"{name:24}{speed:9,.0f} steps/s; {ending} reward {reward:.1f} after {seconds:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit-s", type=float, default=600)
    limit_s = parser.parse_args().limit_s
    first, second = sorted(os.sched_getaffinity(0))[:2]
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        theirs = pool.apply_async(on_core, (first, peer, 3 * limit_s))  # beside all of ours
        team = pool.apply(on_core, (second, ours, limit_s))
        icl = pool.apply(on_core, (second, ours, limit_s, "icl"))
        show("RecurrentPPO", *theirs.get())
        show("A3C", *team)
        show("A3C with ICL", *icl)
        print(f"A3C makes {team[0] / theirs.get()[0]:.1f} times RecurrentPPO's steps a second.")
        if has_bfloat16(torch.device("cpu")):
            short = pool.apply(on_core, (second, ours, limit_s, "team", 1, "bfloat16"))
            show("A3C in bfloat16", *short)
            print(f"In bfloat16 it makes {short[0] / theirs.get()[0]:.1f} times.")
    one, two = (ours(min(limit_s, 10), workers=workers)[0] for workers in (1, 2))
    print(f"One worker {one:,.0f} steps/s, two {two:,.0f}: {two / one:.2f} times.")
