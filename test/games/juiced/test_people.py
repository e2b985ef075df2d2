"""The scripted people, and the shipped robots with them."""

import json
from functools import cache

import numpy as np
import pytest
from belief_probe import watch

from icl_robot.evaluation.play import Conditions, PolicyPlayer, play
from icl_robot.games.juiced import entities as the
from icl_robot.games.juiced.game import JuicedGame, JuicedOptions
from icl_robot.games.juiced.people import PEOPLE, ScriptedPerson
from icl_robot.games.players import Player
from icl_robot.policy.file import Policy

SHIPPED = {"standin": "juice", "memory": "juice_memory", "chain": "juice_chain"}
load = cache(Policy.load)


class Idle(Player):
    def act(self, turn):
        return np.zeros(len(turn.boards), int)


def alone(level, person):
    game = JuicedGame(JuicedOptions(level=level), 60)
    game.seeded_reset(0, 0)
    play(game, [person, Idle()], 0)
    return game


@pytest.mark.parametrize("level", SHIPPED)
@pytest.mark.parametrize("name", ["direct_person", "wrong_way_person"])
def test_a_person_with_time_enough_serves_once(level, name):
    assert (alone(level, PEOPLE[name]()).served == [1, 0]).all()


def test_people_differ_as_their_names_say():
    games = {
        name.removesuffix("_person"): alone("standin", make()) for name, make in PEOPLE.items()
    }
    apples = games["direct"].orders == 0
    first = {name: set(game.human_moves[apples, 0]) for name, game in games.items()}
    assert first["direct"] == {the.DOWN, the.LEFT}
    assert first["wrong_way"] == first["hesitant"] == {the.RIGHT}
    assert first["pausing"] == {the.STAY, the.DOWN, the.LEFT}
    assert first["strolling"] == {the.UP, the.DOWN, the.LEFT, the.RIGHT}


def test_on_the_memory_level_a_person_leaves_no_trace_of_the_order():
    game = alone("memory", ScriptedPerson())
    assert set(game.orders) == {0, 1}
    assert (game.grid == game.grid[0]).all()
    assert (game.human_moves[:, 1:] == game.human_moves[0, 1:]).all()


@pytest.mark.parametrize("prefix", SHIPPED.values())
def test_the_shipped_pairs_serve_one_each(cli, prefix):
    result = cli("evaluate", f"{prefix}_human", f"{prefix}_robot", "--episodes", 200, "--json")
    assert json.loads(result.stdout)["mean_reward"] >= 1.99


@pytest.mark.parametrize("level", SHIPPED)
@pytest.mark.parametrize("speed_ratio", [0.1, 1, 10])
def test_the_shipped_robots_serve_scripted_people_and_never_guess(level, speed_ratio):
    robot, conditions = load(f"{SHIPPED[level]}_robot"), Conditions(speed_ratio=speed_ratio)
    for name, make in PEOPLE.items():
        seen = watch(make(), robot, 40, conditions)
        assert seen.took_fruit_early == 0, name
        # A known limit: see docs/juice-bar.md.
        if level != "memory" or name != "strolling_person":
            assert seen.robot_served >= 0.95, name


@pytest.mark.parametrize("prefix", SHIPPED.values())
def test_the_belief_is_even_until_the_human_interacts_and_then_sure(prefix):
    seen = watch(PolicyPlayer(load(f"{prefix}_human")), load(f"{prefix}_robot"), 20)
    assert 0.45 < seen.belief_at_first < 0.55
    assert 0.3 < seen.belief_before[0] <= seen.belief_before[1] < 0.7
    assert seen.belief_after > 0.95
    assert seen.took_fruit_early == 0
