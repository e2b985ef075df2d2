"""The floor and the agent as real nodes, started one by one."""

import signal
import sys
from functools import partial

import pytest
from made_policies import GAME, ROLE, recurrent_policy

from icl_robot.games.catalogue import make_game
from icl_robot.ros.launching.node_plan import NodePlan
from icl_robot.runtime.controller import Controller
from icl_robot.runtime.grid.rerun import rerun
from icl_robot.runtime.protocol import (
    Action,
    EstimatorUpdate,
    FloorInfo,
    Identity,
    Observation,
    Result,
    Status,
)
from icl_robot.settings.choice import Choice

pytestmark = pytest.mark.ros
pytest.importorskip("rclpy")

from builtin_interfaces.msg import Time  # noqa: E402
from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from lifecycle_msgs.msg import State, Transition  # noqa: E402
from lifecycle_msgs.srv import ChangeState, GetState  # noqa: E402
from rcl_interfaces.srv import SetParameters  # noqa: E402
from rclpy.parameter import Parameter  # noqa: E402
from rosgraph_msgs.msg import Clock  # noqa: E402
from std_msgs.msg import Empty, Float64MultiArray, String  # noqa: E402
from std_srvs.srv import Trigger  # noqa: E402

from icl_robot.ros import messages  # noqa: E402


def agent(robot=0, **parameters):
    given = {"policy": "coin_icl", "robot": robot} | parameters
    return NodePlan("agent_node", "agent", f"/robot_{robot}", given)


def floor(**parameters):
    return NodePlan("floor_node", "floor", "/", {"game": "coin"} | parameters)


def protocol(graph, kind, topic):
    return graph.listen(
        Float64MultiArray, topic, lambda each: kind.unpack(*messages.contents(each))
    )


def results(graph):
    return graph.listen(String, "/floor/results", lambda each: messages.from_text(Result, each))


def set_parameter(graph, node, name, value):
    change = [Parameter(name, value=value).to_parameter_msg()]
    return graph.call(SetParameters, f"{node}/set_parameters", parameters=change).results[0]


def test_every_move_and_reward_over_ros_is_what_the_policy_and_the_game_give_offline(
    graph, tmp_path
):
    policy, heard = recurrent_policy(tmp_path / "recurrent.onnx"), results(graph)
    seen = [protocol(graph, Observation, f"/robot_{robot}/observation") for robot in range(2)]
    acted = [protocol(graph, Action, f"/robot_{robot}/action") for robot in range(2)]
    estimator_updates = graph.listen(DiagnosticArray, "/robot_1/estimator", EstimatorUpdate.unpack)
    graph.start(agent(1, policy=str(policy.path), rate_hz=70, seed=5))
    graph.start(floor(seed=5))
    graph.start(agent(0, policy=str(policy.path), rate_hz=100, seed=5))
    graph.wait(lambda: heard and all(seen) and all(acted) and estimator_updates)
    first = heard[-1].episode + 2  # the probe hears every topic from here on
    graph.wait(lambda: min(estimator_updates[-1].episode, heard[-1].episode) > first + 5)

    game, checked = make_game(Choice(name="coin")), [r for r in heard if 0 <= r.episode - first < 5]
    assert len(checked) == 5
    for result in checked:
        list(rerun(game, 5, result))
        assert result.rewards == tuple(game.rewards()[0])
        assert (result.episode, result.rewards[1]) in [
            estimator_update[1:3] for estimator_update in estimator_updates
        ]
        for robot in range(2):
            offline, values = (
                Controller(policy, 5, robot),
                {o.number: o.values for o in seen[robot]},
            )
            offline.reset(result.episode)
            answered = {a.step: a.number for a in acted[robot] if a.episode == result.episode}
            applied = [action for mover, action in result.moves if mover == robot]
            assert applied == [offline.act(values[answered[step]]) for step in range(10)]


