import cmath
import math

import pytest
from robot_world import BURGER, ROOM, World

from icl_robot.runtime.geometry import GridFrame, Pose
from icl_robot.runtime.grid.drive import Drive
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.runtime.watchdog.pending_order import PendingOrder
from icl_robot.runtime.watchdog.protocol import ZERO, Command, Order, OrderType, Velocity
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.runtime.watchdog.watchdog import Watchdog
from icl_robot.settings.robots import Base

RIGHT, STAY = 3, 4


@pytest.fixture
def world():
    """Robot 0 is at full speed, on its way from the first cell to the second."""
    world = World()
    world.choose = lambda robot: STAY if robot else RIGHT
    world.start().until(lambda: world.bodies[0].base.pose.point.real > 0.1)
    return world


def stops(world, cause, within_s=0.3):
    body = world.bodies[0]
    assert world.until(lambda: body.base.command == ZERO) <= within_s
    assert (body.watchdog.armed, body.watchdog.cause) == (False, cause)


def holds(world, reason, within_s=0.3):
    body = world.bodies[0]
    assert world.until(lambda: body.base.command == ZERO) <= within_s
    assert (body.watchdog.armed, body.watchdog.hold) == (True, reason)


def stays_put(world, seconds=5):
    for _ in range(50 * seconds):
        world.step()
        assert world.bodies[0].base.command == ZERO


def command(world, velocity):
    body = world.bodies[0]
    process = body.drive.on_report(body.watchdog.tick(world.now), world.now).process
    return Command(body.watchdog.tick(world.now).token, process, 0, velocity)


def test_a_robot_is_disarmed_until_it_is_placed_and_armed():
    world = World()
    stays_put(world)
    world.order(OrderType.ARM)
    assert world.bodies[0].report.arm_blocker is Reason.UNPLACED
    world.order(OrderType.PLACE)
    stays_put(world)
    world.order(OrderType.ARM)
    world.until(lambda: world.bodies[0].base.command != ZERO)


SILENCES = {
    "pose": Reason.POSE_STALE,
    "scan": Reason.SCAN_STALE,
    "command": Reason.DRIVE_SILENT,
    "local report": Reason.DRIVE_SILENT,
    "grant": Reason.FLOOR_LOST,
    "report": Reason.FLOOR_LOST,
}


@pytest.mark.parametrize("kind", SILENCES)
def test_a_gap_holds_it_and_the_episode_goes_on(world, kind):
    world.floor.settings = world.floor.settings.model_copy(update={"pause_s": 1})
    world.cut(kind)
    began_s = world.now
    holds(world, SILENCES[kind])
    while world.now < began_s + 1.3:
        world.step()
        assert world.bodies[0].base.command == ZERO
    world.cut()
    world.until(lambda: world.results)
    assert world.results[0].end == "ended"


@pytest.mark.parametrize("kind", SILENCES)
def test_a_long_outage_disarms_and_what_was_held_back_moves_nothing(world, kind):
    release_s = world.now + 5.5
    world.delays = lambda each, _: [max(release_s - world.now, 0) * (each == kind)]
    holds(world, SILENCES[kind])
    stays_put(world, seconds=9)
    assert (world.bodies[0].report.armed, world.bodies[0].report.cause) == (False, SILENCES[kind])


@pytest.mark.parametrize("kind", SILENCES)
def test_a_steady_stream_that_falls_behind_holds_it(world, kind):
    began_s = world.now
    world.delays = lambda each, _: [(world.now - began_s) / 2 * (each == kind)]
    holds(world, SILENCES[kind], within_s=0.9)


@pytest.mark.parametrize(("stalled_s", "armed"), [(0.3, True), (5.5, False)])
def test_a_watchdog_that_was_suspended_is_not_revived_by_what_waited(world, stalled_s, armed):
    dog, waiting = world.bodies[0].watchdog, command(world, Velocity(0.1, 0))
    dog.on_command(waiting, world.now + stalled_s)
    assert (dog.armed, dog.velocity) == (armed, ZERO)


@pytest.mark.parametrize(
    "velocity", [(math.nan, 0), (0, math.nan), (math.inf, 0), (0.151, 0), (-0.151, 0), (0, -1.21)]
)
def test_a_velocity_that_is_nan_or_too_high_stops_it(world, velocity):
    world.bodies[0].watchdog.on_command(command(world, Velocity(*velocity)), world.now)
    stops(world, Reason.VELOCITY_INVALID, within_s=0.021)


@pytest.mark.parametrize("turn_rad_s", [0, 0.2, -1.2])
@pytest.mark.parametrize("blind", [False, True])
def test_a_runaway_drive_is_stopped_with_the_footprint_inside_its_cells(world, turn_rad_s, blind):
    body = world.bodies[0]
    wild = Velocity(BURGER.speed_m_s, turn_rad_s)
    body.drive.on_report = lambda report, *_, real=body.drive.on_report: real(report, *_)._replace(
        velocity=wild, finished=0
    )
    while body.watchdog.armed:
        nearly_out = not body.layout.holds(
            body.report.lane, body.report.pose.point, 0.01 + BURGER.margin_m
        )
        if blind and nearly_out:  # the worst moment to lose the pose
            world.cut("pose")
        world.step()
    assert body.watchdog.cause in (Reason.STRAYED, Reason.POSE_STALE)
    world.run(3)
    assert body.base.velocity == pytest.approx(ZERO, abs=1e-6)
    assert body.cells <= {(0, 0), (0, 1)}


def test_without_a_granted_move_no_velocity_passes():
    world = World()
    world.choose = lambda robot: None
    dog = world.start().bodies[0].watchdog
    dog.on_command(command(world, Velocity(0.1, 0)), world.now)
    assert (dog.armed, dog.velocity) == (True, ZERO)


