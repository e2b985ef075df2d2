import numpy as np
import pytest
from robot_world import BURGER, ROOM, World

from icl_robot.errors import UserError
from icl_robot.games.catalogue import make_game
from icl_robot.runtime.grid.rerun import rerun
from icl_robot.runtime.grid.robot_floor import free_cells
from icl_robot.runtime.watchdog.protocol import ZERO, OrderType, Velocity
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.settings.choice import Choice
from icl_robot.settings.robots import REPORT_HZ

UP, DOWN, LEFT, RIGHT, STAY = range(5)
QUICK = BURGER.quickened(ROOM)


def held(world, robot):
    return world.floor.reservations.by_robot[robot].cells


def rerun_ends_as_played(world):
    result, game = world.results[-1], make_game(world.settings.game)
    for _ in rerun(game, world.settings.seed, result):
        pass
    cells = [{divmod(cell, game.columns)} for cell in game.positions[0].tolist()]
    assert cells == [body.cells for body in world.bodies]
    assert tuple(game.rewards()[0]) == result.rewards


def test_on_a_crowded_floor_each_robot_keeps_to_its_cells_and_results_can_be_rerun():
    world = World().start()
    world.delays = lambda kind, _: (
        [0]
        if kind not in ("report", "grant")
        else [world.random.uniform(0, 0.04)] * world.random.choices([0, 1, 2], [1, 8, 1])[0]
    )
    while len(world.results) < 12:
        seen = len(world.results)
        world.step()
        assert all(body.cells <= held(world, robot) for robot, body in enumerate(world.bodies))
        assert held(world, 0).isdisjoint(held(world, 1))
        if len(world.results) > seen:
            rerun_ends_as_played(world)
    assert {result.end for result in world.results} == {"ended"}


def test_a_stop_uses_up_no_episode_so_the_robots_can_be_armed_again():
    world = World(base=QUICK)
    world.settings = world.settings.model_copy(update={"episodes": 1})
    world.new_floor()
    world.start().until(lambda: world.floor.moves)
    world.bodies[0].watchdog.stop(Reason.EMERGENCY)
    world.run(3)
    assert not world.floor.finished(world.now)
    world.order(OrderType.RESET)
    world.order(OrderType.ARM)
    world.until(lambda: world.floor.finished(world.now))
    assert [(each.end, each.aborted) for each in world.results] == [("aborted", 1), ("ended", 1)]


def test_the_drive_keeps_within_its_speed_and_acceleration():
    world, sent = World().start(), []
    while len(world.results) < 2:
        world.step()
        sent.append(world.bodies[0].base.command)
    limits = np.array([BURGER.acceleration_m_s2, BURGER.turn_acceleration_rad_s2, 0])
    assert np.abs(sent).max(axis=0).tolist() == [BURGER.speed_m_s, BURGER.turn_rad_s, 0]
    assert (np.abs(np.diff(sent, axis=0)) <= limits / REPORT_HZ + 1e-9).all()


def test_a_move_holds_both_cells_and_takes_effect_on_arrival():
    world = World()
    world.choose = lambda robot: RIGHT if robot == 0 else None
    world.start().until(lambda: world.bodies[0].base.pose.point.real > 0.3)
    assert (held(world, 0), world.floor.moves) == ({(0, 0), (0, 1)}, [])
    world.choose = lambda robot: None
    world.until(lambda: world.floor.moves)
    assert held(world, 0) == world.bodies[0].cells == {(0, 1)}
    assert world.floor.game.positions[0, 0] == 1


def test_a_reserved_cell_blocks_the_other_robot_in_play_and_in_a_rerun():
    world = World(base=QUICK)
    world.choose = lambda robot: (RIGHT, UP)[robot]
    world.start().until(lambda: world.results)
    assert (world.results[0].moves[0], world.results[0].reserved[0]) == ((1, UP), (0, 1))
    rerun_ends_as_played(world)


def test_a_dead_agents_robot_stops_in_its_granted_cell_and_the_next_episode_starts_there():
    world, moves = World(), iter([RIGHT])
    world.choose = lambda robot: STAY if robot else next(moves, None)
    world.start().until(lambda: world.results)
    body = world.bodies[0]
    assert (world.results[0].end, body.cells, body.base.command) == ("timed_out", {(0, 1)}, ZERO)
    assert body.watchdog.armed
    assert world.floor.start == (1, 4)