def test_play_goes_on_past_a_stalled_agent_a_killed_one_and_a_killed_floor(graph):
    heard, plans = (
        results(graph),
        [floor(move_timeout_s=1), agent(0, rate_hz=50), agent(1, rate_hz=50)],
    )
    first_floor, _, second = map(graph.start, plans)

    def next_episode(end, fits=lambda result: True):
        heard.clear()
        return graph.wait(lambda: [each for each in heard if each.end == end and fits(each)])[0]

    old_run = next_episode("ended").run
    second.send_signal(signal.SIGSTOP)
    # Frozen inside a lock of Fast DDS, it can hold the others up for the first second or two.
    next_episode("timed_out", lambda result: sum(mover == 0 for mover, _ in result.moves) == 10)
    second.kill()
    graph.start(plans[2])
    next_episode("ended")
    first_floor.kill()
    first_floor.wait()
    graph.start(plans[0])
    assert next_episode("ended", lambda result: result.run != old_run).score.episodes >= 1


def test_no_episode_is_used_up_before_simulated_time_begins(graph):
    heard, settings = results(graph), {"episodes": 1, "move_timeout_s": 0.1, "use_sim_time": True}
    process = graph.start(floor(**settings))
    graph.meet(Float64MultiArray, "/floor/heartbeat")
    for robot in range(2):
        heart = graph.node.create_publisher(Empty, f"/robot_{robot}/heartbeat", 1)
        graph.node.create_timer(0.1, partial(heart.publish, Empty()))
    reports = graph.listen(DiagnosticArray, "/diagnostics", lambda each: each.status[0].message)
    graph.wait(lambda: heard or len(reports) > 2)
    assert (heard, "Waiting for /clock" in process.err()) == ([], True)
    clock = graph.node.create_publisher(Clock, "/clock", 1)
    graph.wait(lambda: clock.publish(Clock(clock=Time(sec=1))) or heard)
    assert heard[0].episode == 0


def test_the_agent_has_a_lifecycle_and_checks_its_parameters(graph):
    process, name = graph.start(agent(autostart=False, policy="nowhere.onnx")), "/robot_0/agent"

    def change(transition):
        return graph.call(ChangeState, f"{name}/change_state", transition=Transition(id=transition))

    def state():
        return graph.call(GetState, f"{name}/get_state").current_state.id

    assert state() == State.PRIMARY_STATE_UNCONFIGURED
    assert not change(Transition.TRANSITION_CONFIGURE).success
    assert set_parameter(graph, name, "policy", "coin_icl").successful
    for _ in range(2):
        assert change(Transition.TRANSITION_CONFIGURE).success
        assert change(Transition.TRANSITION_ACTIVATE).success
        assert state() == State.PRIMARY_STATE_ACTIVE
        assert not change(Transition.TRANSITION_CONFIGURE).success
        assert set_parameter(graph, name, "rate_hz", 10).successful
        assert "-1 is not a valid rate" in set_parameter(graph, name, "rate_hz", -1.0).reason
        assert not set_parameter(graph, name, "policy", "coin_best").successful
        assert change(Transition.TRANSITION_DEACTIVATE).success
        assert change(Transition.TRANSITION_CLEANUP).success
    assert not [each for each in process.memory_maps() if "libtorch" in each.path]
    assert "nowhere.onnx" in process.err()
    assert "Traceback" not in process.err()


def test_an_agent_refuses_bad_observations_remembers_good_ones_and_can_be_reset(graph, home):
    publisher, acted = (
        messages.ArrayPublisher(graph.node, "/robot_0/observation"),
        protocol(graph, Action, "/robot_0/action"),
    )
    identities = graph.listen(
        String, "/robot_0/policy", lambda each: messages.from_text(Identity, each), messages.LATCHED
    )
    process = graph.start(agent())
    good = Observation(ROLE.layout_id, 1, 0, 1, 0, Status.MOVE, 0.0, GAME.observe(0)[0] * 1.0)
    sending = [good._replace(values=good.values * float("nan"))]
    graph.node.create_timer(0.05, lambda: publisher.send(sending[-1]))
    graph.wait(lambda: "nan in its field 'grid'" in process.err())
    assert not acted
    sending.append(good)
    graph.wait(lambda: acted)
    sending.append(good._replace(number=2, status=Status.ENDED, reward=1000.0))
    graph.wait(lambda: sum(each.action == -1 for each in acted) > 2)
    process.terminate()
    assert graph.exit_status(process) == 0

    graph.start(agent())
    trained, restored = (
        each.table for each in graph.wait(lambda: len(identities) == 2 and identities)
    )
    assert sum(restored.counts) == sum(trained.counts) + 1
    assert graph.call(Trigger, "/robot_0/reset_estimator").success
    assert graph.wait(lambda: identities[2:])[0].table == trained
    assert (home / ".local/state/icl_robot/robot_0.estimator.json").is_file()


