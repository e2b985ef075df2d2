"""The live view on a terminal of 80 by 24."""

from threading import Thread

import numpy as np
import pytest

from icl_robot.cli.view.footer import Footer
from icl_robot.cli.view.live_view import LiveView, Scene
from icl_robot.games.catalogue import make_game
from icl_robot.runtime.grid.floor import Floor
from icl_robot.runtime.protocol import Result
from icl_robot.settings.choice import Choice
from icl_robot.settings.nodes import FloorSettings, MonitorSettings


@pytest.fixture
def shown(terminal):
    """The screen with a game on it whose first episode has timed out."""

    def show(choice, **scene):
        game = make_game(choice)
        floor = Floor(game, FloorSettings(game=choice, pause_s=1))
        for robot in range(game.agents):
            floor.hear(robot, 0)
        floor.tick(0)
        (last,) = (each for each in floor.tick(10) if isinstance(each, Result))
        game.assign_goals(np.random.default_rng(0))
        settings = MonitorSettings(game=choice, robots=[agent.name for agent in floor.agents])
        with open(terminal.theirs, "w", encoding="utf-8", closefd=False) as file:
            view = LiveView(settings, Footer(file))
            drawing = Thread(target=view.draw, args=[Scene(5, game.picture(), last, **scene)])
            drawing.start()
            while drawing.is_alive():  # a terminal holds less than one view
                terminal.text()
        return terminal.text()

    return show


def test_the_largest_fleet_shows_its_whole_board_and_every_robot(shown):
    screen = shown(Choice(name="warehouse", robots=16))
    assert screen.count("│") == 2 * 11
    assert all(f"robot_{robot} to dock" in screen for robot in range(16))
    assert "…" not in screen


def test_an_episode_that_was_cut_short_says_why_and_the_floors_problem_shows(shown):
    screen = shown(Choice(name="coin"), problems="[red]robot_1 is disarmed.")
    assert "Episode 0 timed out. No move came from robot_0, robot_1 in time." in screen
    assert "Now: [red]robot_1 is disarmed." in screen


def test_a_board_that_is_too_large_is_cut_and_the_prompt_stays(shown):
    screen = shown(Choice(name="coin", rows=64, columns=64), prompt="Your move.")
    assert "more lines. Enlarge the terminal" in screen
    assert screen.endswith("Your move.\n")
