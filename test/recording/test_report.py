import base64
import csv
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from recorded_run import Run, Said, Status, altered, where, without

from icl_robot.policy.file import Policy
from icl_robot.recording.bag.episode import Share, Stamp
from icl_robot.recording.bag.reader import Bag
from icl_robot.recording.report.series import MAX_BINS, Durations, Series
from icl_robot.runtime.protocol import Action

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
    lessons = [coin[index].content.estimate for index in where(coin, "robot_1/estimator")]
    assert [float(row["mu:sim/robot_1"]) for row in rows] == [each.mu for each in lessons]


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


def test_episodes_are_given_out_long_before_the_bag_is_read(coin, bag_of):
    result = coin[where(coin, "results")[0]]
    said = [altered([result], 0, episode=number)[0] for number in range(3000)]
    bag = Bag(bag_of(said))
    assert max(bag.topics.total() - episode.number for episode in bag.episodes()) < 100


def test_latency_needs_no_agreement_between_clocks():
    hour_ns, ms = 3600 * 10**9, 10**6
    share = Share(
        observed={1: Stamp(0, 9 * ms, 0), 2: Stamp(2, 21 * ms, 20 * ms)},
        actions={
            Action(0, 0, 1, 0, 0, 0): Stamp(1, 4 * ms, hour_ns + 3 * ms),
            Action(0, 0, 2, 1, 0, 0): Stamp(3, 40 * ms, hour_ns + 25 * ms),
        },
    )
    assert share.latencies_ms() == [3, 5]


def test_long_series_keep_their_means_extremes_and_quantiles():
    values, series, durations = np.random.default_rng(0).lognormal(size=6400), Series(), Durations()
    for x, value in enumerate(values.tolist()):
        series.add(x, value)
        durations.add(value)
    _, mean, low, high = series.columns()
    bins = values.reshape(-1, series.width)
    assert len(mean) <= MAX_BINS
    np.testing.assert_allclose([mean, low, high], [bins.mean(1), bins.min(1), bins.max(1)])
    for share in (0.5, 0.99):
        assert durations.quantile_ms(share) == pytest.approx(np.quantile(values, share), rel=0.025)
