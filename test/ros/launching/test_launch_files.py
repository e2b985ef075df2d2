"""The launch files, alone and included in a user's own."""

import re
import shutil
import signal
from importlib.util import find_spec

import psutil
import pytest

from icl_robot.ros.launching.for_launch import place
from icl_robot.settings.scenario import LaunchRequest
from icl_robot.settings.shipped import share

needs_launch = pytest.mark.skipif(
    not (find_spec("launch_ros") and shutil.which("ros2")), reason="needs ros2 launch"
)


@pytest.mark.parametrize(
    ("part", "namespace", "pushed", "taken", "floors"),
    [
        ("simulation", None, "", [], "/sim"),
        ("simulation", None, "/lab", [], "/lab/sim"),
        ("simulation", None, "", ["/sim", "/sim_2"], "/sim_3"),
        ("simulation", "/mine", "/lab", [], "/mine"),
        ("robot", None, "", [], ""),
        ("robot", "tb3_0", "", [], ""),
        ("robot", None, "/tb3_0", [], ""),
        ("robot", "tb3_0", "/lab/tb3_0", [], "/lab"),
        ("robot", "lab", "/lab", [], "/lab"),
        ("robot", "lab", "/site", [], "/site/lab"),
        ("floor", "tb3_1", "/lab", [], "/lab"),
    ],
)
def test_namespaces_add_up_and_none_is_doubled(part, namespace, pushed, taken, floors):
    robot = "tb3_0" if part == "robot" else None
    request = LaunchRequest(scenario="turtlebot3", part=part, namespace=namespace, robot=robot)
    assert place(request, pushed, taken).namespace == floors


def test_a_robot_takes_its_name_from_its_namespace():
    assert place(LaunchRequest(scenario="turtlebot3", part="robot"), "/tb3_1", []).robot == "tb3_1"


def launch(graph, name, *arguments, **options):
    path = share() / f"launch/{name}.launch.py" if isinstance(name, str) else name
    return graph.run("ros2", "launch", path, *arguments, **options)


def users_file(folder, *actions):
    (folder / "mine.launch.py").write_text(f"""
from launch import LaunchDescription
from launch.actions import *
from launch_ros.actions import PushRosNamespace

def ours(name, **arguments):
    path = f"{share()}/launch/{{name}}.launch.py"
    return IncludeLaunchDescription(path, launch_arguments=arguments.items())

def generate_launch_description():
    return LaunchDescription([{", ".join(actions)}])
""")
    return folder / "mine.launch.py"


@needs_launch
def test_ros2_launch_draws_the_board_plays_the_episodes_and_exits(graph, terminal):
    run = launch(
        graph, "coin_sim", "episodes:=2", "rates:=30", **terminal.options(graph.environment)
    )
    graph.wait(lambda: terminal.shows(r"of 2 played\)\n╭"))
    graph.wait(lambda: terminal.text() and run.poll() is not None)
    assert (run.returncode, terminal.scrolls_whole()) == (0, True)
    assert terminal.shows("over 2 episodes")


@needs_launch
def test_ros2_launch_draws_a_working_fleet(graph, terminal):
    launch(graph, "fleet_sim", "robots:=2", **terminal.options(graph.environment))
    graph.wait(lambda: terminal.shows(r"(?s)█.*tb3_1 +to [A-F]"))


@needs_launch
def test_two_includes_each_play_their_own_game_and_end_nothing_of_the_users(graph, tmp_path):
    path = users_file(
        tmp_path,
        'ExecuteProcess(cmd=["sleep", "600"])',
        'PushRosNamespace("lab")',
        'ours("coin_sim", episodes="1", fast="true")',
        'ours("juice_sim")',
    )
    run = launch(graph, path)
    graph.wait(lambda: run.out().count("finished cleanly") == 8)
    assert re.search(r"\[lab.sim.floor\]: Settings: game=..name.: .coin", run.out())
    assert re.search(r"\[lab.sim_2.floor\]: Settings: game=..name.: .juiced", run.out())
    assert "To see the board" in run.out()
    assert [child.name() for child in run.children()] == ["sleep"]
    run.send_signal(signal.SIGINT)
    assert graph.exit_status(run) == 0


@needs_launch
def test_a_robot_lands_in_the_users_namespace_and_ctrl_z_ends_its_nodes(graph, tmp_path):
    path = users_file(
        tmp_path,
        'DeclareLaunchArgument("namespace", default_value="tb3_0")',
        'ours("robot", scenario="turtlebot3", robot="tb3_0")',
    )
    run = launch(graph, path)
    wanted = {("watchdog", "/tb3_0"), ("drive", "/tb3_0"), ("agent", "/tb3_0")}
    graph.wait(lambda: wanted <= set(graph.node.get_node_names_and_namespaces()))
    nodes = run.children()
    run.suspend()
    for node in nodes:
        node.send_signal(signal.SIGTSTP)
    graph.wait(lambda: {node.status() for node in nodes} == {psutil.STATUS_ZOMBIE})
    run.resume()


@needs_launch
def test_ros2_launch_gives_up_on_a_node_that_dies_of_a_signal_at_start_up(graph, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\nif any('agent_node' in word for word in sys.orig_argv[:2]):\n"
        "    os.kill(os.getpid(), 9)"
    )
    path = f"{tmp_path}:{graph.environment.get('PYTHONPATH', '')}"
    run = launch(graph, "coin_sim", env=graph.environment | {"PYTHONPATH": path})
    assert graph.exit_status(run) == 1
    assert "was killed by SIGKILL 5 times in a row" in run.out()


@needs_launch
def test_a_robot_is_shown_only_its_own_arguments(graph):
    run = launch(graph, "robot", "--show-args")
    assert graph.exit_status(run) == 0
    shown = set(re.findall(r"^ +'(\w+)':", run.out(), re.M))
    assert {"scenario", "robot", "use_sim_time"} <= shown
    assert not {"episodes", "keyboard", "fast", "board"} & shown
