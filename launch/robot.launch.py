"""One real robot's nodes, for a scenario with or without a game. It starts disarmed."""

import runpy
from pathlib import Path


def generate_launch_description():
    describe = runpy.run_path(str(Path(__file__).with_name("description.py")))["describe"]
    return describe("robot")
