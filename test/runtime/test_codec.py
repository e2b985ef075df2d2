import numpy as np
import pytest

from icl_robot.errors import UserError
from icl_robot.runtime.geometry import Lane, Pose
from icl_robot.runtime.protocol import Action, Extra, FloorBeat, Observation, Status
from icl_robot.runtime.watchdog.protocol import Command, Grant, Order, OrderType, Report, Velocity
from icl_robot.runtime.watchdog.reasons import Reason

LANE = Lane((3, 4), (3, 5))
REPORT = Report(
    21, 22, 23, 24, 25, 26, True, True, False, 7, False, Reason.EMERGENCY, Reason.RIVAL, LANE,
    Pose(0.5 - 1.5j, 0.25), 0.125, Velocity(0.1, -0.2),
)  # fmt: skip
RELEASED = [
    (
        Observation(11, 12, 13, 14, 15, Status.ENDED, 2.5, np.array([0.5, -3])),
        [1, 11, 12, 13, 14, 15, 2, 2.5, 0.5, -3],
        8,
    ),
    (Action(12, 13, 14, 15, 2, -1), [1, 12, 13, 14, 15, 2, -1], 6),
    (Extra(12, 13, 14, np.array([0.25, 0.75])), [1, 12, 13, 14, 0.25, 0.75], 4),
    (FloorBeat(12, 500), [1, 12, 500], 3),
    (
        REPORT,
        [1, 21, 22, 23, 24, 25, 26, 1, 1, 0, 7, 0, 2, 4, 3, 4, 3, 5,
         0.5, -1.5, 0.25, 0.125, 0.1, -0.2],
        18,
    ),
    (Grant(21, 22, 25, 26, Reason.WAITING, 7, LANE), [1, 21, 22, 25, 26, 17, 7, 3, 4, 3, 5], 11),
    (Command(21, 23, 7, Velocity(0.1, -0.2)), [1, 21, 23, 7, 0.1, -0.2], 4),
    (Order(21, 25, OrderType.RESET), [1, 21, 25, 2], 4),
]  # fmt: skip
"""Each message, with the data and the data_offset that 0.1.0 gave it."""


@pytest.mark.parametrize(("message", "data", "offset"), RELEASED)
def test_each_message_is_laid_out_as_released_and_anything_new_comes_last(message, data, offset):
    packed, packed_offset = message.pack()
    assert (list(packed[: len(data)]), packed_offset) == (data, offset)
    assert not any(packed[len(data) :])
    read = type(message).unpack(np.array(data, float), offset)
    np.testing.assert_equal(read._asdict(), message._asdict())
    assert list(map(type, read)) == list(map(type, message))


def test_an_action_of_several_values_follows_their_count():
    action = Action(12, 13, 14, 15, 2, (0.5, -1.0))
    assert action.pack() == ((1, 12, 13, 14, 15, 2, 2, 0.5, -1), 7)
    assert Action.unpack(*action.pack()) == action


@pytest.mark.parametrize("value", [99, 0.5, np.nan, np.inf])
def test_a_reason_that_does_not_exist_is_refused(value):
    data, offset = REPORT.pack()
    with pytest.raises(UserError, match="A watchdog's report"):
        Report.unpack((*data[:-3], value, *data[-2:]), offset)
