import numpy as np
import pytest

from icl_robot.errors import UserError
from icl_robot.evaluation.lineup import Lineup
from icl_robot.evaluation.play import Conditions
from icl_robot.evaluation.score import score
from icl_robot.games.catalogue import make_game
from icl_robot.games.warehouse.game import ACTIONS
from icl_robot.settings.choice import Choice


def started(positions, goals, text="D...D\n....."):
    game = make_game(Choice(name="warehouse", robots=2, layout={"map": text}))
    game.reset(np.random.default_rng(0), np.array(positions))
    for agent, goal in enumerate(goals):
        game.set_goal(agent, np.array([goal]))
    return game


def test_only_the_first_robot_at_a_dock_is_paid():
    game = started([1, 3], [0, 0])
    game.move(0, ACTIONS.index("left"))
    game.move(1, ACTIONS.index("left"))
    assert not game.can_act().any()
    assert game.rewards().tolist() == [[1, 0]]


def test_a_closed_dock_pays_nothing_and_looks_the_same():
    game = started([1, 3], [0, 1])
    before = game.observe(0)
    game.close_goals((0,))
    assert (game.observe(0) == before).all()
    game.step(np.array([[ACTIONS.index("left"), ACTIONS.index("right")]]))
    assert game.rewards().tolist() == [[0, 1]]


def test_robots_block_each_other():
    game = started([1, 2], [1, 0])
    game.step(np.array([[ACTIONS.index("right"), ACTIONS.index("left")]]))
    assert game.positions.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("D..\n.x.", "row 1, column 1"),
        ("D...\n..\n....", "row 1, column 2"),
        ("D.#.\n..#.", "row 0, column 3.*Open an aisle"),
        ("....\n....", "no dock"),
        ("D" * 21 + "\n" + "." * 21, "at most 20 docks"),
        ("D..", "need 4 floor cells"),
    ],
)
def test_a_faulty_map_is_refused_with_its_place(text, message):
    with pytest.raises(UserError, match=message):
        make_game(Choice(name="warehouse", robots=2, layout={"map": text}))


@pytest.mark.parametrize("robots", [2, 4, 8, 16])
def test_the_shipped_policy_arrives_on_maps_and_fleets_that_it_never_met(robots):
    lineup = Lineup(["warehouse"], Choice(name="warehouse", robots=robots))
    assert score(lineup, 100, conditions=Conditions(speed_ratio=2)).mean_reward > 0.98
