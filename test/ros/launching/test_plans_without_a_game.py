import json
from importlib.util import find_spec

import pytest
import yaml
from sensor_policies import seeker

from icl_robot.errors import UserError
from icl_robot.ros.launching import plan
from icl_robot.settings.scenario import LaunchRequest
from icl_robot.settings.shipped import find_config

pytestmark = pytest.mark.ros
SCENARIO = """
base: {radius_m: 0.11, speed_m_s: 0.22, turn_rad_s: 2.0, stamped: true, scan_pose: [-0.032, 0, 0]}
robots:
  - {name: tb3_0, policy: policy.onnx}
"""


@pytest.fixture
def planned(tmp_path):
    """The nodes by name, for that scenario with more lines and with some text replaced."""
    seeker(tmp_path / "policy.onnx")

    def make(more="", old="", new="", **request):
        (tmp_path / "lab.yaml").write_text(SCENARIO.replace(old, new) + more)
        request = {"part": "robot", "robot": "tb3_0"} | request
        nodes = plan.plan(LaunchRequest(scenario=str(tmp_path / "lab.yaml"), **request))
        return {f"{node.namespace}/{node.name}": node for node in nodes}

    return make


def test_a_robot_with_a_policy_gets_a_watchdog_with_no_room_and_an_agent(planned):
    watchdog, agent = planned().values()
    assert (watchdog.executable, agent.executable) == ("watchdog_node", "sensor_agent_node")
    assert "room" not in watchdog.parameters
    assert (watchdog.parameters["fleet"], watchdog.parameters["rehearsal"]) == (False, False)
    assert (agent.parameters["rate_hz"], agent.parameters["remember"]) == (0, True)


def test_a_robot_with_no_policy_follows_cmd_vel_in_and_gets_a_backstop(planned):
    watchdog, backstop = planned("  - {name: nav}", robot="nav").values()
    assert (watchdog.parameters["source"], watchdog.parameters["fleet"]) == ("cmd_vel_in", True)
    assert backstop.executable == "backstop_node"


def test_the_recorder_is_told_of_further_and_of_renamed_topics(planned, tmp_path):
    nodes = planned(
        "record_topics: [imu]", "stamped: true", "scan_topic: laser", record=tmp_path / "b"
    )
    assert json.loads(nodes["//recorder"].parameters["topics"]) == ["imu", "laser"]


@pytest.mark.parametrize("physics", [False, True])
def test_a_simulation_stands_its_robots_apart_and_names_no_real_topic(planned, physics):
    real = "stamped: true", "cmd_vel_topic: /real/wheels"
    world = "world: {posts: [{at_m: [0, 0], radius_m: 0.2}]}"
    nodes = planned(world, *real, part="simulation", robots=3, physics=physics, lidar="ld06")
    assert "/real/" not in str([node.arguments() for node in nodes.values()])
    assert ("/sim/physics" in nodes, "/sim/mock_base" in nodes) == (physics, not physics)
    given = nodes["/sim/monitor"].parameters
    points = [complex(*robot["start"][:2]) for robot in json.loads(given["robots"])]
    assert min(abs(one - other) for one in points for other in [0, *points] if one != other) > 0.5
    assert (json.loads(given["world"])["lidar"], given["episodes"]) == ("ld06", 0)
    assert json.loads(given["awaited"])[0] == "tb3_0/goal_pose"


@pytest.mark.parametrize(
    ("more", "old", "new", "message"),
    [
        ("", "stamped: true", "lidar: false", "reads a scan, but its base has `lidar: false`"),
        ("", "policy.onnx", "coin_icl", "Add `game: coin`"),
        ("", "base:", "#", "game is missing. Add it, or for robots that follow"),
        ("game: coin\nroom: {cell_m: 1}", "name: tb3_0,", "", "in a scenario with no `game`"),
        ("", "tb3_0,", "tb3_0, start: {cell: [0, 0]},", "a start cell needs one"),
        (
            "  - {policy: policy.onnx, goal_topic: /goal}",
            "tb3_0,",
            "tb3_0, goal_topic: /goal,",
            "several robots use the topic /goal",
        ),
    ],
)
def test_a_robot_that_does_not_fit_its_policy_is_refused(planned, more, old, new, message):
    with pytest.raises(UserError, match=message):
        planned(more, old, new)


def test_a_policy_that_drives_sideways_needs_a_base_that_can(planned, tmp_path):
    targets = [{"target": "linear.x"}, {"target": "linear.y"}]
    seeker(tmp_path / "policy.onnx", outputs={"out": targets})
    with pytest.raises(UserError, match="cannot move sideways"):
        planned()
    assert planned("", "stamped: true", "lateral_m_s: 0.2")


@pytest.mark.skipif(bool(find_spec("tf2_ros")), reason="TF can tell where the lidar is")
def test_a_real_robot_must_say_where_its_lidar_is(planned):
    unsaid = "", ", scan_pose: [-0.032, 0, 0]", ""
    with pytest.raises(UserError, match="Add scan_pose"):
        planned(*unsaid)
    assert planned(*unsaid, part="simulation")


@pytest.mark.parametrize(
    ("world", "message"),
    [
        ("{size_m: [2, 2], starts: [[0.95, 0, 0]]}", r"tb3_0's start at \[0.95, 0\] is in or"),
        ("{size_m: [2, 2], goals_m: [[3, 0]]}", r"the goal at \[3, 0\] is outside the walls"),
        ("{starts: [[0, 0, 0]], people: [{path_m: [[0.1, 0]]}]}", "overlaps"),
        ("{size_m: [0.3, 0.3]}", "no free floor"),
        ("{map: site.yaml}", "Cannot read .*site.yaml"),
        ("{size_m: [2, 2], map: site.yaml}", "Remove one"),
        ("{post: []}", "Did you mean 'posts'"),
    ],
)
def test_a_world_that_cannot_be_built_is_refused(planned, world, message):
    with pytest.raises(UserError, match=message):
        planned(f"world: {world}", part="simulation", physics=True)


def test_a_grids_walls_stand_along_its_edge_however_it_is_turned(tmp_path):
    from icl_robot.settings.world import World
    from icl_robot.simulation.obstacles import Obstacles

    content = yaml.safe_load(find_config("turtlebot3").read_text())
    content["room"] = {"cell_m": 1, "origin_m": [5, 5], "heading_deg": 90}
    (tmp_path / "lab.yaml").write_text(json.dumps(content))
    nodes = plan.plan(LaunchRequest(scenario=str(tmp_path / "lab.yaml"), physics=True))
    (physics,) = (node for node in nodes if node.name == "physics")
    walls = Obstacles(World.model_validate_json(physics.parameters["world"]))
    assert [walls.clearance_m(point) for point in (5 + 5j, 12 + 12j, 8 + 7j)] == pytest.approx(
        [0.5, 0.5, 2.5]
    )
    assert json.loads(physics.parameters["robots"])[0]["start"] == pytest.approx([8, 7, 90])