def test_a_silent_robot_keeps_its_cells_past_the_episode_and_plays_again_once_armed():
    world = World()
    world.choose = lambda robot: STAY if robot else RIGHT
    world.start().until(lambda: world.bodies[0].base.pose.point.real > 0.22)
    world.cut("report", "grant")
    world.run(20)
    assert [result.end for result in world.results] == ["aborted"]
    assert (held(world, 0), world.floor.playing) == ({(0, 0), (0, 1)}, False)
    assert "robot_0's watchdog is silent" in world.floor.problems(world.now)[0]
    world.cut()
    world.run(2)
    assert world.bodies[0].base.command == ZERO
    assert len(world.bodies[0].cells) == 2
    world.order(OrderType.ARM)
    world.until(lambda: world.floor.playing)
    assert world.bodies[0].cells == {divmod(world.floor.start[0], 3)}


def test_a_robot_without_a_pose_releases_nothing():
    world = World()
    world.choose = lambda robot: STAY if robot else RIGHT
    world.start().until(lambda: world.bodies[0].watchdog.velocity != ZERO)
    world.cut("pose")
    world.run(10)
    assert held(world, 0) == {(0, 0), (0, 1)}


def test_a_new_floor_grants_nothing_until_every_robot_has_reported_itself_stopped():
    world = World().start()
    world.until(lambda: all(body.watchdog.velocity != ZERO for body in world.bodies))
    world.new_floor()
    world.cut("report", robot=1)
    world.run(8)
    assert [body.report.cause for body in world.bodies] == [Reason.FLOOR_LOST] * 2
    world.order(OrderType.ARM)
    assert (world.bodies[0].report.armed, world.bodies[0].report.arm_blocker) == (
        False,
        Reason.WAITING,
    )
    world.cut()
    world.run(0.2)
    world.order(OrderType.ARM)
    world.until(lambda: world.floor.moves)


@pytest.mark.parametrize("starts", [((0, 0), (0, 0)), ((0, 0), (2, 0))], ids=["shared", "off"])
def test_a_robot_on_no_free_cell_cannot_be_armed(starts):
    world = World(starts=starts)
    world.run(1.5)
    world.order(OrderType.PLACE)
    world.order(OrderType.ARM)
    assert (world.bodies[1].report.armed, world.bodies[1].report.arm_blocker) == (
        False,
        Reason.NO_ROOM,
    )


@pytest.mark.parametrize("name", ["juiced", "warehouse"])
def test_robots_play_the_other_grid_games(name):
    game = make_game(Choice(name=name))
    game.seeded_reset(0, 0)
    starts = [divmod(cell, game.columns) for cell in game.positions[0].tolist()]
    world = World(game=name, starts=starts, base=QUICK).start()
    world.until(lambda: world.results)
    assert world.results[0].end == "ended"
    rerun_ends_as_played(world)


@pytest.mark.parametrize("how", ["stop", "teleop"])
def test_the_rest_play_on_without_a_robot_that_was_taken_out(how):
    rows = "D....\n.....\nD...D"
    game = {"name": "warehouse", "robots": 3, "moves": 3, "layout": {"map": rows}}
    world = World(game, starts=((0, 2), (1, 0), (1, 4)), base=QUICK)
    world.start().until(lambda: world.floor.moves)
    out = world.bodies[0].watchdog
    if how == "stop":
        out.stop(Reason.EMERGENCY)
    else:
        out.on_twist(Velocity(0.01, 0), world.now, world.now, teleop=True)
    world.run(2)
    cells, aborted = held(world, 0), [each.end for each in world.results].index("aborted")
    world.cut("report")  # it is switched off
    world.until(lambda: len(world.results) > aborted + 3)
    for result in world.results[aborted + 1 :]:
        assert (result.end, result.absent) == ("ended", (0,))
        assert {robot for robot, _ in result.moves} == {1, 2}
    assert held(world, 0) == cells
    world.cut()
    world.order(OrderType.RESET, [0])
    world.order(OrderType.ARM, [0])
    world.until(lambda: world.results[-1].absent == ())
    assert world.results[-1].end == "ended"


def test_a_game_with_a_joint_step_is_refused():
    game = make_game(Choice(name="coin"))
    game.joint = True
    with pytest.raises(UserError, match="Robots cannot play coin"):
        free_cells(game)
