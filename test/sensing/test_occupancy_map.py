import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from PIL import Image

from icl_robot.errors import UserError
from icl_robot.sensing.occupancy_map import read_map
from icl_robot.settings.world import World
from icl_robot.simulation.obstacles import Obstacles, rectangles

YAML = """image: site.pgm
resolution: 0.5
origin: [-1.0, 2.0, 0.0]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
"""
SHADES = np.array([[0, 205, 254], [254, 254, 100]], np.uint8)


@pytest.fixture
def saved(tmp_path):
    def save(*changes, image=None, name="site.pgm"):
        (image or Image.fromarray(SHADES)).save(tmp_path / name)
        text = YAML.replace("site.pgm", name)
        for old, new in changes:
            text = text.replace(old, new)
        (tmp_path / "site.yaml").write_text(text)
        return tmp_path / "site.yaml"

    return save


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("site.pgm", None),
        ("site.png", Image.fromarray(SHADES).convert("RGB")),
        ("site.png", Image.fromarray(SHADES).convert("P")),
        ("site.png", Image.fromarray(SHADES.astype(np.uint16) * 257)),
        ("site.pgm", Image.fromarray(SHADES.astype(np.int32) * 257)),
    ],
)
def test_the_top_row_of_the_image_is_the_highest_y(saved, name, image):
    grid = read_map(saved(("negate: 0", "negate: false\nsaved_by: x"), image=image, name=name))
    assert grid.cells.tolist() == [[0, 0, -1], [100, -1, 0]]
    assert [grid.at(point) for point in (-0.9 + 2.9j, -0.9 + 2.1j, -1.1 + 2.1j)] == [100, 0, -1]


@pytest.mark.parametrize(
    ("change", "cells"),
    [
        ("negate: 1", [[100, 100, -1], [0, 100, 100]]),
        ("negate: 0\nmode: Scale", [[0, 0, 91], [100, 0, 0]]),
        ("negate: 0\nmode: raw", [[-1, -1, 100], [0, -1, -1]]),
    ],
)
def test_each_mode_reads_shades_as_map_server_does(saved, change, cells):
    assert read_map(saved(("negate: 0", change))).cells.tolist() == cells


def test_a_turned_map_gives_turned_walls(saved):
    walls = Obstacles(World(map=saved(("2.0, 0.0]", f"2.0, {math.pi / 2}]"))))
    assert walls.clearance_m(-1.75 + 2.25j) == 0
    assert walls.clearance_m(-1 + 2.25j) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("site.pgm", "gone.pgm", "gone.pgm is missing"),
        ("site.pgm", "site.yaml", "site.yaml is damaged"),
        ("resolution: 0.5", "resolution: 0", "resolution is 0"),
        ("origin: [-1.0, 2.0, 0.0]", "", "origin is missing"),
    ],
)
def test_a_bad_map_gets_a_message_that_names_it(saved, old, new, message):
    with pytest.raises(UserError, match=message):
        read_map(saved((old, new)))


def test_an_image_that_is_cut_short_or_vast_is_refused(saved):
    path = saved()
    for header, message in ((b"P5 3 2 255 ab", "damaged"), (b"P5 6000 6000 255 ", "Crop it")):
        path.with_suffix(".pgm").write_bytes(header)
        with pytest.raises(UserError, match=message):
            read_map(path)


@given(arrays(bool, (6, 7)))
def test_rectangles_cover_each_filled_cell_once(filled):
    covered = np.zeros(filled.shape, int)
    for row, column, rows, columns in rectangles(filled):
        covered[row : row + rows, column : column + columns] += 1
    assert (covered == filled).all()
