from types import SimpleNamespace as Message

import numpy as np
import pytest
from lidars import DIALECTS, cast, scan_of

from icl_robot.errors import UserError
from icl_robot.sensing.description import Description
from icl_robot.sensing.observation import ObservationBuilder
from icl_robot.sensing.readings import BadReading, Odometer, Odometry, Readings
from icl_robot.sensing.scan import Mount, Scan
from icl_robot.settings.base import parse

SCAN = {"source": "scan", "angles_deg": [0, 359.8], "beams": 40, "max_m": 3.5}
DRIVE = [{"target": "linear.x"}, {"target": "angular.z"}]
MOUNTS = [
    Mount(), Mount(yaw_rad=np.pi), Mount(-0.032), Mount(0.12, -0.05, 1.0),
    Mount(0.05, 0, -2.0, upside_down=True),
]  # fmt: skip
POSES = np.random.default_rng(0).uniform([-0.6, -0.6, -3], [0.6, 0.6, 3], (30, 3))


def described(*terms, **tensor):
    values = {"rate_hz": 10, "inputs": {"obs": {"terms": terms, **tensor}}}
    return parse(Description, values | {"outputs": {"out": DRIVE}}, "test")


def observe(term, batch=None, **readings):
    return ObservationBuilder(described(term), batch).build(Readings(**readings))


@pytest.mark.parametrize("mount", MOUNTS)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_lidar_at_every_mount_gives_the_rooms_ranges(dialect, mount):
    angles, errors = np.radians(np.linspace(0, 359.8, 40)), []
    for pose in POSES:
        seen = observe(SCAN, scan=scan_of(pose, mount, dialect), mount=mount)
        errors.append(seen - cast(complex(*pose[:2]), pose[2] + angles).clip(max=3.5))
    assert np.median(np.abs(errors)) < 0.001
    # The rest graze a post, or end in its shadow, where the nearer reading is taken.
    assert np.mean(np.abs(errors) < 0.02) > (0.93 if abs(mount.origin) > 0.1 else 0.96)
    assert np.mean(np.array(errors) > 0.1) < 0.01


@pytest.mark.parametrize("mount", MOUNTS)
@pytest.mark.parametrize("degrees", [4.5, 40, 183, 356])
def test_a_sector_sees_a_thin_post_between_two_beams(mount, degrees):
    term = SCAN | {"angles_deg": [0, 330], "beams": 12}
    scan = scan_of((0, 0, 0), mount, posts=[(np.exp(1j * np.radians(degrees)), 0.015)])
    assert observe(term, scan=scan, mount=mount).min() > 2
    sectors = observe(term | {"reading": "sector_min"}, scan=scan, mount=mount)
    assert np.flatnonzero(sectors < 2).tolist() == [round(degrees / 30) % 12]
    assert sectors.min() == pytest.approx(0.99, abs=0.015)


@pytest.mark.parametrize("nothing", [0.0, np.nan, np.inf, 4.2])
@pytest.mark.parametrize("mount", [Mount(), Mount(-0.032)])
def test_no_return_reads_as_the_policys_maximum(nothing, mount):
    ranges = np.full(360, nothing)
    ranges[80:101] = 1
    term = SCAN | {"angles_deg": [0, 270], "beams": 4, "max_m": 6}
    seen = observe(term, scan=Scan(ranges, 0, np.pi / 180, 0.12, 3.5), mount=mount)
    assert seen == pytest.approx([6, 1, 6, 6], abs=0.001)


def test_beams_may_run_clockwise_and_start_where_trainings_lidar_was():
    mount = Mount(-0.032)
    term = SCAN | {"angles_deg": [180, 0], "beams": 3, "origin_m": [-0.032, 0]}
    seen = observe(term, scan=scan_of((0, 0.1, 0), mount), mount=mount)
    assert seen == pytest.approx([2.068, 2.0, 2.132])


def test_a_sector_that_the_lidar_does_not_cover_is_named():
    half = Scan(np.ones(181), -np.pi / 2, np.pi / 180, 0.1, 4)
    term = SCAN | {"angles_deg": [0, 315], "beams": 8}
    with pytest.raises(BadReading, match=r"covers -90 to 90 degrees.*from 135 to 225"):
        observe(term, scan=half, mount=Mount())
    seen = observe(term | {"uncovered_m": 0.3}, scan=half, mount=Mount())
    assert seen.tolist() == [1, 1, 1, 0.3, 0.3, 0.3, 1, 1]


@pytest.mark.parametrize("ranges", [[0.0] * 360, [np.nan] * 360, []])
def test_a_scan_with_no_valid_beam_gives_no_observation(ranges):
    with pytest.raises(BadReading, match="no valid beam"):
        observe(SCAN, scan=Scan(ranges, 0, np.pi / 180, 0.12, 3.5), mount=Mount())


def test_the_goal_is_seen_from_the_base():
    names = ("distance", "bearing", "offset", "direction", "heading")
    builder = ObservationBuilder(described(*({"source": f"goal_{name}"} for name in names)))
    seen = builder.build(Readings(pose=(1, 1, np.pi / 2), goal=(5, 4, -3)))
    assert seen == pytest.approx([5, np.arctan2(-4, 3), 3, -4, 0.6, -0.8, 1.5 * np.pi - 3])


