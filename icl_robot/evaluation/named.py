"""The players that `evaluate` knows by name."""

from collections.abc import Callable

from icl_robot.evaluation.coin_yardsticks import OwnColour
from icl_robot.evaluation.juiced_people import PEOPLE
from icl_robot.evaluation.players import Player, RandomPlayer

CEILING = "ceiling"
"""Not a player but a bound, so it takes no partner."""

NAMED: dict[str, tuple[Callable[[], Player], str | None]] = {
    "random": (RandomPlayer, None),
    "own_colour": (OwnColour, "gatherer"),
    **{name: (make, "human") for name, make in PEOPLE.items()},
}
"""How to make each, and the name of the role that it can play; None for any."""
