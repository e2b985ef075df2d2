import math

import numpy as np
import pytest

from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.watchdog.protocol import Velocity
from icl_robot.sensing.scan import Mount, clean, directions, is_valid
from icl_robot.settings.robots import Base
from icl_robot.settings.world import World
from icl_robot.simulation.lidar import DIALECTS
from icl_robot.simulation.mock_base import MockBase

BURGER = Base(radius_m=0.11)


def scans(mock, seconds=2.0):
    found = []
    for tick in range(round(50 * seconds) + 1):
        mock.advance(tick / 50)
        found.append(mock.scan(tick / 50))
    return [scan for scan in found if scan]


def test_by_default_the_lidar_says_that_the_room_is_empty():
    scan = scans(MockBase(BURGER))[-1]
    assert np.isposinf(scan.ranges).all()
    assert is_valid(scan, clean(scan, Mount()))
    assert not scans(MockBase(Base(radius_m=0.11, lidar=False)))


@pytest.mark.parametrize("upside_down", [False, True])
@pytest.mark.parametrize("lidar", DIALECTS)
def test_every_dialect_and_mount_sees_a_post_where_it_stands(lidar, upside_down):
    base = Base(radius_m=0.11, scan_pose=(-0.05, 0.02, 70), scan_upside_down=upside_down)
    low = {"at_m": (0, 0), "size_m": (0.5, 0.5), "height_m": 0.1}
    world = World(posts=[{"at_m": (1, 2), "radius_m": 0.1}], boxes=[low], lidar=lidar)
    found, mount = scans(MockBase(base, 0, world, Pose(1 + 1j, math.pi))), Mount.of(base)
    assert len(found) == 2 * DIALECTS[lidar].rate_hz
    ranges = clean(found[-1], mount)
    seen = np.isfinite(ranges)
    points = mount.origin + ranges[seen] * directions(found[-1], mount)[seen]
    assert abs(points + 1j) == pytest.approx(0.1, abs=0.05)
    assert len(points) >= 5


@pytest.mark.parametrize(
    ("lidar", "no_return", "too_close"),
    [
        ("lds01", {"0.0"}, {"0.0"}),
        ("lds02", {"0.0", "nan"}, {"0.0", "nan"}),
        ("rplidar", {"inf"}, {"inf"}),
        ("ld06", {"nan"}, {"nan"}),
        ("gazebo", {"inf"}, {"-inf"}),
    ],
)
def test_each_dialect_spells_as_its_driver_does(lidar, no_return, too_close):
    for size_m, spelled in ((None, no_return), ((0.02, 0.02), too_close)):
        scan = scans(MockBase(BURGER, 0, World(size_m=size_m, lidar=lidar)))[-1]
        assert set(map(str, scan.ranges)) == spelled


def test_only_a_base_that_can_moves_sideways():
    for lateral_m_s, moved_m in ((0.2, 0.18), (0, 0)):
        mock = MockBase(Base(radius_m=0.11, lateral_m_s=lateral_m_s))
        mock.command = Velocity(0, 0, 0.1)
        scans(mock)
        assert mock.pose.point == pytest.approx(moved_m * 1j, abs=0.02)


def test_its_lidar_sees_another_base_as_a_turret():
    base = Base(radius_m=0.2, scan_pose=(0, 0, 0))
    mock = MockBase(base)
    mock.others = [MockBase(base, start=Pose(1 + 0j, 0))]
    scan = next(filter(None, (mock.scan(0.02 * tick) for tick in range(10))))
    assert scan.ranges[0] == pytest.approx(0.9, abs=0.04)
    assert 9 < (scan.ranges < 2).sum() < 14
