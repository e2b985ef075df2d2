"""Whole fleets as plain objects in MuJoCo, and the checks of their scenario."""

import json

import pytest
from fleet_world import Fleet

from icl_robot.errors import UserError
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.sensor.agent import Time
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.runtime.watchdog.protocol import ZERO, Velocity
from icl_robot.runtime.watchdog.reasons import Reason

pytestmark = pytest.mark.ros  # the launcher lists no nodes without it

ROWS = ["@" * 18, *["@.............@..@"] * 2]
ROWS += [*["@....@@@@@....@..@"] * 2, *["@.............@..@"] * 2, "@" * 18]
"""In cells of 0.3 m: a rack with a one-lane aisle on each side, and a closed room on the right."""
BURGER = {"radius_m": 0.11, "speed_m_s": 0.22, "turn_rad_s": 2, "scan_pose": [-0.032, 0, 0]}
SCENARIO = {
    "map": {"file": "site.map", "cell_m": 0.3},
    "work": {"stations": {"shelf": [3.6, 0.7]}, "dropoffs": {"door": [0.8, 0.7]}},
    "base": BURGER | {"pose": "amcl"},
    "robots": [{"policy": "route_follower"}],
    "world": {"lidar": "lds01", "starts": [[0.8, 1.2, -90], [2.2, 0.6, 0]]},
}


@pytest.fixture
def fleet(tmp_path):
    def make(robots=1, **changes):
        header = f"type octile\nheight {len(ROWS)}\nwidth 18\nmap\n"
        (tmp_path / "site.map").write_text(header + "\n".join(ROWS))
        scenario = {key: value for key, value in (SCENARIO | changes).items() if value}
        (tmp_path / "site.yaml").write_text(json.dumps(scenario))
        return Fleet(tmp_path / "site.yaml", robots=robots)

    return make


def now(fleet):
    return Time(fleet.physics.now, fleet.physics.now)


def stands(fleet, seconds=4):
    until_s = fleet.physics.now + seconds
    fleet.until(lambda: fleet.physics.now > until_s or fleet.agents[0].velocity != ZERO, 60)
    return fleet.agents[0].velocity == ZERO


def test_a_robot_goes_round_the_rack_when_a_dead_one_blocks_its_aisle(fleet):
    fleet = fleet(robots=2)
    fleet.dead.add(1)
    fleet.until(lambda: fleet.physics.poses[0].point.imag > 1.6, 40)
    fleet.until(lambda: fleet.outcomes["delivered"], 120)
    assert (fleet.states[0].missed_goals, fleet.stops, fleet.physics.contacts) == (0, {}, [])
    assert fleet.states[0].pay == fleet.orders.delivered > 0


@pytest.mark.parametrize("how", ["cancel", "teleop", "goal"])
def test_a_person_takes_a_robot_off_its_work_until_it_is_armed_anew(fleet, how):
    fleet = fleet()
    agent, watchdog = fleet.agents[0], fleet.watchdogs[0]
    fleet.until(lambda: agent.work.stage == "unloading", 20)
    if how == "cancel":
        assert agent.end("cancelled", "", now(fleet))
    elif how == "teleop":
        watchdog.on_twist(Velocity(0, 0.5), *now(fleet), teleop=True)
    else:
        agent.on_goal(Reading(Pose(0.8 + 1.5j, 0), 0, "map"), now(fleet))
        fleet.until(lambda: not agent.trip, 20)
        assert abs(fleet.physics.poses[0].point - (0.8 + 1.5j)) < 0.25
    assert stands(fleet)
    assert "taken off its work" in fleet.states[0].idle
    watchdog.stop(Reason.POSE_JUMPED)  # a simulated robot then arms itself
    assert not stands(fleet)


def test_a_robot_sets_off_only_once_amcl_has_converged(fleet):
    fleet = fleet()
    fleet.until(lambda: fleet.agents[0].driving, 10)
    assert abs(fleet.agents[0].navigator.pose.point - fleet.physics.poses[0].point) < 0.2
    assert fleet.physics.drivers[0].amcl._sigma_m <= 0.1


def test_a_goal_with_no_route_is_refused(fleet):
    fleet = fleet()
    fleet.until(lambda: fleet.agents[0].work.stage == "unloading", 20)
    fleet.agents[0].on_goal(Reading(Pose(4.8 + 1j, 0), 0, "map"), now(fleet))
    assert stands(fleet, 1)
    assert "was refused. The map has no way there" in str(fleet.results[-1][1])


def stations(**places):
    return {"work": SCENARIO["work"] | {"stations": SCENARIO["work"]["stations"] | places}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"map": "nav2.yaml"}, "its image .*gone.pgm is missing"),
        (stations(shut=[4.8, 1]), r"station 'shut' at \[4.8, 1\] cannot be reached from 'door'"),
        (stations(lost=[40, 1]), r"station 'lost' at \[40, 1\] is off .*site.map, in a wall"),
        (stations(rack=[2, 1]), r"station 'rack' at \[2, 1\] is off .*site.map, in a wall"),
        (stations(door=[1, 1]), "'door' is both a station and a drop-off"),
        (stations(**{"\x1b[2J": [1, 1]}), "is no name for a place"),
        ({"world": {"starts": [[2, 1.2, 0]]}}, r"robot_0's start at \[2, 1.2\] is in or against"),
        ({"world": {"starts": [[4.8, 1, 0]]}}, r"robot_0's start at \[4.8, 1\] is walled off"),
        ({"base": BURGER}, "robot_0 has only its odometry"),
        ({"map": None}, "map is missing, and work needs it"),
    ],
)
def test_a_site_that_cannot_be_worked_is_refused_by_name(fleet, tmp_path, changes, message):
    keys = "resolution: 0.05\norigin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.2"
    (tmp_path / "nav2.yaml").write_text(f"image: gone.pgm\n{keys}")
    with pytest.raises(UserError, match=message):
        fleet(**changes)
