"""`navigate_turtlebot3` in the navigation game, and what `evaluate` costs for up to 100 robots.

The map for that is a warehouse of 20 by 20 m, which is the same for every number of robots.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from icl_robot.evaluation.lineup import Lineup
from icl_robot.evaluation.play import play
from icl_robot.evaluation.score import score
from icl_robot.games.catalogue import make_game
from icl_robot.games.players import Player
from icl_robot.settings.choice import Choice, game_of

ONE_TRIP = {"robots": 4, "fewest_robots": None, "parked": 0, "episode_s": None, "trip_s": 120}


class Seeker(Player):
    """Turns towards its goal, and leaves the obstacles to the watchdog."""

    def act(self, turn):
        bearing = turn.observations[:, self.game.roles[0].index("goal_bearing")]
        return np.c_[self.game.options.base.speed_m_s * np.cos(bearing), 2 * bearing]


def game(**changes):
    return Choice(name="navigation", **game_of("navigate_turtlebot3").options | changes)


def show(title, metrics):
    rates = (f"{name} {metrics[name + '_rate']:.1%}" for name in ("success", "collision"))
    print(f"{title:42}", *rates, f"extra time {metrics['extra_time_s']:.1f} s", sep="  ")


def write_warehouse(path):
    free = np.ones((40, 40), bool)
    free[(np.arange(40) % 5 > 2)[:, None] & (np.arange(40) % 10 > 2)] = False
    rows = "\n".join(map("".join, np.where(free, ".", "@")))
    path.write_text(f"type octile\nheight 40\nwidth 40\nmap\n{rows}\n")
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--policy", default="navigate_turtlebot3")
    parser.add_argument("--episodes", type=int, default=250)
    given = parser.parse_args()
    for title, routed in (("along a route", 1), ("with no map", 0)):
        choice = game(**ONE_TRIP, routed=routed)
        show(f"The policy {title}", score(Lineup([given.policy], choice), given.episodes).metrics)
        played = make_game(choice, given.episodes)
        played.seeded_reset(0, 0)
        play(played, [Seeker() for _ in played.roles], 0)
        means = {name: total / count for name, (total, count) in played.metrics().items()}
        show(f"Turning to the goal {title}", means)

    with TemporaryDirectory() as folder:
        site = {"map": write_warehouse(Path(folder, "site.map")), "cell_m": 0.5, "routed": 1}
        for robots in (10, 25, 50, 100):
            fleet = ONE_TRIP | {"robots": robots, "episode_s": 300, "trip_s": 240}
            started = time.process_time()
            metrics = score(Lineup([given.policy], game(**site, **fleet)), 8).metrics
            show(
                f"{robots} robots for 300 s, 8 times: {time.process_time() - started:.1f} s",
                metrics,
            )


if __name__ == "__main__":
    main()
