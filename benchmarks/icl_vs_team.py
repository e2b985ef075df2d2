"""The Coin Game, network against reward: the same steps and settings for each, over seeds.

Each policy plays itself, the other seeds' policies, a copy that is four times as slow, and a copy
that makes a random move one time in five. All meet the same boards.
"""

import argparse
from itertools import permutations

import numpy as np

from icl_robot.evaluation.play import Conditions, play
from icl_robot.games.catalogue import make_game
from icl_robot.settings.choice import Choice
from icl_robot.settings.shipped import find_config
from icl_robot.settings.training import load_config
from icl_robot.training.run import make_learner
from icl_robot.training.validation import TorchPlayer

NETWORKS = {"offsets": ("coin_quick", 1e6), "routes": ("coin_best", 2e5)}
"""The config that each takes its settings from, and its steps."""
REWARDS = ("team", "icl", "partner_aware_icl")


class Unreliable(TorchPlayer):
    def act(self, turn):
        rng = np.random.default_rng(int(turn.draws[0] * 2**53))
        slips = rng.random(len(turn.boards)) < 0.2
        return np.where(slips, rng.integers(5, size=len(slips)), super().act(turn))


def trained(config, steps, reward, seed):
    fades = "" if reward == "team" else ", forgetting: 0.9995"
    changes = [f"reward={{name: {reward}{fades}}}"]
    learner = make_learner(
        load_config(find_config(config), changes, steps=steps, seed=seed, workers=1)
    )
    learner.start()
    while learner.steps < steps:
        learner.advance()
    return learner.deployables()[0]


def compare(policies, game):
    def reward(first, second, partner=TorchPlayer, **conditions):
        game.seeded_reset(0, 0)
        players = [TorchPlayer(first, "argmax"), partner(second, "argmax")]
        play(game, players, 0, conditions=Conditions(**conditions))
        return game.rewards().mean()

    return [
        [reward(each, each) for each in policies],
        [reward(one, other) for one, other in permutations(policies, 2)],
        [reward(each, each, speed_ratio=4) for each in policies],
        [reward(each, each, Unreliable) for each in policies],
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=list(NETWORKS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--episodes", type=int, default=1000)
    given = parser.parse_args()
    game = make_game(Choice(name="coin"), given.episodes)
    print("Mean and range: alone | with other seeds | slow partner | unreliable partner")
    for network in given.networks:
        for reward in REWARDS:
            policies = [trained(*NETWORKS[network], reward, seed) for seed in range(given.seeds)]
            cells = [
                f"{np.mean(values):.1f} ({min(values):.1f} to {max(values):.1f})"
                for values in compare(policies, game)
                if values
            ]
            print(f"{network}, {reward} |", " | ".join(cells), flush=True)
