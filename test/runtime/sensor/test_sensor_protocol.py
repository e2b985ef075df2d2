import numpy as np
import pytest

from icl_robot.errors import UserError
from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.sensor.protocol import Decision, policy_id
from icl_robot.runtime.watchdog.protocol import Velocity
from icl_robot.sensing.scan import Mount

DECISION = Decision(
    2**47, 3, 9, policy_id("f" * 64), 1.8e9 + 0.25, Pose(1 + 2j, 0.5), Pose(-3j, 1.0),
    Mount(-0.03, 0.01, 3.0, True, 0.05), Velocity(0.2, -1.0, 0.1), (1.8e9, 7.5), (0.01, 0.02),
    np.arange(5.0), np.array([0.5, -0.5]),
)  # fmt: skip


def test_a_decision_survives_packing():
    read = Decision.unpack(*DECISION.pack())
    assert read[:-3] == DECISION[:-3]
    assert Decision.unpack(*DECISION._replace(held=True).pack()).held is not read.held
    assert read.observation.tolist() == [0, 1, 2, 3, 4]
    assert read.output.tolist() == [0.5, -0.5]


@pytest.mark.parametrize("length", [0, 6, 21, 30])
def test_a_decision_that_is_cut_off_is_refused(length):
    data, offset = DECISION.pack()
    with pytest.raises(UserError, match="A decision has"):
        Decision.unpack(data[:length], offset)
