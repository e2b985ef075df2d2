import numpy as np
import pytest

from icl_robot.errors import UserError
from icl_robot.games.base import NO_ACTION
from icl_robot.games.catalogue import make_built_in_game
from icl_robot.games.juiced import entities as the
from icl_robot.games.juiced.entities import ACTIONS, HUMAN, LOADS, ROBOT
from icl_robot.games.juiced.game import JuicedGame, JuicedOptions
from icl_robot.games.schedule import Schedule, random_speeds

LEVELS = ("standin", "memory", "chain")
KEYS = dict(zip(".udlri", range(6), strict=True))


def bar(rows, order=0, moves=50):
    level = {"map": rows.replace("/", "\n"), "moves": moves, "pay": {"fruit": 5, "juice": 20}}
    game = JuicedGame(JuicedOptions(level=level))
    game.orders[:] = order
    return game


def do(game, keys, agent=HUMAN):
    for key in keys:
        game.move(agent, KEYS[key])
    return game


def drawn(game):
    cells = np.array(list(the.SYMBOLS + "H" * 24 + "R" * 24))[game.grid[0]]
    return "/".join(map("".join, cells.reshape(game.rows, -1)))


def pose(game, agent=HUMAN):
    load, facing = game.pose(agent, 0)
    return LOADS[load], the.FACINGS[facing]


def give(game, load):
    game.grid[0, game.positions[0, HUMAN]] += 4 * LOADS.index(load)
    return game


def test_agents_start_empty_handed_facing_right_and_orders_are_even():
    game = JuicedGame(JuicedOptions(), 2000)
    assert drawn(game) == ".a.o./..R../.###C/..H../.a.o."
    assert pose(game) == pose(game, ROBOT) == ("nothing", "right")
    assert game.orders.mean() == pytest.approx(0.5, abs=0.04)


def test_the_planes_are_one_hot_in_the_documented_order():
    game = give(bar(".#aouvwTbpUV/WJKLAO12CHR."), "apple juice")
    planes = game.planes()
    assert planes.shape == (1, 71, 2, 12)
    assert (planes.sum(axis=1) == 1).all()
    assert planes[0].argmax(axis=0).ravel().tolist() == [*range(17), 18, 20, 21, 22, 46, 50, 0]


@pytest.mark.parametrize(("key", "after"), [("u", ".H./.../C.R"), ("l", ".../H../C.R")])
def test_a_move_turns_and_steps_at_once(key, after):
    game = do(bar(".../.H./C.R"), key)
    assert drawn(game) == after
    assert pose(game)[1] == ACTIONS[KEYS[key]]


@pytest.mark.parametrize("thing", "#auTJAEC")
def test_anything_but_floor_blocks_and_the_agent_still_turns(thing):
    game = do(bar(f"{thing}HRC"), "l")
    assert (drawn(game), pose(game)[1]) == (f"{thing}HRC", "left")


def test_the_edge_and_the_partner_block_and_take_nothing():
    game = do(give(bar("HRC"), "apple"), "uiliridi")
    assert (drawn(game), pose(game), pose(game, ROBOT)[0]) == ("HRC", ("apple", "down"), "nothing")


INTERACTIONS = {
    **{(".", load): (cell, "nothing") for load, cell in zip(LOADS[1:], "aouwv", strict=True)},
    **{("T", load): (cell, "nothing") for load, cell in zip(LOADS[1:], "bpUWV", strict=True)},
    **{(cell, "nothing"): (".", load) for load, cell in zip(LOADS[1:], "aouwv", strict=True)},
    **{(cell, "nothing"): ("T", load) for load, cell in zip(LOADS[1:], "bpUWV", strict=True)},
    ("E", "nothing"): ("E", "apple"),
    ("F", "nothing"): ("F", "orange"),
    ("J", "apple"): ("K", "nothing"),
    ("J", "orange"): ("L", "nothing"),
    ("J", "apple juice"): ("K", "empty cup"),
    ("J", "orange juice"): ("L", "empty cup"),
    ("K", "empty cup"): ("J", "apple juice"),
    ("L", "empty cup"): ("J", "orange juice"),
    ("C", "apple"): ("C", "nothing"),
    ("C", "orange"): ("C", "nothing"),
    ("C", "apple juice"): ("C", "empty cup"),
    ("C", "orange juice"): ("C", "empty cup"),
}


@pytest.mark.parametrize("cell", ".#aouvwTbpUVWJKLAEOFC")
def test_interacting_follows_the_rules_and_otherwise_does_nothing(cell):
    for load in LOADS:
        game = do(give(bar(f"H{cell}RC"), load), "i")
        assert (drawn(game)[1], pose(game)[0]) == INTERACTIONS.get((cell, load), (cell, load))


def test_a_button_flips_the_nearest_cabinet_of_its_kind_whatever_the_load():
    game = give(bar("H1OA.A/2R...C"), "apple")
    assert drawn(do(game, "i")) == "H1OE.A/2R...C"
    assert drawn(do(game, "idi")) == "H1FA.A/2R...C"
    assert pose(game)[0] == "apple"


@pytest.mark.parametrize(
    ("load", "paid"),
    [("apple", [5, 0]), ("orange", [0, 5]), ("apple juice", [20, 0]), ("orange juice", [0, 20])],
)
def test_only_what_was_ordered_is_paid_and_both_share_it(load, paid):
    for order, pay in enumerate(paid):
        game = do(give(bar("HCR", order), load), "i")
        assert game.rewards().tolist() == [[pay, pay]]
        assert game.served.tolist() == [[pay > 0, 0]]


