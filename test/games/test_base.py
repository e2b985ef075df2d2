import numpy as np
import pytest

from icl_robot.games.base import NO_ACTION, Game
from icl_robot.games.catalogue import make_game
from icl_robot.settings.choice import Choice


@pytest.mark.parametrize("choice", [Choice(name="coin"), Choice(name="warehouse", robots=8)])
def test_a_step_of_many_equals_one_agent_at_a_time_and_any_boards_can_be_observed(choice):
    rng, (whole, single) = np.random.default_rng(0), (make_game(choice, 20) for _ in range(2))
    for game in (whole, single):
        game.seeded_reset(0, 0)
        game.assign_goals(np.random.default_rng(1))
    while (can_act := whole.can_act()).any():
        acting = can_act & (rng.random(can_act.shape) < 0.7)
        actions = np.where(acting, rng.integers(5, size=acting.shape), NO_ACTION)
        whole.step(actions)
        for agent in range(single.agents):
            single.step(np.where(np.arange(single.agents) == agent, actions, NO_ACTION))
        agents, boards = np.nonzero(can_act.T)
        assert (whole.observe_at(boards, agents) == Game.observe_at(single, boards, agents)).all()
    assert (whole.rewards() == single.rewards()).all()
