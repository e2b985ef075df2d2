import math

import pytest
from robot_world import BURGER, World

from icl_robot.errors import UserError
from icl_robot.runtime.geometry import Lane
from icl_robot.runtime.watchdog.latch import Latch
from icl_robot.runtime.watchdog.protocol import (
    ZERO,
    Command,
    Grant,
    Order,
    OrderType,
    Report,
    Velocity,
)
from icl_robot.runtime.watchdog.reasons import Reason
from icl_robot.simulation.mock_base import MockBase

GRANT = Grant(2**48, 2, 3, 4, Reason.WAITING, 5, Lane((0, 1), (0, 2)))


def test_messages_survive_the_wire_and_garbled_ones_are_refused():
    report = World().start().bodies[0].report
    for message in (
        report,
        GRANT,
        Command(1, 2, 3, Velocity(0.1, -1)),
        Order(1, 2, OrderType.PLACE),
    ):
        data, offset = message.pack()
        assert type(message).unpack(data, offset) == message
        for bad in ((), data[:-2], (*data, 0), (2, *data[1:]), (1, math.nan, *data[2:])):
            with pytest.raises(UserError):
                type(message).unpack(bad, offset)


def test_a_grant_that_skips_cells_is_refused():
    with pytest.raises(UserError, match="do not touch"):
        Grant.unpack(*GRANT._replace(lane=Lane((0, 0), (0, 2))).pack())


def test_every_reason_has_its_text():
    assert all(reason.text.endswith(".") for reason in Reason)


def test_an_emergency_stop_is_kept_whatever_becomes_of_its_files_content(tmp_path):
    Latch(tmp_path, "lab/one").keep(True)
    latch = Latch(tmp_path, "lab/one")
    latch.path.write_bytes(b"")
    assert (Latch(tmp_path, "lab/one").held, Latch(tmp_path, "lab/two").held) == (True, False)
    latch.keep(False)
    assert not Latch(tmp_path, "lab/one").held


def test_a_folder_that_cannot_keep_a_stop_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="Cannot write"):
        Latch(tmp_path / "file", "one")


def test_the_mock_base_has_the_bad_habits_of_real_ones():
    base = MockBase(BURGER)
    base.command = Velocity(0.009, 0.04)
    readings = [base.advance(tick / 50) for tick in range(50)]
    assert base.pose == (0, 0), "a dead band"
    assert 0 < abs(readings[-1].pose.point) < BURGER.pose_error_m, "noise"
    assert readings[-1].stamp_s < 49 / 50, "delay"
    base.command = Velocity(0.15, 0)
    for tick in range(50, 5000):
        base.advance(tick / 50)
    assert base.velocity == pytest.approx((0.15, 0, 0)), "it holds the last velocity"
    base.command = ZERO
    base.advance(100)
    assert base.velocity.linear_m_s > 0.13, "inertia"


def test_the_advice_tells_a_fresh_start_and_an_operators_driving_from_a_fault():
    blank = Report(*[0] * 17)._replace(cause=Reason.STARTED, arm_blocker=Reason.NONE)
    assert blank.advice.startswith(Reason.STARTED.text)
    driven = blank._replace(cause=Reason.TELEOP, arm_blocker=Reason.MOVING, teleop=True)
    assert driven.advice.startswith("An operator is driving it")
