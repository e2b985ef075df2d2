"""The floor alone, for real robots that each run robot.launch.py."""

import runpy
from pathlib import Path


def generate_launch_description():
    describe = runpy.run_path(str(Path(__file__).with_name("description.py")))["describe"]
    return describe("floor")
