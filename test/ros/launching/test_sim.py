import json
import os
import re
import signal
import sys
from functools import partial

import psutil
import pytest

from icl_robot.settings.shipped import find_config

pytestmark = pytest.mark.ros


def test_two_simulations_at_once_do_not_mix_and_touch_no_robots_files(graph, home):
    # A node that inherited this would wait for that server, and never find the others.
    inherited = graph.environment | {"ROS_DISCOVERY_SERVER": "127.0.0.1:1"}
    lines = graph.command("sim", "--fast", "--episodes", 12, env=inherited)
    whole = graph.command("sim", "coin_sim", "--fast", "--episodes", 150, "--json")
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
def test_a_signal_leaves_no_traceback_and_no_process(graph, tmp_path, signals, status):
    (tmp_path / "sitecustomize.py").write_text("import os; vars(os).pop('pidfd_open', None)")
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.getenv("PYTHONPATH")])])
    like_conda = graph.environment | {"PYTHONPATH": path}
    sim = graph.command("sim", "--episodes", 0, "--rates", "40,30", env=like_conda)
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
    assert "The node /sim/recorder was killed by SIGKILL" in sim.err()
    assert "episode 2" in sim.out()


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_eight_robots_fit_80_by_24_and_log_lines_scroll_above_the_board(graph, terminal):
    words = "sim", "warehouse_sim", "--robots", 8, "--episodes", 0, "--rates", 20
    sim = graph.command(*words, **terminal.options(graph.environment))
    graph.wait(lambda: terminal.shows(r"robot_7 .* \d\.\d"))
    for number in range(30):
        os.write(terminal.theirs, f"log line {number}\n".encode())
    rows = "".join(rf"robot_{robot} .*\n" for robot in range(8))
    whole = (
        rf"log line 29\n\s*Episode \d+\n╭─+╮\n(│.*│\n){{9}}╰─+╯\nrobot +now +last reward.*\n{rows}"
    )
    graph.wait(lambda: terminal.shows(whole))
    assert "…" not in terminal.text()
    terminal.type("\x03")
    graph.wait(lambda: terminal.shows(r"robot_7.*\nMean reward") and sim.poll() is not None)
    assert terminal.scrolls_whole()


@pytest.mark.parametrize("words", [("sim", "--episodes", 0), ("robot", "turtlebot3", "tb3_0")])
def test_ctrl_z_ends_every_node_instead_of_leaving_them_to_drive_on(graph, terminal, words):
    more = ("--domain", graph.domain) * (words[0] == "sim")
    run = graph.command(*words, *more, **terminal.options(graph.environment))
    graph.wait(lambda: {"floor", "watchdog"} & set(graph.node.get_node_names()))
    nodes = run.children()
    terminal.type("\x1a")
    graph.wait(lambda: terminal.shows("Ctrl-Z has ended the run") and run.poll() is not None)
    assert run.returncode == 128 + signal.SIGTSTP
    assert nodes
    assert all(map(gone, nodes))


def test_a_clean_exit_of_each_node_leaves_nothing_in_shared_memory(graph):
    from icl_robot.ros.launching.plan import plan
    from icl_robot.settings.scenario import LaunchRequest

    floor, *others = map(
        graph.start, plan(LaunchRequest(scenario="coin_sim", episodes=1, fast=True))
    )
    graph.wait(lambda: "episode 0" in others[-1].out())
    files = (each.path for node in others for each in node.open_files())
    segments = [path for path in files if re.fullmatch(r"/dev/shm/fast[a-z]+_[0-9a-f]+_el", path)]
    assert len(segments) >= len(others)
    for node in others:
        node.terminate()
    assert {graph.exit_status(node) for node in (floor, *others)} == {0}
    assert not list(filter(os.path.exists, segments))


def test_the_floors_state_has_names_and_a_stamp_and_nodes_log_their_settings(graph):
    from diagnostic_msgs.msg import DiagnosticArray

    from icl_robot.ros.launching.plan import plan
    from icl_robot.settings.scenario import LaunchRequest

    floor, *others = plan(LaunchRequest(scenario="coin_sim", episodes=0, rates=(20,)))
    floor.parameters["colour"] = "red"
    running = graph.start(floor, "info")
    states = graph.listen(DiagnosticArray, "/sim/floor/state")
    assert graph.wait(lambda: states)[0].status[0].message.startswith("Waiting to start episode 0")
    assert states[0].header.stamp.sec > 0
    assert re.search("does not have: colour.*Settings: game=.* seed=0 ", running.err(), re.S)
    others[0].parameters["rate"] = 3
    mistaken = graph.start(others[0])
    assert graph.exit_status(mistaken) == 2
    assert "no parameter 'rate'. Did you mean 'rate_hz'?" in mistaken.err()
    del others[0].parameters["rate"]
    for node in others:
        graph.start(node)

    def last_move():
        return {each.key: each.value for each in states[-1].status[1].values}["last_move"]

    assert graph.wait(last_move) in ("up", "down", "left", "right", "stay")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--policy", "warehouse"], "for the game 'warehouse', not 'coin'"),
        (["--rates", "4,-1"], "-1 is not a valid rate"),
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
