import cmath
import json
import math
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import icl_robot
from icl_robot.errors import UserError
from icl_robot.evaluation.lineup import Lineup
from icl_robot.evaluation.score import score
from icl_robot.games.catalogue import make_game
from icl_robot.games.navigation import geometry, maps, motion
from icl_robot.games.navigation.state import ARRIVED, COLLIDED, DRIVING, PARKED
from icl_robot.runtime.watchdog.checks.lidar import free_distance
from icl_robot.settings.choice import Choice, game_of

CENTRED = {"radius_m": 0.11, "speed_m_s": 0.22, "turn_rad_s": 2}


@pytest.fixture
def site(tmp_path):
    """4 by 3 m from [-1, -1], with a wall from x = 1 to 1.1 below y = 1, and a closed corner."""
    pixels = np.full((60, 80), 254, np.uint8)
    pixels[:40, 40:42] = pixels[46, :14] = pixels[46:, 14] = 0
    Image.fromarray(pixels[::-1]).save(tmp_path / "site.pgm")
    (tmp_path / "site.yaml").write_text(
        "{image: site.pgm, resolution: 0.05, origin: [-1, -1, 0], negate: 0, "
        "occupied_thresh: 0.65, free_thresh: 0.196}"
    )
    return tmp_path / "site.yaml"


def started(boards=1, seed=0, **options):
    game = make_game(Choice(name="navigation", **options), boards)
    game.seeded_reset(seed, 0)
    return game


def placed(site, starts, goals_m, **options):
    options = {"base": CENTRED, "variation": False, "robots": len(starts)} | options
    return started(map=site, starts=starts, goals_m=goals_m, **options)


def drive(game, steps, speed=0.22, turn=0.0):
    for _ in range(steps):
        game.step(np.tile([speed, turn], (game.boards, game.agents, 1)))


def field(game, name, agent=0):
    return game.observe(agent)[:, game.roles[agent].span(name)]


def means(game):
    return {name: total / count for name, (total, count) in game.metrics().items() if count}


def test_ranges_are_those_of_a_ray_walked_through_the_cells():
    lidar = {"beams_per_sector": 1, "range_min_m": 0}
    game = started(20, robots=1, base=CENTRED, lidar=lidar, variation=False)
    along_m, errors_m = np.arange(0, 3.5, 0.002), []
    for board, robot in enumerate(game.robots[:, 0]):
        fan = np.exp(1j * (robot["yaw"] + np.arange(48) * math.tau / 48))
        cells = (complex(robot["x"], robot["y"]) + fan[:, None] * along_m) / game.layout.cell_m
        free = np.pad(game.layout.maps[board].free, 80)
        hit = ~free[np.floor(cells.imag).astype(int) + 80, np.floor(cells.real).astype(int) + 80]
        walked_m = np.where(hit.any(1), along_m[hit.argmax(1)], 3.5)
        errors_m += list(abs(field(game, "scan")[board] - walked_m))
    assert np.quantile(errors_m, 0.995) < 0.003  # the walk can step over the tip of a corner


def test_a_lidar_sees_only_the_turret_of_another_robot(site):
    game = placed(site, [[-0.5, 0, 0], [0.5, 0, 0]], [[2, 0], [2, 1]])
    assert field(game, "scan")[0, 0] == pytest.approx(1 - 0.055, abs=1e-4)


@pytest.mark.parametrize("name", ["navigate_turtlebot3", "navigate_circle"])
def test_a_real_robot_with_the_same_readings_observes_and_does_the_same(name):
    options = game_of(name).options | {"variation": False, "routed": 0}
    game, robot = started(**options), icl_robot.SensorController(name)
    robot.reset()
    state = robot.policy.initial_state()
    for _ in range(8):
        body, scan = game.robots[0, 0], game.scan()
        step = robot.step(
            icl_robot.Readings(
                scan._replace(ranges=scan.ranges[0]),
                icl_robot.Mount(*game.options.origin_m),
                pose=(body["x"], body["y"], body["yaw"]),
                goal=(body["goal_x"], body["goal_y"], 0),
                velocity=(body["speed"], 0, body["turn"]),
            )
        )
        assert step.observation == pytest.approx(game.observe(0)[0], abs=1e-5)
        scores, state, _ = robot.policy.run(game.observe(0), state)
        assert step.velocity[:2] == pytest.approx(robot.policy.pick(scores, 0)[0], abs=1e-4)
        drive(game, 1, *step.velocity[:2])


