import numpy as np
import pytest
from PIL import Image

from icl_robot.errors import UserError
from icl_robot.games.catalogue import make_game
from icl_robot.settings.choice import Choice

MOVING_AI = "type octile\nheight 3\nwidth 6\nmap\n....T.\n.@G.T.\n....TW\n"
NAV2 = "image: s.pgm\nresolution: 0.1\norigin: [10, 20, 0]\nnegate: 0\n"
NAV2 += "occupied_thresh: 0.65\nfree_thresh: 0.196\n"


@pytest.fixture
def layout(tmp_path, monkeypatch):
    """The Nav2 map is 2.2 by 1.5 m, with one occupied pixel and one unknown one."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.map").write_text(MOVING_AI)
    (tmp_path / "s.yaml").write_text(NAV2)
    pixels = np.full((15, 22), 254, np.uint8)
    pixels[9, 5], pixels[0, 19] = 0, 205
    Image.fromarray(pixels).save(tmp_path / "s.pgm")
    return lambda given: make_game(Choice(name="warehouse", robots=2, layout=given)).options.layout


@pytest.mark.parametrize("saved", [MOVING_AI, "\ufeff" + MOVING_AI.replace("\n", " \r\n") + "\r\n"])
def test_a_moving_ai_map_gets_its_docks_and_loses_floor_that_is_cut_off(layout, tmp_path, saved):
    (tmp_path / "s.map").write_bytes(saved.encode())
    rows = layout({"file": "s.map", "docks": [[2, 3], [0, 0]]}).rows
    assert rows == ["D...##", ".#..##", "...D##"]


def test_a_cell_of_a_nav2_map_is_floor_only_if_all_of_it_is_free(layout):
    site = {"file": "s.yaml", "cell_m": 0.5, "docks_m": [[10.1, 20.1]]}
    assert layout(site).rows == ["...##", ".#..#", "D...#"]
    turned = site | {"origin_m": [10.25, 20.25], "heading_deg": 90}
    assert layout(turned).rows == ["D..", ".#.", "...", "..#", "###"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("s.map", "has no docks. Write layout: {file: s.map, docks"),
        ("s.yaml", "has no docks. Write layout: {file: s.yaml, cell_m"),
        ({"file": "s.map"}, "give either docks"),
        ({"file": "s.map", "docks": [[1, 1]]}, r"dock at \[1, 1\] is on a cell that is not"),
        ({"file": "s.map", "docks": [[-1, 0]]}, "off the grid of 3 by 6"),
        ({"file": "s.map", "docks": [[0, 0], [0, 5]]}, r"\[0, 5\] cannot be reached"),
        ({"file": "s.map", "docks": [[0, 0], [0, 0]]}, "shares its cell"),
        ({"file": "s.yaml", "docks": [[0, 0]]}, "cell_m is missing"),
        ({"file": "s.yaml", "docks": [[0, 0]], "cell_m": 0.5, "origin_m": [-200, 21]}, "limit"),
    ],
)
def test_a_site_that_cannot_be_played_is_refused_by_name(layout, given, message):
    with pytest.raises(UserError, match=message):
        layout(given)


def test_a_moving_ai_map_that_is_cut_short_is_refused(layout, tmp_path):
    (tmp_path / "s.map").write_text(MOVING_AI[:-7])
    with pytest.raises(UserError, match="height of 2, but its header says 3"):
        layout({"file": "s.map", "docks": [[0, 0]]})
