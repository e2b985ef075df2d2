import numpy as np
import pytest

from icl_robot.errors import UserError
from icl_robot.games.catalogue import make_game
from icl_robot.games.coin import boards
from icl_robot.games.coin.game import ACTIONS, FIRST_COIN, WALL, CoinGame, CoinOptions
from icl_robot.games.schedule import Schedule
from icl_robot.settings.choice import Choice


def on_board(text, colours="ab", **options):
    rows = text.split("/")
    game = CoinGame(CoinOptions(rows=len(rows), columns=len(rows[0]), **options))
    boards.place(game, [boards.Board(board=text, colours=tuple(colours))])
    return game


def field(game, agent, name):
    return game.observe(agent)[0, game.roles[0].span(name)].tolist()


@pytest.mark.parametrize(("rows", "columns", "coins", "moves"), [(8, 8, 4, 10), (3, 5, 2, 14)])
def test_it_matches_openspiel_move_for_move(rows, columns, coins, moves):
    pyspiel = pytest.importorskip("pyspiel")
    sizes = {"rows": rows, "columns": columns}
    theirs = pyspiel.load_game(
        "coin_game", sizes | {"num_coins_per_color": coins, "episode_length": 2 * moves}
    )
    rng, states = np.random.default_rng(0), [theirs.new_initial_state() for _ in range(100)]

    def board(state):
        return "/".join(line[1:-1] for line in str(state).split("\n") if line[:1] == "|").replace(
            " ", "."
        )

    for state in states:
        while state.is_chance_node():
            state.apply_action(rng.choice(state.legal_actions()))
    ours = CoinGame(CoinOptions(coins_per_colour=coins, moves=moves, **sizes), len(states))
    starts = [
        boards.Board(board=board(state), colours=["abc"[i] for i in state.history()[:2]])
        for state in states
    ]
    boards.place(ours, starts)
    for turn in range(2 * moves):
        assert ours.can_act()[:, turn % 2].all()
        actions = np.full((len(states), 2), -1)
        actions[:, turn % 2] = rng.integers(5, size=len(states))
        ours.step(actions)
        for state, action in zip(states, actions[:, turn % 2], strict=True):
            state.apply_action(action)
        assert [each["board"] for each in boards.describe(ours)] == list(map(board, states))
    assert not ours.can_act().any()
    assert all(state.is_terminal() for state in states)
    assert ours.rewards().tolist() == [state.returns() for state in states]


def test_walls_the_partner_and_reserved_cells_block():
    game = on_board(".#../.01./....", coins_per_colour=1)
    game.reserved[9] = True
    targets = [game.target(0, np.array([action]))[0] for action in range(len(ACTIONS))]
    assert targets == [5, 5, 4, 5, 5]


def test_nothing_is_starts_on_a_wall_or_under_a_given_position():
    game = CoinGame(CoinOptions(rows=4, columns=4, walls=[(0, 0), (2, 1)]), 50)
    game.reset(np.random.default_rng(0), np.array([3, 15]))
    grid = game.observe(0)[:, :16]
    assert (grid[:, [0, 9]] == WALL).all()
    assert (game.positions == [3, 15]).all()
    assert ((grid >= FIRST_COIN).sum(axis=1) == 12).all()


def test_an_observation_does_not_tell_the_partners_colour():
    views = [
        on_board("0a.b/c..1", colours, coins_per_colour=1).observe(0) for colours in ("ab", "ac")
    ]
    assert (views[0] == views[1]).all()


def test_the_partner_aware_key_orders_my_coins_by_what_my_partner_gathered():
    game = on_board("0acc./1c.../.....", "ac")
    for _ in range(3):
        game.move(0, ACTIONS.index("right"))
    assert field(game, 0, "outcome") == [int("0102", 5)]
    assert field(game, 0, "partner_aware_outcome") == [int("1120", 5)]
    game.move(1, ACTIONS.index("right"))
    assert field(game, 0, "partner_aware_outcome") == [int("0120", 5)]
    assert game.rewards().tolist() == [[10, 10]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": 2, "columns": 2}, "need 14 cells"),
        ({"walls": [[8, 0]]}, "off the 8x8 board"),
        ({"movse": 3}, "Did you mean 'moves'"),
        ({"rows": 10**6}, "less than or equal to 64"),
    ],
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        make_game(Choice(name="coin", **options))


@pytest.mark.parametrize(
    ("speeds", "order"), [([1, 1], "01010101"), ([3, 1], "00010111"), ([1, 2], "10110100")]
)
def test_a_schedule_gives_moves_in_proportion_to_speed(speeds, order):
    schedule, left, seen = Schedule(1, 2, speeds), np.array([[4, 4]]), ""
    while left.any():
        acting = schedule.next(left > 0)
        left, seen = left - acting, seen + str(acting[0].argmax())
    assert seen == order
