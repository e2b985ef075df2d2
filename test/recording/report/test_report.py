import base64
import csv
import errno
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from recorded_run import Run, Said, Status, altered, where, without

from icl_robot.policy.file import Policy

HOSTILE = '=1+$\\x$<script>alert("&")</script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.charts, self.links = set(), "", {}, []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.tags.add(tag)
        self.links += [given[name] for name in ("src", "href") if name in given]
        if tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(given["src"].partition(",")[2]))
            self.charts[given["alt"]] = "".join(svg.itertext())

    def handle_data(self, data):
        self.text += data


def test_the_page_is_whole_in_itself_and_the_table_has_every_episode(coin, bag_of, cli, tmp_path):
    bag, table = bag_of(coin), tmp_path / "episodes.csv"
    found = json.loads(cli("report", bag, "--table", table, "--json").stdout)
    page = Page(bag / "report.html")
    assert all(link.startswith("data:") for link in page.links)
    assert {"Reward over episodes", "Mu and sigma of sim/robot_0"} < page.charts.keys()
    assert "orange" in page.charts["The belief of sim/robot_1"]
    assert f"{found['mean_reward']:.2f} ± {found['ci95']:.2f}" in page.text
    assert set(found["missing"].values()) == {0}
    rows = list(csv.DictReader(table.read_text().splitlines()))
    results = [coin[index].content for index in where(coin, "results")]
    assert [float(row["reward"]) for row in rows] == [each.rewards[0] for each in results]
    estimator_updates = [coin[index].content.estimate for index in where(coin, "robot_1/estimator")]
    assert [float(row["mu:sim/robot_1"]) for row in rows] == [each.mu for each in estimator_updates]


def test_names_stay_text(coin, bag_of, cli, tmp_path):
    coin = altered(coin, where(coin, "info")[0], scenario=HOSTILE)
    labels = {"belief": (HOSTILE, "_橙\x00")}
    coin = altered(coin, where(coin, "robot_1/policy")[0], policy=f'"{HOSTILE}', outputs=labels)
    said = [Said(topic.replace("/sim/robot_1", HOSTILE), content) for topic, content in coin]
    bag = bag_of([*said, Said("/diagnostics", Status(HOSTILE, HOSTILE))])
    assert cli("report", bag, "--table", tmp_path / "t.csv").exit_code == 0
    page = Page(bag / "report.html")
    assert "script" not in page.tags
    assert page.text.count(HOSTILE) >= 5
    assert HOSTILE[:30] in page.charts[f"The belief of {HOSTILE}"]
    header, *_ = csv.reader((tmp_path / "t.csv").read_text().splitlines())
    assert f"mu:{HOSTILE}" in header
    assert all(cell[0].isalpha() for cell in header)


def test_what_is_missing_repeated_and_rejected_is_counted(bag_of, cli, tmp_path):
    run = Run([Policy.load("warehouse")] * 2, {"name": "warehouse", "robots": 2}, loss=0.1)
    said = run.play(8).said
    lost = where(said, "robot_0/action", episode=1, step=0)
    lost += where(said, "robot_1/observation", episode=2, step=0)
    lost += where(said, "robot_1/estimator", episode=3)
    lost += [i for i, each in enumerate(said) if getattr(each.content, "episode", None) == 5]
    said = altered(said, where(said, "results")[-1], rejected={"stale": 4}, end="timed_out")
    words = "--out", tmp_path / "a.html", "--table", tmp_path / "t.json", "--json"
    found = json.loads(cli("report", bag_of(without(said, lost)), *words).stdout)
    assert found["missing"] == {"episodes": 1, "observations": 1, "actions": 1, "estimates": 1}
    assert (found["rejected_actions"], found["episodes"]) == ({"stale": 4}, 6)
    assert found["repeated"]["observations"] > 0
    assert "mu of each goal" in Page(tmp_path / "a.html").charts["Mu and sigma of sim/robot_0"]
    rows = json.loads((tmp_path / "t.json").read_text())["episodes"]
    assert [row["episode"] for row in rows] == [0, 1, 2, 3, 4, 6, 7]
    assert (rows[-1]["end"], rows[-1]["reward"]) == ("timed_out", None)


@pytest.mark.parametrize("kept", ["results", "observation", "estimator"])
def test_a_bag_of_one_topic_is_still_reported(coin, bag_of, cli, kept):
    bag = bag_of([coin[index] for index in where(coin, kept)])
    assert cli("report", bag).exit_code == 0
    assert "The first 12 of 12" in Page(bag / "report.html").text


def test_no_output_can_replace_a_file_of_the_bag(coin, bag_of, cli):
    bag = bag_of(coin)
    for command, option in (("report", "--out"), ("report", "--table"), ("replay", "--gif")):
        result = cli(command, bag, option, bag / "bag0_0.mcap")
        assert (result.exit_code, "should be a file" in result.stderr) == (2, True)


def test_a_robot_that_a_later_floor_lacks_has_lost_nothing(bag_of, cli):
    policy = Policy.load("warehouse")
    three, two = (Run([policy] * n, {"name": "warehouse", "robots": n}).play(2) for n in (3, 2))
    found = json.loads(cli("report", bag_of(three.said + two.said), "--json").stdout)
    assert (found["episodes"], set(found["missing"].values())) == (4, {0})


def test_only_the_first_robots_of_a_crowd_get_charts(coin, bag_of, cli, monkeypatch):
    monkeypatch.setattr("icl_robot.recording.report.charts.MAX_ROBOTS", 1)
    cli("report", bag := bag_of(coin))
    page = Page(bag / "report.html")
    assert [name for name in page.charts if "robot_" in name] == ["Mu and sigma of sim/robot_0"]
    assert "Only the first 1 have charts" in page.text


def test_a_failed_write_leaves_the_old_table(coin, bag_of, cli, tmp_path, monkeypatch):
    def fill_the_disk(table, file):
        file.write("run,")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("icl_robot.recording.report.table.EpisodeTable.write_csv", fill_the_disk)
    (table := tmp_path / "t.csv").write_text("old")
    result = cli("report", bag_of(coin), "--table", table, "--force")
    assert (result.exit_code, table.read_text()) == (2, "old")
    assert f"Cannot write {table}: No space" in result.stderr


def test_closures_are_marked(bag_of, cli):
    game, closures = {"name": "warehouse", "robots": 2}, {1: (0, 1), 2: (1,)}
    bag = bag_of(Run([Policy.load("warehouse")] * 2, game, closures=closures).play(3).said)
    assert cli("report", bag).exit_code == 0
    page = Page(bag / "report.html")
    assert "docks 0, 1 closed at episode 1; dock 0 opened at episode 2." in page.text
    assert "docks 0, 1 closed" in page.charts["Reward over episodes"]


@pytest.mark.parametrize(
    ("command", "option", "name"),
    [("report", "--out", "a.html"), ("report", "--table", "a.csv"), ("replay", "--gif", "a.gif")],
)
def test_no_file_is_replaced_unasked(coin, bag_of, cli, tmp_path, command, option, name):
    (tmp_path / name).write_text("mine")
    assert "--force" in cli(command, bag_of(coin), option, tmp_path / name).stderr
    assert (tmp_path / name).read_text() == "mine"


def test_the_bags_own_page_is_renewed_unless_it_is_someone_elses(coin, bag_of, cli):
    bag = bag_of([coin[index] for index in where(coin, "results")])
    assert [cli("report", bag).exit_code for _ in range(2)] == [0, 0]
    (bag / "report.html").write_text("mine")
    assert cli("report", bag).exit_code == 2
    assert (bag / "report.html").read_text() == "mine"
