import random

import numpy as np
import pytest

from icl_robot.runtime.sensor.pacing import Pacer


def decisions(rate_hz, lidar_hz, seconds=10, jitter_s=0.003, silent=(0, 0), phase_s=0.047):
    """The time of each decision, and whether a scan set it off."""
    pacer, made, jitter = Pacer(rate_hz), [], random.Random(0).uniform
    times = (phase_s + n / lidar_hz + jitter(0, jitter_s) for n in range(int(seconds * lidar_hz)))
    scans = {round(1000 * each) for each in times if not silent[0] < each < silent[1]}
    for millisecond in range(1000 * seconds):
        now = millisecond / 1000
        by_scan = millisecond in scans and pacer.on_scan(now, 1 / lidar_hz)
        if by_scan or pacer.is_due(now):
            pacer.decided(now)
            made.append((now, by_scan))
    return np.array([each for each in made if each[0] > 1]).T


@pytest.mark.parametrize("lidar_hz", [5, 5.5, 7, 9.7, 10, 10.3, 12, 15, 20, 40])
def test_the_policy_keeps_its_rate_under_any_lidar(lidar_hz):
    times, _ = decisions(10, lidar_hz)
    assert 1 / np.diff(times).mean() == pytest.approx(10, rel=0.04)
    assert np.diff(times) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("lidar_hz", [9.7, 10, 10.3, 20, 40])
@pytest.mark.parametrize("phase_s", [0.0, 0.047, 0.053])
def test_a_lidar_that_is_as_fast_as_the_policy_sets_off_every_decision(lidar_hz, phase_s):
    assert decisions(10, lidar_hz, phase_s=phase_s)[1].all()


def test_each_scan_of_a_slower_lidar_sets_off_a_decision_with_one_more_between():
    times, by_scan = decisions(10, 5)
    assert by_scan.sum() == 9 * 5
    assert np.diff(times) == pytest.approx(0.1, abs=0.005)


def test_decisions_keep_their_pace_through_a_gap_in_the_scans():
    times, by_scan = decisions(10, 10, silent=(5, 7))
    assert len(times) == pytest.approx(90, abs=1)
    assert by_scan[times > 7.2].all()


def test_a_clock_that_is_set_back_delays_no_decision():
    pacer = Pacer(10)
    pacer.decided(100.0)
    assert not pacer.is_due(100.05)
    assert pacer.is_due(3.0)
    pacer.decided(3.0)
    assert (pacer.is_due(3.05), pacer.is_due(3.11)) == (False, True)
