import numpy as np
import pytest

from icl_robot.errors import UserError
from icl_robot.games.actions import Box, Discrete, JointActions, MultiDiscrete, acting
from icl_robot.games.role import Role
from icl_robot.policy.sampling import draw
from icl_robot.runtime.protocol import ACKNOWLEDGE, Action
from icl_robot.settings.base import parse

N = 20_000
DRAWS = draw(0, 0, np.arange(N, dtype=np.uint64), np.zeros(N, np.uint64))
VELOCITY = Box(("v", "w"), ((0, 0.5), (None, None)))
SWITCHES = MultiDiscrete(("arm", "lamp"), (3, 2))


def test_several_choices_are_drawn_independently_with_the_probabilities_that_they_state():
    scores = np.tile(np.log([0.5, 0.3, 0.2, 0.9, 0.1]), (N, 1))
    actions = SWITCHES.pick(scores, "sample", DRAWS)
    _, first, counts = np.unique(actions, axis=0, return_index=True, return_counts=True)
    expected = np.outer([0.5, 0.3, 0.2], [0.9, 0.1]).ravel()
    assert counts / N == pytest.approx(expected, abs=0.01)
    assert np.exp(SWITCHES.log_prob(scores, actions))[first] == pytest.approx(expected)


def test_a_vector_is_gaussian_and_then_clipped():
    scores = np.tile([0.5, -3, 0, np.log(2)], (N, 1))
    v, w = VELOCITY.pick(scores, "sample", DRAWS).T
    assert (w.mean(), w.std(), np.corrcoef(v, w)[0, 1]) == pytest.approx((-3, 2, 0), abs=0.04)
    assert (v.min(), v.max(), np.mean(v == 0.5)) == pytest.approx((0, 0.5, 0.5), abs=0.01)
    assert VELOCITY.pick(np.array([[0.7, -9]]), "argmax", 0).tolist() == [[0.5, -9]]


@pytest.mark.parametrize("space", [Discrete("abcd"), SWITCHES, VELOCITY])
def test_a_robot_alone_picks_what_a_batch_picks_and_rounding_explains_nothing_else(space):
    scores = np.random.default_rng(0).normal(size=(50, space.score_size("sample")))
    batch = space.pick(scores, "sample", DRAWS[:50])
    for row, chance, action in zip(scores, DRAWS.tolist(), batch, strict=False):
        assert (space.pick(row[None], "sample", chance)[0] == action).all()
        assert space.could_pick(row, np.full_like(row, 1e-6), "sample", chance, action)
        other = space.value((action + 1) % 2)
        assert not space.could_pick(row, np.full_like(row, 1e-6), "sample", chance, other)


def test_random_actions_keep_to_masks_and_bounds():
    chosen = SWITCHES.random(DRAWS, np.array([[1, 0, 1, 0, 1]]))
    assert np.unique(chosen, axis=0).tolist() == [[0, 1], [2, 1]]
    assert all(VELOCITY.contains(VELOCITY.value(each)) for each in VELOCITY.random(DRAWS[:100]))


@pytest.mark.parametrize("action", [3, ACKNOWLEDGE, (-1.0,), (0.25, -1.0)])
def test_an_action_travels_whole_and_a_vector_of_minus_one_is_no_acknowledgement(action):
    sent = Action(7, 1, 2, 3, 0, action)
    assert Action.unpack(*sent.pack()) == sent


@pytest.mark.parametrize("tail", [(2, 0.5), (1, np.nan), (1, np.inf), (0,)])
def test_a_vector_that_is_cut_off_or_not_finite_is_refused(tail):
    with pytest.raises(UserError, match="An action has"):
        Action.unpack((1, 7, 1, 2, 3, 0, *tail), 7)


def test_agents_with_different_spaces_share_a_step():
    joint = JointActions([Discrete("ab"), VELOCITY, SWITCHES], boards=2)
    joint.put(0, 0, 1)
    joint.put(slice(None), 1, (0.5, -1.0))
    assert acting(joint.array).tolist() == [[True, True, False], [False, True, False]]
    assert joint.moves(0) == [(0, 1), (1, (0.5, -1.0))]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"action_sizes": [2]}, "has 1 entries, but there are 2"),
        ({"action_sizes": [2, 2], "action_bounds": [[0, 1], [0, 1]]}, "not both"),
        ({"action_bounds": [[1, 0], [0, 1]]}, "Swap them"),
        ({"action_bounds": [[0, 1], [0, 1]], "idle_action": 0}, "not among the actions"),
        ({"action_bounds": [[0, 1], [0, 1]], "idle_action": [0, 2]}, "not among the actions"),
        ({"mask_field": "x"}, "a flag for each of the 2"),
    ],
)
def test_a_role_whose_actions_make_no_sense_is_refused(more, message):
    with pytest.raises(UserError, match=message):
        parse(Role, {"name": "r", "fields": [{"name": "x"}], "actions": ["a", "b"], **more}, "r")
