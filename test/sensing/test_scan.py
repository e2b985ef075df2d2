import math

import numpy as np
import pytest

from icl_robot.sensing.scan import Mount, Scan, clean, directions, is_valid


def scan(ranges, range_min=0.12, range_max=3.5):
    return Scan(ranges, 0.0, math.tau / max(len(ranges), 1), range_min, range_max)


@pytest.mark.parametrize("nothing", [0.0, math.nan, math.inf, 4.1, 0.005, -1.0])
@pytest.mark.parametrize("range_min", [0.0, 0.12])
def test_each_spelling_of_no_return_reads_the_same(nothing, range_min):
    assert clean(scan([1.0, nothing], range_min), Mount()).tolist() == [1.0, math.inf]


def test_a_return_that_is_too_close_stays_a_return_unless_it_is_the_robot():
    assert clean(scan([-math.inf, 0.08, 1]), Mount()).tolist() == [0.06, 0.08, 1]
    assert clean(scan([-math.inf, 0.08, 1]), Mount(self_m=0.15)).tolist() == [math.inf] * 2 + [1]


@pytest.mark.parametrize(
    ("ranges", "valid"),
    [([0, 0], False), ([math.nan] * 2, False), ([], False), ([math.inf] * 2, True), ([0, 1], True)],
)
def test_a_scan_of_only_zeros_or_nan_says_nothing(ranges, valid):
    assert is_valid(scan(ranges), clean(scan(ranges), Mount())) is valid


def test_beams_follow_a_turned_and_an_upside_down_mount():
    four = scan([1] * 4)
    assert directions(four, Mount(yaw_rad=math.pi)) == pytest.approx(np.array([-1, -1j, 1, 1j]))
    assert directions(four, Mount(upside_down=True)) == pytest.approx(np.array([1, -1j, -1, 1j]))