def test_a_restarted_drive_disarms_even_with_no_gap(world):
    world.bodies[0].drive = Drive(world.bodies[0].settings)
    stops(world, Reason.DRIVE_CHANGED, within_s=0.041)  # its answer to the next report
    stays_put(world)


def test_the_drive_sends_zeros_for_a_dead_watchdog_and_a_new_one_is_disarmed(world):
    body = world.bodies[0]
    body.watchdog = None
    assert world.until(lambda: body.base.command == ZERO) <= 0.3
    body.watchdog = Watchdog(body.settings)
    stays_put(world)
    assert body.report.arm_blocker is Reason.UNPLACED


def test_a_second_watchdog_stops_it(world):
    body = world.bodies[0]
    body.watchdog.on_report(Watchdog(body.settings).tick(world.now), world.now)
    stops(world, Reason.RIVAL, within_s=0.021)


def test_odometry_that_starts_over_disarms_and_loses_the_place(world):
    body = world.bodies[0]
    body.base.pose = Pose(0, 0)
    stops(world, Reason.POSE_JUMPED, within_s=0.1)
    world.run(3)
    assert body.report.arm_blocker is Reason.UNPLACED


def test_a_base_that_does_not_move_is_stopped_and_loses_its_place(world):
    body = world.bodies[0]
    there = body.base.pose
    while body.watchdog.armed and world.now < 100:
        body.base.pose = there
        world.step()
    world.run(2)
    assert (body.report.cause, body.report.arm_blocker) == (Reason.POSE_FROZEN, Reason.UNPLACED)


def test_a_drive_that_never_arrives_is_given_up_on(world):
    body = world.bodies[0]
    body.drive._steer = lambda report: ZERO
    world.until(lambda: not body.watchdog.armed)
    assert body.watchdog.cause is Reason.STUCK


def test_a_robot_that_knows_it_is_elsewhere_is_placed_only_by_name(world):
    body, pending = world.bodies[0], PendingOrder(OrderType.PLACE)
    body.watchdog.stop(Reason.STRAYED)
    world.run(3)
    believed = body.report.pose.point
    world.order(OrderType.PLACE)
    assert abs(body.report.pose.point - believed) < 0.02
    assert (pending.on_report(body.report), pending.obeyed) == (None, False)
    assert "with its name" in pending.failure_text
    world.order(OrderType.PLACE_BY_NAME, [0])
    assert abs(body.report.pose.point - body.layout.centre((0, 0))) < 0.02


@pytest.mark.parametrize("seed", range(2))
def test_robots_play_on_through_amcl_corrections_inside_the_bound(seed):
    drifting = Base(radius_m=0.11, scan_pose=(0, 0, 0), pose="amcl", lidar=False)
    world = World(base=drifting, seed=seed)

    def fix():
        for body in world.bodies:
            point, heading_rad = body.layout.pose(body.settings.start).then(body.base.pose)
            point += cmath.rect(world.random.uniform(0.015, 0.03), world.random.uniform(0, 7))
            reading = Reading(Pose(point, heading_rad), world.now, "map", 0.02, 0.02)
            body.watchdog.on_reading(reading, world.now, correction=True)

    world.run(0.5)
    fix()
    world.start()
    while len(world.results) < 3:
        world.run(0.6)
        fix()
        assert all(body.report.armed for body in world.bodies), world.bodies[0].report


def test_an_emergency_stop_holds_until_a_reset_that_was_sent_after_it(world):
    body = world.bodies[0]
    early = Order(body.report.token, body.report.run, OrderType.RESET)
    body.watchdog.stop(Reason.EMERGENCY)
    body.watchdog.on_order(early, world.now)
    stops(world, Reason.EMERGENCY, within_s=0.021)
    world.run(3)
    world.order(OrderType.ARM)
    assert body.report.arm_blocker is Reason.EMERGENCY
    world.order(OrderType.RESET)
    stays_put(world)
    world.order(OrderType.ARM)
    assert body.watchdog.armed


def test_an_arm_order_that_is_late_or_for_another_floor_does_nothing(world):
    body = world.bodies[0]
    body.watchdog.stop(Reason.STRAYED)
    world.run(3)
    late = Order(body.report.token, body.report.run, OrderType.ARM)
    world.run(0.3)
    for order in (late, Order(body.report.token, body.report.run + 1, OrderType.ARM)):
        body.watchdog.on_order(order, world.now)
        assert (body.watchdog.armed, body.report.arm_blocker) == (False, Reason.NONE)


def test_an_operators_order_is_not_repeated_past_a_stop():
    world, pending = World(), PendingOrder(OrderType.ARM)
    world.run(1.5)
    world.order(OrderType.PLACE)
    dog = world.bodies[0].watchdog
    dog.on_order(pending.on_report(world.bodies[0].report), world.now)
    dog.stop(Reason.STRAYED)  # before any report has said that it was armed
    world.step()
    assert (pending.on_report(world.bodies[0].report), pending.obeyed) == (None, False)
    assert "STRAYED" in pending.failure_text


@pytest.mark.parametrize(
    "layout",
    [GridFrame(ROOM, rehearsal=True), GridFrame(ROOM.model_copy(update={"cell_m": 1}), False)],
)
def test_a_real_robot_refuses_a_rehearsals_floor_and_one_in_another_room(layout):
    world = World()
    world.floor.reservations._grid = layout
    world.run(1.5)
    world.order(OrderType.PLACE)
    world.order(OrderType.ARM)
    assert world.bodies[0].report.arm_blocker is Reason.OTHER_ROOM
    assert "another room" in world.floor.problems(world.now)[0]
