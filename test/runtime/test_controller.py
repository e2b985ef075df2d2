import math

import numpy as np
import pytest
from made_policies import GAME

from icl_robot import Controller, Estimator, UserError
from icl_robot.estimator import Table
from icl_robot.settings.base import parse

SEEN = GAME.observe(0)[0]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Controller("coin_icl", seed=-1), "seed is -1"),
        (lambda: Controller("coin_icl", robot="left"), "robot is 'left'"),
        (lambda: Controller("coin_icl").act({"grid": SEEN}), "one array of numbers"),
        (lambda: Controller("coin_icl").act([SEEN, [1]]), "one array of numbers"),
        (lambda: Controller("coin_icl").update(math.nan, SEEN), "NaN"),
        (lambda: Controller("coin_icl").update(1e200, SEEN), "past 1e\\+100"),
        (lambda: Estimator().update([1, 2], [1.0, 2.0, 3.0]), "3 rewards need a key each"),
        (lambda: parse(Table, {"keys": [2**70]}, "a table"), "keys.0"),
    ],
)
def test_a_mistake_in_the_python_api_is_a_user_error(mistake, message):
    with pytest.raises(UserError, match=message):
        mistake()


def test_numpy_integers_serve_as_the_seed_and_the_robot():
    plain, typed = Controller("warehouse", 3, 1), Controller("warehouse", np.int64(3), np.int32(1))
    assert (typed.seed, typed.robot, type(typed.seed)) == (plain.seed, plain.robot, int)