def test_a_missing_or_nan_reading_is_named_and_leaves_the_history_alone():
    builder = ObservationBuilder(described({"source": "velocity", "history": 2}))
    assert builder.build(Readings(velocity=(1, 0, 2))).tolist() == [1, 2, 1, 2]
    for velocity, problem in ((None, "missing"), ((np.nan, 0, 0), "reads nan")):
        with pytest.raises(BadReading, match=problem) as caught:
            builder.build(Readings(velocity=velocity))
        assert caught.value.source == "velocity"
    assert builder.build(Readings(velocity=(3, 0, 4))).tolist() == [1, 2, 3, 4]
    builder.reset()
    assert builder.build(Readings(velocity=(5, 0, 6))).tolist() == [5, 6, 5, 6]


@pytest.mark.parametrize("mount", [Mount(), Mount(-0.032)])
def test_a_batch_gives_what_each_robot_would_alone(mount):
    sources = ("goal_distance", "goal_direction", "velocity", "last_command", "last_output")
    terms = [SCAN, SCAN | {"reading": "sector_min"}, *({"source": name} for name in sources)]
    description = described(*terms, history=3, history_starts="zeros")
    together = ObservationBuilder(description, batch=3)
    alone = [ObservationBuilder(description) for _ in range(3)]
    for step, poses in enumerate(POSES[:12].reshape(4, 3, 3)):
        if step == 2:
            together.reset([1]), alone[1].reset()
        scans = [scan_of(pose, mount) for pose in poses]
        scan = scans[0]._replace(ranges=np.array([each.ranges for each in scans]))
        readings = Readings(scan, mount, poses.T, (1, 2, 0), poses.T)
        rows = together.build(readings, {"out": poses[:, :2]}, -poses.T)
        for builder, scan, pose, row in zip(alone, scans, poses, rows, strict=True):
            readings = Readings(scan, mount, pose, (1, 2, 0), pose)
            assert builder.build(readings, {"out": pose[:2]}, -pose) == pytest.approx(row)
    assert rows[:, -1].tolist() == [3, 2, 3]


def test_an_odometry_with_no_twist_gives_its_velocity_by_its_poses():
    silent, honest = Odometer(), Odometer()
    for time_s in np.arange(0, 0.5, 0.02):
        yaw = 2.8 + time_s  # across pi, on a circle at 0.2 m/s and 1 rad/s
        pose = 0.2 * np.sin(yaw), -0.2 * np.cos(yaw), (yaw + np.pi) % (2 * np.pi) - np.pi
        silent.add(Odometry(time_s, pose, (0, 0, 0)))
        honest.add(Odometry(time_s, pose, (0.19, 0, 0.9)))
        assert time_s == 0 or silent.velocity == pytest.approx((0.2, 0, 1), abs=1e-3)
    assert honest.velocity == (0.19, 0, 0.9)


MESSAGE = Message(
    name=["left", "right"], position=[1.0, 2.0], effort=[], label="a",
    spin=Message(x=3.0, y=4.0, z=5.0),
)  # fmt: skip


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"field": "position", "joints": ["right", "left"]}, [2, 1]),
        ({"field": "position[1]"}, [2]),
        ({"field": "spin.y"}, [4]),
        ({"field": "spin", "size": 3}, [3, 4, 5]),
        ({"field": "spin"}, "has 3 numbers in spin, but the policy takes 1"),
        ({"field": "spinn.x"}, "no field spinn.x. Did you mean 'spin'"),
        ({"field": "position[2]"}, "no field position"),
        ({"field": "label"}, "no numbers in label"),
        ({"field": "position", "joints": ["lefty"]}, "no joint 'lefty'"),
        ({"field": "effort", "joints": ["left"]}, "0 numbers in effort for 2 joints"),
    ],
)
def test_any_numeric_field_of_a_topic(keys, expected):
    term = {"source": "topic", "topic": "joints", **keys}
    if isinstance(expected, str):
        with pytest.raises(BadReading, match=expected):
            observe(term, messages={"joints": MESSAGE})
    else:
        assert observe(term, messages={"joints": MESSAGE}).tolist() == expected


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ({"source": "goal_angle"}, "The angle to the goal is goal_bearing"),
        (SCAN | {"angles_deg": [0, 6.28]}, r"looks like radians.*\[0, 359.8\]"),
        (SCAN | {"newest_first": True}, "belongs to the tensor"),
        (SCAN | {"scale": "1/pi"}, r"inputs.obs.terms.0.scale is '1/pi'"),
        ("scan", "names its source"),
        (SCAN | {"angles_deg": [0, 400]}, "at most 360 apart"),
        (SCAN | {"clip": [1, 0]}, "lowest value first"),
        (SCAN | {"std": 0}, "above 0"),
        (SCAN | {"scale": True}, "not numbers"),
        ({"source": "last_output", "output": "action"}, "is not an output"),
        (SCAN | {"beams": 5000, "history": 100}, "The limit is 100,000"),
    ],
)
def test_a_wrong_term_gets_a_clear_message(term, message):
    with pytest.raises(UserError, match=message):
        described(term)


def test_a_description_survives_being_stored():
    description = described(SCAN, {"source": "constant", "value": 2}, history=2)
    assert Description.model_validate_json(description.model_dump_json()) == description
