"""Settings as ROS parameters."""

import json

from icl_robot.settings.base import as_parameters
from icl_robot.settings.robots import MotionSettings


def test_for_the_log_a_group_holds_only_what_differs_from_its_defaults():
    settings = MotionSettings(base={"radius_m": 0.1, "stamped": False})
    assert json.loads(as_parameters(settings)["base"])["stamped"] is False
    assert as_parameters(settings, defaults=False) == {"base": '{"radius_m": 0.1}'}
