import csv
import json

import pytest
from recorded_run import Status
from recorded_trips import drivers_only

from icl_robot.recording.sensor.bag import TripBag
from icl_robot.recording.sensor.summary import TripSummary


def test_the_summary_has_the_path_the_walls_the_holds_and_the_ages(trips, trip_bag):
    robot = TripSummary(TripBag(trip_bag(trips["plain"]))).robots["tb"]
    assert (robot.span_count, robot.held_s) == ({"held: OBSTACLE": 2}, pytest.approx(1.0))
    assert robot.age_spread["scan"].longest_ms == pytest.approx(100, abs=1)
    last = [x for _, topic, x in trips["plain"] if topic == "/tb/decision"][-1]
    assert robot.path[-1][0] == pytest.approx(last.pose.point, abs=0.03)
    assert max(each.real for each in robot.returns.points) == pytest.approx(2.1, abs=0.03)
    held = robot.sent[0].columns()
    assert not held[1, (held[0] > 850) & (held[0] < 1300)].any()
    assert robot.asked[0].columns()[1, 6:10].all()


def test_the_page_and_the_table_keep_a_bags_text_as_text(trips, trip_bag, cli, tmp_path):
    bag = trip_bag(trips["plain"])
    found = json.loads(cli("report", bag, "--table", tmp_path / "goals.csv", "--json").stdout)
    assert found["goals"] == {"reached": 1, "no_progress": 1}
    page = (bag / "report.html").read_text()
    assert page.count("<img") == 4
    assert "=1+&lt;b&gt;" in page
    rows = list(csv.DictReader((tmp_path / "goals.csv").read_text().splitlines()))
    assert [(row["goal_x"], row["reason"]) for row in rows] == [("0.5", ""), ("-0.0", "'=1+<b>")]


def test_a_watchdog_alone_is_reported_and_a_foreign_bag_is_not(trips, trip_bag, cli):
    guarded = [each for each in trips["plain"] if each[1].endswith(("report", "odom"))]
    assert cli("report", trip_bag(guarded)).exit_code == 0
    assert "/tb/scan" in cli("report", trip_bag(drivers_only(trips["plain"]))).stderr


def test_the_warnings_of_robots_that_are_not_in_the_bag_are_left_out(trips, trip_bag):
    nodes = "/tb/agent", "/tb2/agent", "/recorder", "turtlebot3_node: Battery"
    warnings = [(t, "/diagnostics", Status(node, "Stale")) for node in nodes for t in (0, 1, 4)]
    found = TripSummary(TripBag(trip_bag(trips["plain"] + warnings))).diagnostics.complaints
    assert {x.node: x.times for x in found.values()} == {x: 2 for x in nodes if "tb2" not in x}


def test_a_shadows_disagreement_and_each_policys_goals(trips, trip_bag, cli):
    found = json.loads(cli("report", bag := trip_bag(trips["swapped"]), "--json").stdout)
    (shadow,) = found["shadows"]
    assert (shadow["policy"], shadow["decisions"], shadow["held"]) == ("s.onnx", 12, 0.25)
    assert shadow["disagreed"] > 0.5
    assert found["robots"]["tb"]["swaps"] == 2
    assert "r.onnx and s.onnx" in (bag / "report.html").read_text()
