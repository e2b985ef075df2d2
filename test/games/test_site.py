import pytest

from icl_robot.errors import UserError
from icl_robot.games.catalogue import make_game
from icl_robot.games.site import site_of
from icl_robot.policy.file import Policy
from icl_robot.settings.choice import Choice


def game(name, **options):
    return make_game(Choice(name=name, **options))


def test_a_policy_is_refused_a_level_that_looks_alike_but_is_another():
    level = game("juiced").choice.options["level"]
    policy = Policy.load("juice_robot")
    policy.check_fits(game("juiced", level=level), 1)
    swapped = level | {"map": level["map"].translate(str.maketrans("aoAOEF12bp", "oaOAFE21pb"))}
    with pytest.raises(UserError, match=r"another map: row \d of level.map was"):
        policy.check_fits(game("juiced", level=swapped), 1)
    with pytest.raises(UserError, match=r"level\.pay\.fruit was 1\.0, and here it is 0\.0"):
        policy.check_fits(game("juiced", level=level | {"pay": {"fruit": 0}}), 1)


def test_a_policy_is_refused_walls_that_it_never_met_unless_it_reads_any_map():
    with pytest.raises(UserError, match=r"walls was \[\], and here it is \[\[3, 3\]\]"):
        Policy.load("coin_icl").check_fits(game("coin", walls=[[3, 3]]), 0)
    Policy.load("warehouse").check_fits(game("warehouse", layout="large"), 0)


def test_a_site_is_its_map_whatever_the_fleet_or_the_order_of_its_walls():
    small, medium = (site_of(game("warehouse", layout=name)) for name in ("small", "medium"))
    assert site_of(game("warehouse", layout="small", robots=2)) == small != medium
    walls = [[1, 2], [3, 4]]
    assert site_of(game("coin", walls=walls)) == site_of(game("coin", walls=walls[::-1]))
