import json
import re

import pytest
from PIL import Image

from icl_robot.settings.shipped import find_config

pytestmark = pytest.mark.ros

SITE = {
    "map": {"file": str(find_config("fleet_sim").parent / "maps/racks.map"), "cell_m": 0.25},
    "work": {
        "stations": {"[b]$": [4.3, 1.4], "<i>": [4.3, 3.1]},
        "dropoffs": {"out": [4.3, 2.25]},
        "within_m": 0.6,
        "handling_s": 0.5,
    },
    "orders": {"loads_per_min": [600, 600]},
    "episodes": 0,
    "base": {"radius_m": 0.11, "speed_m_s": 0.22, "turn_rad_s": 4, "turn_acceleration_rad_s2": 20},
    "robots": [{"policy": "route_follower"}] * 2,
    "world": {"starts": [[4.3, 1.8, -90], [4.3, 2.7, 90]]},
}


def test_a_fleet_works_is_shown_and_leaves_a_bag_that_replays(graph, terminal, cli, tmp_path):
    from nav_msgs.msg import OccupancyGrid, Path
    from visualization_msgs.msg import MarkerArray

    from icl_robot.ros.messages import LATCHED

    (site := tmp_path / "site.yaml").write_text(json.dumps(SITE))
    bag, page, gif = (tmp_path / name for name in ("bag", "report.html", "fleet.gif"))
    words = "sim", site, "--domain", graph.domain, "--record", bag
    sim = graph.command(*words, **terminal.options(graph.environment))
    maps = graph.listen(OccupancyGrid, "/sim/floor/map", qos=LATCHED)
    markers = graph.listen(MarkerArray, "/sim/floor/markers")
    plans = graph.listen(Path, "/sim/robot_0/plan")
    graph.wait(lambda: terminal.shows(r"(?s)█.*robot_0 .* \d+±0.*robot_1 .* \d+±0"))
    graph.wait(lambda: markers and "estimates" in {each.ns for each in markers[-1].markers})
    assert "[b]$" in terminal.text()
    assert (maps[0].info.width, maps[0].info.height, plans[-1].header.frame_id) == (34, 18, "map")
    sim.terminate()
    graph.wait(lambda: terminal.text() and sim.poll() is not None)
    assert terminal.scrolls_whole()
    assert "is exiting" not in terminal.text()

    replayed = cli("replay", bag)
    assert replayed.exit_code == 0, replayed.output
    tried = json.loads(cli("replay", bag, "--policy", "navigate_turtlebot3", "--json").stdout)
    assert all(each["decisions"] and not each["notes"] for each in tried["tried"])
    work = json.loads(cli("report", bag, "--out", page, "--json").stdout)["work"]
    assert all(each["pay"] and each["stations"] for each in work.values())
    assert re.search(r"learned of the stations(?s:.*)&lt;i&gt;", page.read_text())
    assert cli("replay", bag, "--gif", gif).exit_code == 0
    assert Image.open(gif).n_frames > 2
