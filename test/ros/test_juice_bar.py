"""The shipped juice bar, with real nodes."""

import json
import termios

import numpy as np
import pytest

from icl_robot.runtime.protocol import Extra, Observation, Status

pytestmark = pytest.mark.ros
UP, DOWN, RIGHT, LEFT = (f"\x1b[{letter}" for letter in "ABCD")


def listen(graph, topic, kind):
    from std_msgs.msg import Float64MultiArray

    from icl_robot.ros import messages

    return graph.listen(Float64MultiArray, topic, lambda m: kind.unpack(*messages.contents(m)))


def test_the_robot_serves_slow_people_whom_it_never_trained_with(graph):
    from juice_bar import play

    from icl_robot.games.juiced.people import PEOPLE

    seen = listen(graph, "/sim/robot/observation", Observation)
    told = listen(graph, "/sim/human/observation", Observation)
    beliefs = listen(graph, "/sim/robot/outputs/belief", Extra)
    served, results = play(graph, 10, (20, 200), tuple(PEOPLE))
    assert [result.end for result in results] == ["ended"] * 10
    assert served[:, 1].tolist() == [1] * 10

    from icl_robot.games.juiced.game import JuicedGame, JuicedOptions

    human, robot = JuicedGame(JuicedOptions()).roles
    orders = {each.episode: int(each.values[human.index("order")]) for each in told}
    untouched = [
        each
        for each in seen
        if not each.step and each.values[robot.index("partner_moves_left")] == 10
    ]
    assert {orders[each.episode] for each in untouched} == {0, 1}
    assert len({(each.values.tobytes(), each.reward) for each in untouched}) == 1
    last = {each.episode: each.values for each in beliefs}
    assert list(last) == list(range(10))
    assert all(belief[orders[episode]] > 0.95 for episode, belief in last.items())


def test_the_command_plays_the_surrogate_ten_times_slower_than_the_robot(graph):
    words = "--episodes", 1, "--rates", "10,100", "--json", "--domain", graph.domain
    run = graph.command("sim", "juice_sim", *words)
    assert graph.exit_status(run) == 0, run.err()
    assert json.loads(run.out())["mean_reward"] == 2


def test_a_person_at_a_terminal_takes_their_time_and_is_helped(graph, terminal, tmp_path):
    scenario = {
        "game": "juiced",
        "episodes": 1,
        "move_timeout_s": 3,
        "robots": [
            {"name": name, "policy": f"juice_{name}", "rate_hz": 20} for name in ("human", "robot")
        ],
    }
    (tmp_path / "bar.yaml").write_text(json.dumps(scenario))
    seen = listen(graph, "/sim/robot/observation", Observation)
    before = termios.tcgetattr(terminal.theirs)
    run = graph.command(
        *("sim", tmp_path / "bar.yaml", "--keyboard", "--domain", graph.domain),
        stdin=terminal.theirs,
        env=graph.environment | {"TERM": "xterm"},
    )

    def shown(pattern):
        return graph.wait(lambda: terminal.shows(pattern))

    order = shown("The customer wants an (apple|orange)")[1]
    shown("10 moves left, waiting")
    shown("C +customer")
    # The floor repeats itself four times a second, so this outlasts the timeout for a robot.
    graph.wait(lambda: sum(each.status is Status.WAIT for each in seen) > 16)
    assert len({each.values.tobytes() for each in seen}) == 1

    terminal.type(DOWN + {"apple": RIGHT + LEFT, "orange": LEFT + RIGHT}[order] + " ")
    shown(rf"belief:.*{order} \S+ (0\.9[5-9]|1\.00)")
    shown("You have served 0 and the robot 1")
    terminal.type("wdd" + UP + " \n")
    graph.wait(lambda: terminal.shows("1 of 1 played") and run.poll() is not None)
    assert (run.returncode, run.out()) == (0, "Mean reward 2.00 over 1 episode.\n"), run.err()
    assert termios.tcgetattr(terminal.theirs) == before
    assert np.isin([each.status for each in seen], [Status.TIMED_OUT, Status.ABORTED]).sum() == 0
