"""The Coin Game, network against reward: the same steps and settings for each, over seeds.

Each policy plays itself, the other seeds' policies, a copy that is four times as slow, and a copy
that makes a random move one time in five. All meet the same boards. `scripts` plays the `routes`
network's search with nothing learned.
"""

import argparse
from itertools import permutations

import numpy as np
import torch

from icl_robot.evaluation.play import Conditions, play
from icl_robot.games.catalogue import make_game
from icl_robot.games.coin.baselines import OwnColour
from icl_robot.games.players import Player
from icl_robot.settings.choice import Choice
from icl_robot.settings.shipped import find_config
from icl_robot.settings.training import load_config
from icl_robot.training.networks import routes
from icl_robot.training.run import make_learner
from icl_robot.training.validation import TorchPlayer

NETWORKS = {"offsets": ("coin_quick", 5e5), "routes": ("coin_icl_routes", 1e5)}
"""The config that each takes its settings from, and its steps."""
REWARDS = (
    "team",
    "{name: icl, forgetting: 0.9995}",
    "{name: partner_aware_icl, forgetting: 0.9995}",
    "{name: icl, key: colour+gathered+partner_gathered}",
)


class Search(Player):
    """Takes the action after which the two agents could earn most, by the route search.

    Unless it is `told` the partner's colour, it takes that to be the one that the partner has
    most of. Until the partner has a coin it mostly minds its own colour, so as not to mislead.
    """

    OWN = (torch.arange(5) ** 2).repeat(5)
    BOTH = OWN + (torch.arange(5) ** 2).repeat_interleave(5)
    HEDGE = 0.05

    def __init__(self, game, told):
        self.network, self.told = routes.Network(game, 0, routes.Options()), told

    def act(self, turn):
        network, seen = self.network, torch.from_numpy(turn.observations).float()
        features = network.features(seen, seen)[..., : 5 * network.action_features]
        features, order = features.unflatten(2, (5, -1)), network.colour_order(seen)
        mine = network.by_colour(seen, "gathered", order)[:, 1:]
        theirs = network.by_colour(seen, "partner_gathered", order)[:, 1:]

        def best(worth, counts):
            """(n, guesses, actions). More routes to the same totals break a tie."""
            return ((worth + 0.3 * counts) * (counts > 0)).amax(3)

        alone, together, onto_third = features[..., :25], features[..., 25:50], features[..., 58]
        penalty = onto_third * (2 * (mine + theirs).flip(1) + 1)
        joint = best(self.BOTH, together) + 0.05 * best(self.BOTH, alone) - penalty
        unsure = (best(self.OWN, alone) - 2 * onto_third + self.HEDGE * joint).sum(1)
        if self.told:
            colour = torch.tensor(self.game.colours[turn.boards, 1 - self.agent])
            worth = torch.where((order[:, 1] == colour)[:, None], joint[:, 0], joint[:, 1])
        else:
            worth = torch.where(theirs[:, 0] > theirs[:, 1], joint[:, 0], unsure)
        return worth.argmax(1).numpy()


class Unreliable(Player):
    def __init__(self, player):
        self.player = player

    def begin(self, game, agent):
        self.player.begin(game, agent)

    def act(self, turn):
        rng = np.random.default_rng(int(turn.draws[0] * 2**53))
        slips = rng.random(len(turn.boards)) < 0.2
        return np.where(slips, rng.integers(5, size=len(slips)), self.player.act(turn))


def trained(config, steps, reward, seed):
    """A function that makes the trained policy's player."""
    settings = load_config(
        find_config(config), [f"reward={reward}"], steps=steps, seed=seed, workers=1
    )
    learner = make_learner(settings)
    learner.start()
    while learner.steps < steps:
        learner.advance()
    return lambda: TorchPlayer(learner.deployables()[0], "argmax")


def compare(name, makers, game):
    def reward(first, second, **conditions):
        game.seeded_reset(0, 0)
        play(game, [first, second], 0, conditions=Conditions(**conditions))
        return game.rewards().mean()

    columns = [
        [reward(make(), make()) for make in makers],
        [reward(one(), other()) for one, other in permutations(makers, 2)],
        [reward(make(), make(), speed_ratio=4) for make in makers],
        [reward(make(), Unreliable(make())) for make in makers],
    ]
    cells = (f"{np.mean(x):.1f} ({min(x):.1f} to {max(x):.1f})" if x else "" for x in columns)
    print(name, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=["scripts", *NETWORKS])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--episodes", type=int, default=1000)
    given = parser.parse_args()
    game = make_game(Choice(name="coin"), given.episodes)
    print("Mean and range | alone | with other seeds | slow partner | unreliable partner")
    for network in given.networks:
        if network == "scripts":
            compare("own_colour", [OwnColour], game)
            compare("search, guessing the colour", [lambda: Search(game, told=False)], game)
            compare("search, told the colour", [lambda: Search(game, told=True)], game)
            continue
        for reward in REWARDS:
            makers = [trained(*NETWORKS[network], reward, seed) for seed in range(given.seeds)]
            compare(f"{network}, {reward}", makers, game)
