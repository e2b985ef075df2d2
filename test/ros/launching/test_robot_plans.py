import json

import pytest
import yaml

from icl_robot.errors import UserError
from icl_robot.ros.launching import plan
from icl_robot.settings.robots import WatchdogSettings
from icl_robot.settings.scenario import LaunchRequest
from icl_robot.settings.shipped import find_config

pytestmark = pytest.mark.ros


@pytest.fixture
def edited(tmp_path):
    """The TurtleBot3 example, with some text replaced."""

    def edit(*pairs):
        text = find_config("turtlebot3").read_text()
        for old, new in pairs:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "lab.yaml").write_text(text)
        return str(tmp_path / "lab.yaml")

    return edit


def test_a_robot_gets_its_own_three_nodes_and_the_floor_none_of_them(edited):
    path = edited(("name: tb3_1,", "name: tb3_1, base: {speed_m_s: 0.1},"))
    nodes = plan.plan(LaunchRequest(scenario=path, part="robot", robot="tb3_1"))
    assert [(node.namespace, node.name, node.respawn) for node in nodes] == [
        ("/tb3_1", name, True) for name in ("watchdog", "drive", "agent")
    ]
    base = json.loads(nodes[0].parameters["base"])
    assert (base["speed_m_s"], base["stamped"]) == (0.1, True)
    assert (nodes[0].parameters["rehearsal"], nodes[2].parameters["remember"]) == (False, True)
    floor = plan.plan(LaunchRequest(scenario=path, part="floor", namespace="lab"))
    assert [(node.namespace, node.name) for node in floor] == [
        ("/lab", "floor"),
        ("/lab", "monitor"),
    ]


def test_a_simulation_of_real_robots_names_none_of_their_topics(edited):
    wired = "name: tb3_1, base: {cmd_vel_topic: /real/wheels, odom_topic: /real/odom},"
    nodes = plan.simulation(LaunchRequest(scenario=edited(("name: tb3_1,", wired))))
    assert sum(node.name == "mock_base" for node in nodes) == 2
    assert "/real/" not in str([node.arguments() for node in nodes])


def test_a_watchdog_that_arms_itself_cannot_be_wired_to_a_real_base():
    content = yaml.safe_load(find_config("turtlebot3").read_text())
    given = {"room": content["room"], "base": content["base"], "start": {"cell": [0, 0]}}
    assert WatchdogSettings(**given, rehearsal=True).wired.topics == ("mock/odom", "mock/cmd_vel")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cell_m: 0.7", "cell_m: 0.4", "cell_m is 0.4, but this base needs at least 0.656"),
        ("speed_m_s: 0.15", "speed_m_s: 0.22", "to stop from speed_m_s 0.22"),
        ("name: tb3_1,", "name: tb3_1, base: {radius_m: 0.22},", "radius_m 0.22"),
        ("radius_m: 0.11", "radius: 0.11", "Did you mean 'radius_m'"),
        ("speed_m_s: 0.15", "speed_m_s: .nan", "speed_m_s"),
        ("[4, 5]", "[3, 2]", "given twice"),
        ("[4, 5]", "[8, 5]", "off the grid"),
        (
            "start: {cell: [4, 5], facing: left}",
            "base: {pose: odometry}",
            "tb3_1: start is missing",
        ),
        ("name: tb3_1", "name: tb3_0", "'tb3_0' stands for two robots"),
        ("name: tb3_1", "name: floor", "the floor's own topics"),
        ("stamped: true", "cmd_vel_topic: /cmd_vel", "several robots use the topic /cmd_vel"),
        ("stamped: true", "cmd_vel_topic: cmd vel", "not a valid topic name"),
        ("stamped: true", "scan_topic: /scan", "tb3_0's scan_topic and tb3_1's scan_topic"),
        ("stamped: true", "cmd_vel_topic: cmd_vel_teleop", "both the cmd_vel_topic and the"),
        ("name: tb3_1,", "name: tb3_1, base: {cmd_vel_topic: /tb3_0/cmd_vel},", "several robots"),
        ("name: tb3_0,", "name: tb3_0, base: {odom_topic: /tb3_1/wheels},", "belongs to tb3_1"),
        ("tb3_1, policy: coin_icl", "tb3_1", "robots.1.policy is missing"),
        ("name: tb3_1,", "name: tb3_1, goal_topic: goal,", "is for a robot with no game"),
        ("game: coin", "", "game is missing, and room needs one"),
    ],
)
def test_an_unsafe_scenario_is_refused_before_anything_starts(edited, old, new, message):
    with pytest.raises(UserError, match=message):
        plan.plan(LaunchRequest(scenario=edited((old, new)), part="robot", robot="tb3_0"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("robot", "turtlebot3", "tb3_2"), "no robot 'tb3_2'"),
        (("floor", "coin_sim"), "has no `room`"),
        (("sim", "coin_sim", "--physics"), "has no `room`"),
        (("floor", "posts_sim"), "needs no floor"),
        (("sim", "posts_sim", "--policy", "coin_icl"), "reads no robot's sensors"),
        (("sim", "posts_sim", "--episodes", "2"), "Give one with --policy"),
        (("sim", "posts_sim", "--lidar", "sick"), "lidar is 'sick', but should be 'lds01'"),
        (("sim", "turtlebot3", "--physics", "--fast"), "`fast` does not apply"),
        (("sim", "posts_sim", "--drivers-only", "--record", "bag"), "would use `record`"),
        (("arm", "--namespace", "my lab"), "The namespace is 'my lab'"),
        (("doctor", "coin_icl", "--robot", "one"), "--robot needs a scenario"),
    ],
)
def test_a_mistaken_command_gets_one_message(cli, words, message):
    result = cli(*words)
    assert result.exit_code == 2
    assert message in result.output