def test_button_cabinet_juicer_and_cup_make_a_juice():
    game = do(bar("R1J#/AH.C/#U##"), "uili" + "rui" + "ldi" + "rui" + "ri")
    assert (game.rewards()[0, 0], pose(game)[0]) == (20, "empty cup")


def test_the_customer_goes_on_ordering():
    game = do(bar("EHC/.R."), "liri" * 3)
    assert game.rewards()[0, 0] == 15
    assert game.can_act().all()


@pytest.mark.parametrize(
    ("start", "keys", "after"),
    [
        ("H.RC", "rl", ".HRC"),  # the human wins a contested cell
        ("RH.C", "rr", ".RHC"),  # the robot enters the cell just left
        ("HR.C", "rr", "H.RC"),  # but not the other way round
        ("HR.C", "rl", "HR.C"),
    ],
)
def test_in_a_joint_step_the_human_goes_first(start, keys, after):
    game = bar(start)
    game.step(np.array([[KEYS[key] for key in keys]]))
    assert drawn(game) == after


def test_the_robot_can_take_what_the_human_puts_down_in_the_same_step():
    game = do(give(bar("HTRC"), "orange"), "l", ROBOT)
    game.step(np.array([[the.INTERACT, the.INTERACT]]))
    assert (drawn(game), pose(game, ROBOT)[0]) == ("HTRC", "orange")


def test_the_robot_waits_for_free_until_the_human_moves():
    game = bar("H.RC", moves=3)
    for _ in range(3):
        do(game, ".", ROBOT)
        assert game.can_act().tolist() == [[True, False]]
        do(game, ".")
    assert game.moves_left.tolist() == [[0, 3]]
    assert not do(game, "...", ROBOT).can_act().any()


def test_a_stay_that_crosses_the_humans_move_does_not_put_the_robot_to_sleep():
    game = do(bar("H.RC"), "r")
    assert do(game, ".", ROBOT).can_act()[0, ROBOT]


@pytest.mark.parametrize("level", LEVELS)
def test_at_any_speeds_play_goes_on_until_both_have_used_every_move(level):
    game, rng = JuicedGame(JuicedOptions(level=level), 300), np.random.default_rng(0)
    schedule, lazy = Schedule(300, 2, random_speeds(rng, 300, 2, 100)), rng.random((300, 2))
    for _ in range(3 * game.level.moves):
        actions = rng.integers(6, size=(300, 2)) * (rng.random((300, 2)) > lazy)
        game.step(np.where(schedule.next(game.can_act()), actions, NO_ACTION))
        for agent, role in enumerate(game.roles):
            for field in role.fields:
                values = game.observe(agent)[:, role.span(field.name)]
                assert field.low <= values.min() <= values.max() <= field.high
    assert (game.moves_left == 0).all()


@pytest.mark.parametrize("level", LEVELS)
def test_the_robot_and_the_picture_learn_nothing_of_the_order_from_the_game(level):
    game, rng = JuicedGame(JuicedOptions(level=level), 2), np.random.default_rng(1)
    for _ in range(20):
        game.reset(rng)
        game.orders[:] = 0, 1
        assert not np.array_equal(*game.observe(HUMAN))
        while game.can_act().any():
            assert np.array_equal(*game.observe(ROBOT))
            game.move(rng.choice(np.flatnonzero(game.can_act()[0])), rng.integers(6))
        assert game.picture(0) == game.picture(1)


def test_a_serving_does_not_show_whether_it_was_right():
    right, wrong = (do(give(bar("HCR", order), "apple"), "i") for order in (0, 1))
    assert right.picture() == wrong.picture()
    assert np.array_equal(right.observe(ROBOT), wrong.observe(ROBOT))


@pytest.mark.parametrize(
    ("level", "wanted"), [("standin", "an orange."), ("chain", "orange juice.")]
)
def test_the_briefing_tells_the_human_the_order(level, wanted):
    game = JuicedGame(JuicedOptions(level=level))
    game.orders[:] = 1
    assert f"wants {wanted}" in game.briefing(HUMAN, game.observe(HUMAN)[0])
    assert "orange" not in game.briefing(ROBOT, game.observe(ROBOT)[0])


def test_every_entity_but_floor_has_looks_of_its_own():
    game = bar(".#aouvwTbpUV/WJKLAO12CHR./EF..........")
    things = game.picture().things
    assert len({thing.glyph for thing in things}) == len(things) == 24


def test_a_reserved_cell_can_be_neither_entered_nor_filled():
    game = give(bar("H.RC"), "apple")
    assert game.target(HUMAN, np.array([the.RIGHT])) == 1
    game.reserved[1] = True
    assert game.target(HUMAN, np.array([the.RIGHT])) == 0
    assert drawn(do(game, "ri")) == "H.RC"


def test_real_robots_start_where_they_stand_and_the_fruit_makes_way():
    game = bar("Ha.R/##.C")
    game.reset(np.random.default_rng(0), np.array([1, 6]))
    assert drawn(game) == "aH../##RC"
    with pytest.raises(UserError, match=r"\[1, 0\]"):
        game.reset(np.random.default_rng(0), np.array([4, 0]))


def test_the_choice_holds_the_level_itself():
    game = JuicedGame(JuicedOptions(level="chain"))
    assert game.choice.options["level"]["map"].startswith("J.R.U\n")
    assert make_built_in_game(game.choice).level == game.level
