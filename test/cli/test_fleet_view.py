import io

import numpy as np
import pytest
from rich.console import Console

from icl_robot.cli.view.fleet_view import FleetView
from icl_robot.estimator import Table
from icl_robot.runtime.sensor.protocol import WorkState
from icl_robot.sensing.occupancy_map import MapSketch, OccupancyMap
from icl_robot.settings.fleet import FleetMonitorSettings


def shown(robots, stations, now=0.0):
    """On a site of 50 by 30 m at 3 cm, with one thin wall."""
    cells = np.zeros((1000, 1667), np.int8)
    cells[:, 800] = 100
    places = {f"s{n}": (2 + 46 * n / stations, 28) for n in range(stations)}
    settings = FleetMonitorSettings(
        robots=[f"tb3_{n}" for n in range(robots)],
        map="site.yaml",
        work={"stations": places, "dropoffs": {"out": (48, 2)}},
    )
    view = FleetView(settings, MapSketch.of(OccupancyMap(cells, 0.03, 0j, 0.0)))
    table = Table(keys=[0, 1], counts=[1, 1], means=[12, 0.5], variances=[9, 0.01])
    for name in settings.robots:
        state = WorkState(
            run=1, job=1, stage="delivering", place="out", pose=(9, 9, 0), table=table
        )
        view.add(name, state, 0)
    console = Console(width=80, file=io.StringIO())
    console.print(view.render(80, 22, now))
    return console.file.getvalue().splitlines()


@pytest.mark.parametrize(("robots", "stations"), [(1, 2), (4, 6), (4, 40), (30, 6)])
def test_any_fleet_fits_80_by_24(robots, stations):
    lines = shown(robots, stations)
    assert len(lines) <= 22
    assert max(map(len, lines)) <= 80
    row = next(line for line in lines if "tb3_0" in line)
    assert all(part in row for part in ("load to out", "12±3", "0.50±0.10"))
    assert ("more robots" in lines[-1]) == (robots == 30)


def test_a_thin_wall_is_drawn_and_a_dead_robot_is_named():
    lines = shown(1, 2, now=5)
    assert lines[6].count("█") == 3
    assert "silent" in lines[-2]


def test_a_turned_map_is_sketched_along_the_axes_of_its_frame():
    cells = np.zeros((4, 8), np.int8)
    cells[1, 6] = 100
    grid = OccupancyMap(cells, 0.5, 1 + 1j, np.pi / 2)
    sketch = MapSketch.of(grid)
    place = (grid.point(1.5, 6.5) - complex(*sketch.origin_m)) / sketch.cell_m
    assert np.argwhere(sketch.walls()[1:-1, 1:-1]).tolist() == [
        [int(place.imag) - 1, int(place.real) - 1]
    ]
