import pytest
import yaml

from icl_robot.games.catalogue import make_game
from icl_robot.runtime.grid.floor import Floor
from icl_robot.runtime.protocol import Extra, Identity
from icl_robot.settings.nodes import FloorSettings
from icl_robot.settings.robots import Room
from icl_robot.settings.shipped import share

pytestmark = pytest.mark.ros
GAME = {"name": "coin", "rows": 4, "columns": 6, "walls": [[0, 1]], "coins_per_colour": 2}


@pytest.fixture
def floor(graph):
    """A floor in play, drawn by the probe's node onto a room that is turned a quarter."""
    from icl_robot.ros.nodes.markers import Markers

    settings = FloorSettings(game=GAME)
    floor = Floor(make_game(settings.game), settings)
    for robot in range(2):
        floor.hear(robot, 0)
    floor.tick(0)
    graph.node.every, graph.node.listen = graph.node.create_timer, graph.node.create_subscription
    Markers(graph.node, floor, Room(cell_m=0.5, origin_m=(10, 20), heading_deg=90, frame="lab"))
    return floor


def test_the_map_and_the_markers_lie_where_the_room_is(graph, floor):
    from nav_msgs.msg import OccupancyGrid
    from visualization_msgs.msg import MarkerArray

    from icl_robot.ros.messages import LATCHED

    maps = graph.listen(OccupancyGrid, "floor/map", qos=LATCHED)
    drawn = graph.listen(MarkerArray, "floor/markers", lambda each: each.markers)
    graph.wait(lambda: maps and drawn)
    info = maps[0].info
    assert (info.width, info.height, info.resolution) == (6, 4, 0.5)
    assert (info.origin.position.x, info.origin.position.y) == pytest.approx((11.75, 19.75))
    assert info.origin.orientation.z == pytest.approx(0.5**0.5)
    assert [index for index, cell in enumerate(maps[0].data) if cell] == [3 * 6 + 1]
    robots = [each.pose.position for each in drawn[0] if each.ns == "robots"]
    for point, cell in zip(robots, floor.game.positions[0].tolist(), strict=True):
        assert (point.x, point.y) == pytest.approx((10 + cell // 6 / 2, 20 + cell % 6 / 2))
    assert sum(each.ns == "items" for each in drawn[0]) == 6
    assert {each.header.frame_id for each in (maps[0], *drawn[0])} == {"lab"}


def test_beliefs_are_heard_and_drawn_only_while_someone_listens(graph, floor, monkeypatch):
    from std_msgs.msg import String
    from visualization_msgs.msg import MarkerArray

    from icl_robot.ros import messages

    pictures, picture = [], floor.game.picture
    monkeypatch.setattr(floor.game, "picture", lambda: pictures.append(1) or picture())
    labels = {"belief": ("apple", "orange"), "no topic": ()}
    identity = Identity(policy="", sha256="", seed=0, robot=1, table={}, outputs=labels)
    named = graph.node.create_publisher(String, "robot_1/policy", messages.LATCHED)
    named.publish(messages.to_text(identity))
    belief, ticks = messages.ArrayPublisher(graph.node, "robot_1/outputs/belief"), []
    graph.node.create_timer(0.1, lambda: ticks.append(1))
    graph.wait(lambda: len(ticks) > 3)
    assert (pictures, named.get_subscription_count()) == ([], 0)

    texts = set()
    watching = graph.node.create_subscription(
        MarkerArray, "floor/markers", lambda each: texts.update(m.text for m in each.markers), 1
    )
    graph.wait(lambda: belief.send(Extra(floor.run, 0, 1, [0.25, 0.75])) or "orange:0.75" in texts)
    graph.node.destroy_subscription(watching)
    graph.wait(lambda: not belief.publisher.get_subscription_count())


def test_the_rviz_config_shows_what_a_simulation_publishes(graph):
    from icl_robot.ros.launching import plan
    from icl_robot.settings.scenario import LaunchRequest

    config = yaml.safe_load((share() / "config/floor.rviz").read_text())["Visualization Manager"]
    graph.start(plan.simulation(LaunchRequest(scenario="coin_sim"))[0])
    for display, kind in zip(config["Displays"], ("OccupancyGrid", "MarkerArray"), strict=True):
        topic = display["Topic"]["Value"]
        (publisher,) = graph.wait(lambda t=topic: graph.node.get_publishers_info_by_topic(t))
        assert publisher.topic_type.endswith(kind)
        offered = publisher.qos_profile.durability.name.replace("_", " ").title()
        assert offered == display["Topic"]["Durability Policy"]