def test_an_agent_shows_its_state_by_name_and_forgets_on_another_map(graph, home):
    publisher = messages.ArrayPublisher(graph.node, "/robot_0/observation")
    infos = graph.node.create_publisher(String, "/floor/info", messages.LATCHED)
    info = FloorInfo(run=1, game={"name": "coin"}, robots=["robot_0"], seed=0, episodes=0, site="a")
    infos.publish(messages.to_text(info))
    states = graph.listen(
        DiagnosticArray,
        "/robot_0/agent/state",
        lambda each: {g.name: {v.key: v.value for v in g.values} for g in each.status},
        qos=10,
    )
    process, stored = graph.start(agent()), home / ".local/state/icl_robot/robot_0.estimator.json"
    move = Observation(ROLE.layout_id, 1, 0, 1, 0, Status.MOVE, 0.0, GAME.observe(0)[0] * 1.0)
    sending = [move]
    graph.node.create_timer(0.05, lambda: publisher.send(sending[-1]))
    graph.wait(lambda: states and "observation" in states[-1])
    assert states[-1]["decision"]["action"] in ROLE.actions
    assert list(states[-1]["observation"]) == [field.name for field in ROLE.fields]
    sending.append(move._replace(number=2, status=Status.ENDED, reward=7.0))
    graph.wait(lambda: "estimate" in states[-1] and stored.exists())
    assert states[-1]["estimate"]["reward"] == "7"

    graph.wait(lambda: '"site":"a"' in stored.read_text())
    infos.publish(messages.to_text(info.model_copy(update={"site": "b"})))
    graph.wait(lambda: "learned on another map" in process.err() and "estimate" not in states[-1])
    assert [path.suffix for path in stored.parent.iterdir()] == [".aside-1"]


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (agent(rate_hz=-2), "-2 is not a valid rate"),
        (agent(rate_hx=2), "Did you mean 'rate_hz'"),
        (agent(policy="nowhere.onnx"), "nowhere.onnx"),
        (agent(state_folder="~nobody_here/state"), "home directory of an unknown user"),
        (floor(closed_goals=[]), "an empty list"),
        (floor(game=1, **{"game.moves": 3}), "game.name is 1"),
        (floor(**{"game.movse": 3}), "Did you mean 'moves'"),
    ],
)
def test_a_bad_parameter_ends_a_node_with_one_message(graph, plan, message):
    process = graph.start(plan)
    assert graph.exit_status(process) == 2
    assert message in process.err()
    assert process.err().count("\n") == 1


STUCK = """
import ctypes, sys, rclpy
from icl_robot.node import main
rclpy.try_shutdown = lambda: ctypes.PyDLL(None).sleep(600)  # with the GIL, as Fast DDS hangs
main("floor_node", sys.argv)
"""


@pytest.mark.parametrize(("game", "status"), [("coin", 0), ("coni", 2)])
def test_a_node_that_is_stuck_in_leaving_ros_ends_with_its_own_status(graph, game, status):
    process = graph.run(sys.executable, "-c", STUCK, "--ros-args", "-p", f"game:={game}")
    graph.wait(lambda: process.err())  # that the robots are silent, or that there is no such game
    process.terminate()
    assert graph.exit_status(process) == status


def test_a_second_floor_refuses_to_start_and_a_dock_can_be_closed_in_the_first(graph):
    first, heard = graph.start(floor(game="{name: warehouse, robots: 2}")), results(graph)
    assert "no dock 7" in set_parameter(graph, "/floor", "closed_goals", [7]).reason
    assert set_parameter(graph, "/floor", "closed_goals", [0, 1]).successful
    second = graph.start(floor())
    assert graph.exit_status(second) == 2
    assert "already running" in second.err()
    for robot in range(2):
        graph.start(agent(robot, policy="warehouse", rate_hz=100))
    assert graph.wait(lambda: heard)[0].rewards == (0, 0)
    assert first.poll() is None
