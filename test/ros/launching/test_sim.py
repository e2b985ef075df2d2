import json
import os
import pty
import re
import select
import shutil
import signal
import sys
from functools import partial
from importlib.util import find_spec

import psutil
import pytest

from icl_robot.settings.shipped import find_config, share

pytestmark = pytest.mark.ros


def test_two_simulations_at_once_do_not_mix_and_touch_no_robots_files(graph, home):
    inherited = graph.environment | {"ROS_STATIC_PEERS": "127.0.0.1"}
    lines = graph.command("sim", "--fast", "--episodes", 12, env=inherited)
    whole = graph.command("sim", "coin_sim", "--fast", "--episodes", 150, "--json")
    # Until it has become a node, a child still shows its parent's environment.
    nodes = graph.wait(
        lambda: [each for each in lines.children() if "--ros-args" in each.cmdline()]
    )
    assert "ROS_STATIC_PEERS" not in graph.wait(nodes[0].environ)
    assert (graph.exit_status(lines), graph.exit_status(whole)) == (0, 0)
    domains = {int(re.search(r"ROS_DOMAIN_ID=(\d+)", each.err())[1]) for each in (lines, whole)}
    assert len(domains - {graph.domain}) == 2
    *episodes, summary = lines.out().splitlines()
    assert [line.partition(":")[0] for line in episodes] == [f"episode {n}" for n in range(12)]
    assert episodes[-1].count("sigma") == 2
    assert summary.endswith("over 12 episodes.")
    result = json.loads(whole.out())
    assert (result["episodes"], result["cut_short"]) == (150, 0)
    assert result["mean_reward"] > 17
    assert not (home / ".local").exists()


def test_garbled_messages_are_dropped_and_the_run_goes_on(graph, tmp_path):
    from diagnostic_msgs.msg import DiagnosticArray
    from std_msgs.msg import Float64MultiArray, String

    (scenario := tmp_path / "[old] coins.yaml").write_text(find_config("coin_sim").read_text())
    sim = graph.command(
        "sim", scenario.name, "--episodes", 0, "--rates", 50, "--domain", graph.domain, cwd=tmp_path
    )
    garbled = {
        "floor/results": String(data="{"),
        "robot_0/estimator": DiagnosticArray(),
        "robot_1/action": Float64MultiArray(),
    }
    for topic, message in garbled.items():
        publisher = graph.node.create_publisher(type(message), f"/sim/{topic}", 1)
        graph.node.create_timer(0.1, partial(publisher.publish, message))
    graph.wait(lambda: all(f"on {topic} was dropped" in sim.err() for topic in garbled))
    played = sim.out().count("episode")
    graph.wait(lambda: sim.out().count("episode") > played)


@pytest.mark.parametrize(
    ("signals", "status"),
    [([signal.SIGINT] * 2, 130), ([signal.SIGTERM], 143), ([signal.SIGKILL], -9)],
)
def test_a_signal_leaves_no_traceback_and_no_process(graph, signals, status):
    sim = graph.command("sim", "--episodes", 0, "--rates", "40,30")
    graph.wait(lambda: "episode 0" in sim.out())
    nodes = sim.children()
    for number in signals:
        sim.send_signal(number)
    assert graph.exit_status(sim) == status
    graph.wait(lambda: all(gone(node) for node in nodes))
    assert len(nodes) == 4
    assert "Traceback" not in sim.err()
    assert "Mean reward" in sim.out()


def test_a_run_that_fails_because_its_recorder_was_killed_says_so(graph, tmp_path):
    sim = graph.command("sim", "--episodes", 3, "--rates", 10, "--record", tmp_path / "bag")
    graph.wait(lambda: "episode 0" in sim.out())
    sim.node("recorder").kill()
    assert graph.exit_status(sim) == 1
    assert "The recorder did not end cleanly: it was killed by SIGKILL" in sim.err()
    assert "episode 2" in sim.out()


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_terminal_gets_a_live_board_with_each_robots_table(graph):
    ours, theirs = pty.openpty()
    shown = bytearray()

    def ended():
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 65536))
        return sim.poll() is not None

    environment = graph.environment | {"TERM": "xterm-256color", "COLUMNS": "120"}
    words = ["sim", "warehouse_sim", "--robots", 3, "--episodes", 2, "--rates", 30]
    sim = graph.command(*words, stdout=theirs, env=environment)
    graph.wait(ended)
    ended()
    for descriptor in (ours, theirs):
        os.close(descriptor)
    assert sim.returncode == 0, sim.err()
    for text in (
        "Episode 1 (2 of 2 played)",
        "███",
        "robot_2",
        "sigma",
        "internal",
        "mu by goal",
        "Mean reward",
    ):
        assert text in shown.decode()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--policy", "warehouse"], "for the game 'warehouse', not 'coin'"),
        (["--rates", "4,-1"], "-1 is no rate"),
        (["--episodes", "-1"], "episodes is -1"),
        (["coin_sin"], "Did you mean 'coin_sim'"),
        (["warehouse_sim", "--robots", "40"], "less than or equal to 16"),
    ],
)
def test_a_mistake_is_found_before_any_node_starts(cli, words, message):
    result = cli("sim", *words)
    assert result.exit_code == 2
    assert message in result.stderr


def test_without_rclpy_the_message_names_what_still_works(graph):
    hidden = "import sys; sys.modules['rclpy'] = None; from icl_robot.cli.main import main; main()"
    sim = graph.run(sys.executable, "-c", hidden, "sim")
    assert graph.exit_status(sim) == 2
    assert "Without ROS you can still use train" in sim.err()


@pytest.mark.skipif(
    not (find_spec("launch_ros") and shutil.which("ros2")), reason="needs launch_ros"
)
def test_ros2_launch_plays_the_episodes_and_exits(graph):
    launch = graph.run(
        "ros2", "launch", share() / "launch/coin_sim.launch.py", "episodes:=3", "fast:=true"
    )
    assert graph.exit_status(launch) == 0
    assert "over 3 episodes" in launch.out()