def test_the_watchdog_stops_a_robot_short_of_a_wall_that_it_would_hit(site):
    guarded, bare = (placed(site, [[0, 0, 0]], [[2, 0]], watchdog=on) for on in (True, False))
    for game in (guarded, bare):
        drive(game, 60)
    assert guarded.robots["status"] == DRIVING
    assert 2 - guarded.robots["x"] == pytest.approx(0.11 + 1.5 * 0.05, abs=0.012)
    assert bare.robots["status"] == COLLIDED
    assert bare.terminated().all()
    assert means(bare)["collision_rate"] == 1
    assert bare.rewards() < guarded.rewards() - 5


def test_the_simulated_watchdog_measures_the_way_as_the_real_one_does():
    rng = np.random.default_rng(0)
    for _ in range(300):
        points, reach_m = rng.normal(0, 0.4, (2, 6)), rng.uniform(0.15, 0.25, 6)
        points, curvature = points[0] + 1j * points[1], rng.normal(0, 5)
        moved = 1 + 2j + points * cmath.rect(1, 0.7)
        rows = np.c_[moved.real, moved.imag, reach_m].astype(np.float32)
        real_m = min(free_distance(points, reach_m, curvature), 0.2)
        assert motion.free_distance(rows, 1.0, 2.0, 0.7, curvature, 0.2) == pytest.approx(
            real_m, abs=1e-4
        )


def test_robots_that_pass_through_each_other_within_a_step_have_collided(site):
    base = {"radius_m": 0.11, "speed_m_s": 0.55, "acceleration_m_s2": 100}
    starts = [[0, 0, 0], [0.33, 0.2, 180]]  # 0.228 m apart before and after the second step
    game = placed(site, starts, [[2, 0], [2, 1]], base=base, watchdog=False)
    drive(game, 2, 0.55)
    assert (game.robots["status"] == COLLIDED).all()


def test_a_straight_drive_at_top_speed_has_no_extra_time(site):
    base = CENTRED | {"acceleration_m_s2": 100}
    game = placed(site, [[-0.5, 0, 0]], [[0.579, 0]], base=base)
    drive(game, 25)
    assert game.robots["status"] == ARRIVED
    assert means(game)["success_rate"] == 1
    assert means(game)["extra_time_s"] == pytest.approx(0, abs=0.01)


def test_the_time_limit_truncates(site):
    game = placed(site, [[0, 0, 0]], [[2, 0]], trip_s=1)
    drive(game, 5, 0)
    assert game.truncated().all()
    assert not game.can_act().any()
    assert means(game)["timeout_rate"] == 1


def test_a_waypoint_and_the_reward_lead_round_a_wall(site):
    direct, routed = (placed(site, [[0.5, 0, 0]], [[1.6, 0]], routed=share) for share in (0, 1))
    assert field(direct, "goal_bearing") == pytest.approx(0, abs=1e-6)
    assert math.radians(60) < field(routed, "goal_bearing") < math.radians(90)
    north, south = (placed(site, [[0.5, 0, yaw]], [[1.6, 0]]) for yaw in (90, -90))
    for game in (north, south):
        drive(game, 10)
    assert north.rewards() > 1.5
    assert south.rewards() < -1.5


def test_training_varies_each_robots_delay_clock_and_lidar(site):
    def spread(name, **variation):
        ideal = dict(placed(site, [[0, 0, 0]], [[2, 0]]).options.variation)
        game = placed(site, [[0, 0, 0]], [[2, 0]], boards=30, variation=ideal | variation)
        drive(game, 4)
        return np.ptp(game.scan().ranges[:, 1] if name == "scan" else field(game, name))

    assert spread("scan") == spread("goal_distance") == 0
    assert spread("goal_distance", delay_s=(0, 0.2)) > 0.02
    assert spread("goal_distance", clock=(0.9, 1.1)) > 0.02
    assert spread("scan", lidar_hz=(5, 10)) > 0.02
    assert spread("scan", noise_m=(0.01, 0.01)) > 0.05
    assert spread("scan", dropped=(0.5, 0.5)) > 0.5


