"""TurtleBots shuttle loads through a warehouse. `--show-args` lists the arguments."""

import runpy
from pathlib import Path


def generate_launch_description():
    describe = runpy.run_path(str(Path(__file__).with_name("description.py")))["describe"]
    return describe("simulation", "fleet_sim")
