import numpy as np
import pytest

from icl_robot.errors import UserError
from icl_robot.sensing.occupancy_map import OccupancyMap, read_map
from icl_robot.sensing.route_planner import Planner


def room(*walls, resolution_m=0.05, yaw_rad=0.0):
    """6 by 4 m. A wall is (x from, x to, y from, y to, value)."""
    cells = np.zeros((round(4 / resolution_m), round(6 / resolution_m)), np.int8)
    for *edges, value in walls:
        left, right, low, high = (round(each / resolution_m) for each in edges)
        cells[low:high, left:right] = value
    return OccupancyMap(cells, resolution_m, 0j, yaw_rad)


def follow(route, point):
    points = [point]
    while abs((ahead := route.waypoint(points[-1]).point) - points[-1]) > 0.03:
        points.append(points[-1] + 0.02 * (ahead - points[-1]) / abs(ahead - points[-1]))
        assert len(points) < 1000
    return np.array(points)


@pytest.mark.parametrize("resolution_m", [0.01, 0.05, 0.5])
@pytest.mark.parametrize("value", [100, -1])
def test_the_waypoints_lead_round_a_wall_or_unknown_ground(resolution_m, value):
    grid = room((3, 3.5, 0, 3, value), resolution_m=resolution_m)
    route = Planner(grid, 0.16).route(5 + 1j)
    points = follow(route, 1 + 1j)
    assert abs(points[-1] - (5 + 1j)) < 0.05
    wall = np.clip(points.real, 3, 3.5) + 1j * np.clip(points.imag, 0, 3)
    assert np.abs(points - wall).min() > 0.2
    assert route.waypoint(1 + 1j).remaining_m == pytest.approx(0.02 * len(points), rel=0.07)


def test_on_open_floor_the_waypoint_is_ahead_and_then_the_goal_itself():
    turn = np.exp(1j)
    route = Planner(room(yaw_rad=1), 0.16).route((5.01 + 2j) * turn)
    assert route.waypoint((1 + 2j) * turn).point / turn == pytest.approx(2 + 2j, abs=0.08)
    assert route.waypoint((4.2 + 2j) * turn).point == (5.01 + 2j) * turn


@pytest.mark.parametrize(("door_m", "passes"), [(0.3, False), (0.4, True)])
def test_a_door_must_be_wider_than_the_robot(door_m, passes):
    grid = room((3, 3.05, 0, 2, 100), (3, 3.05, 2 + door_m, 4, 100))
    assert bool(Planner(grid, 0.16).route(5 + 1j).waypoint(1 + 1j)) == passes


def test_an_obstacle_is_avoided_only_if_there_is_another_way():
    planner, seen = Planner(room((2, 4, 0.6, 3.4, 100)), 0.16), np.array([3 + 0.3j])
    assert planner.route(5 + 1j).path(1 + 1j).imag.max() < 1.1
    assert planner.route(5 + 1j, avoid=seen).path(1 + 1j).imag.max() > 3.4
    assert len(planner.route(5 + 1j, avoid=np.array([3 + 0.3j, 3 + 3.7j])).path(1 + 1j))


def test_a_search_can_be_spread_over_several_calls():
    route = Planner(room(), 0.16).route(5 + 2j)
    calls = next(count for count in range(100) if route.search(1 + 2j, rounds=10))
    assert 5 < calls < 10


def test_a_pose_inside_a_wall_has_a_route_but_a_goal_there_has_none():
    planner = Planner(room((3, 4, 0, 3, 100)), 0.16)
    assert planner.route(1 + 1j).waypoint(3.2 + 1j).point.real < 2.5
    assert planner.route(3.5 + 1j, within_m=0.2).waypoint(1 + 1j) is None
    assert planner.route(2.95 + 1j, within_m=0.2).path(1 + 1j)[-1] == 2.95 + 1j
    assert planner.route(1 + 1j).waypoint(-50 + 2j) is None


def test_a_moving_ai_map_lies_with_its_bottom_left_at_the_origin(tmp_path):
    (tmp_path / "s.map").write_text("type octile\nheight 2\nwidth 3\nmap\n.@.\n...\n")
    grid = read_map(tmp_path / "s.map", cell_m=0.5)
    assert [grid.at(0.75 + 1j * y_m) for y_m in (0.25, 0.75, 1.25)] == [0, 100, -1]


def test_a_map_with_no_floor_or_too_much_is_refused():
    with pytest.raises(UserError, match="no free cell"):
        Planner(room((0, 6, 0, 4, -1)), 0.16)
    with pytest.raises(UserError, match="Crop the map"):
        Planner(room()._replace(resolution_m=10), 0.16)