@pytest.mark.parametrize("kind", [{}, {"map": "blocks", "cell_m": 0.6}])
def test_random_starts_are_clear_and_lead_to_their_goals(kind):
    game, again = (started(40, robots=5, parked=2, **kind) for _ in range(2))
    assert (game.bodies == again.bodies).all()
    assert (game.bodies["status"] == PARKED).any()
    assert ((game.robots["way_m"] > 0) & (game.robots["way_m"] < 50)).all()
    drive(game, 1, 0)
    assert game.can_act().all()


def test_walls_enclose_just_the_free_cells():
    free = maps.rooms(np.random.default_rng(1), 120)
    x0, y0, x1, y1 = geometry.walls_of(free, 1.0).T
    assert (x0 * y1 - x1 * y0).sum() / 2 == free.sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"starts": [[1.05, 0, 0]]}, r"starts\[0\] at \[1.05, 0.0\] is inside a wall .*site.yaml"),
        (
            {"starts": [[0, 0, 0], [0.9, 0, 0]]},
            r"starts\[1\] .* 0.10 m from a wall, and needs 0.16",
        ),
        ({"starts": [[9, 0, 0]]}, r"starts\[0\] .* outside the known floor"),
        ({"starts": [[0, 0, 0], [0.1, 0, 0]]}, r"starts\[0\] and starts\[1\] overlap"),
        ({"goals_m": [[0, 0], [1.05, 0]]}, r"goals_m\[1\] .* inside a wall"),
        ({"starts": [[0, 0, 0]], "goals_m": [[-0.7, 1.7], [2, 0]]}, r"No way .* to goals_m\[0\]"),
        ({"robots": 200}, "no room for 200 robots"),
        ({"base": {"radius_m": 0.1, "speed_m_s": 1}}, "Raise rate_hz to 10"),
        ({"map": "room"}, "room is no file.* rooms"),
        ({"map": "open"}, "circle_m"),
    ],
)
def test_a_bad_setting_is_named(site, options, message):
    with pytest.raises(UserError, match=message):
        started(**{"map": site, "robots": 2} | options)


def test_a_missing_image_is_named(site):
    site.with_suffix(".pgm").unlink()
    with pytest.raises(UserError, match=r"site.yaml: its image .*site.pgm is missing"):
        started(map=site)


def test_it_is_a_pettingzoo_environment_whose_robots_leave_one_by_one(site):
    from pettingzoo.test import parallel_api_test

    parallel_api_test(icl_robot.parallel_env("navigation", robots=3, trip_s=4), 30)
    places = {"starts": [[0, 0, 0], [2, 0, 0]], "goals_m": [[0.5, 0], [0, 1]]}
    env = icl_robot.parallel_env("navigation", "ansi", map=site, robots=2, trip_s=4, **places)
    env.reset(seed=0)
    assert "##" in env.render()
    with pytest.raises(UserError, match=r"robot_0 chose 1, but its action is linear\.x"):
        env.step({"robot_0": 1})
    ended, cut = [], []
    while env.agents:
        _, _, terminations, truncations, _ = env.step(dict.fromkeys(env.agents, (0.22, 0)))
        ended += [name for name, flag in terminations.items() if flag]
        cut += [name for name, flag in truncations.items() if flag]
    assert (ended, cut) == (["robot_0"], ["robot_1"])


def test_the_shipped_policy_crosses_the_circle():
    command = "-m icl_robot evaluate navigate_circle --config circle_20 --episodes 10 --json"
    result = json.loads(subprocess.check_output([sys.executable, *command.split()]))
    assert result["success_rate"] >= 0.99
    assert result["collision_rate"] <= 0.01
    assert 0 < result["extra_time_s"] < 0.9


def test_the_shipped_policy_drives_a_hundred_robots_on_one_map():
    game = Choice(name="navigation", robots=100, routed=1, trip_s=300)
    metrics = score(Lineup(["navigate_turtlebot3"], game), 1).metrics
    assert metrics["success_rate"] > 0.5, "those that have arrived stay, and may block an aisle"
    assert metrics["collision_rate"] < 0.1


def test_a_policy_is_refused_a_lidar_that_it_would_misread():
    game = Choice(name="navigation", lidar={"view_deg": 270})
    with pytest.raises(UserError, match="trained with another lidar"):
        Lineup(["navigate_turtlebot3"], game)


def test_a_robot_imports_no_compiler():
    code = (
        "import sys, icl_robot; icl_robot.SensorController('navigate_turtlebot3').reset();"
        "import icl_robot.runtime.sensor.agent; sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
