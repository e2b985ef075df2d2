"""Learned cooperative policies on robots: train in torch, run in onnxruntime, talk over ROS 2.

controller = icl_robot.Controller("coin_icl")
controller.reset()
action = controller.act(observation)
estimate = controller.update(reward, final_observation)
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from icl_robot.errors import UserError
    from icl_robot.estimator import Estimator, EstimatorSettings
    from icl_robot.games.base import Game
    from icl_robot.games.catalogue import parallel_env
    from icl_robot.games.role import ObservationField, Role
    from icl_robot.policy.file import Policy
    from icl_robot.runtime.controller import Controller
    from icl_robot.runtime.goals import GoalChooser
    from icl_robot.runtime.protocol import Estimate
    from icl_robot.runtime.sensor.controller import SensorController
    from icl_robot.sensing.observation import ObservationBuilder
    from icl_robot.sensing.readings import BadReading, Readings
    from icl_robot.sensing.scan import Mount, Scan
    from icl_robot.settings.base import Settings

# Otherwise onnxruntime stores a device id as it is imported, and reports each model to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__version__ = "0.1.0"
__all__ = [
    "BadReading", "Controller", "Estimate", "Estimator", "EstimatorSettings", "Game",
    "GoalChooser", "Mount", "ObservationBuilder", "ObservationField", "Policy", "Readings", "Role",
    "Scan", "SensorController", "Settings", "UserError", "parallel_env",
]  # fmt: skip

_HOMES = (
    "errors", "settings.base", "estimator", "games.role", "games.base", "games.catalogue",
    "policy.file", "runtime.controller", "sensing.readings", "sensing.observation",
    "runtime.sensor.controller", "runtime.goals",
)  # fmt: skip


def __getattr__(name: str) -> Any:
    """Imports on first use, so that a command pays only for what it needs."""
    if name not in __all__:
        raise AttributeError(f"module 'icl_robot' has no attribute {name!r}")
    modules = (import_module(f"icl_robot.{home}") for home in _HOMES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
