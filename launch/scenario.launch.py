"""A simulation of any scenario, such as `scenario:=my_sim.yaml`."""

import runpy
from pathlib import Path


def generate_launch_description():
    describe = runpy.run_path(str(Path(__file__).with_name("description.py")))["describe"]
    return describe("simulation")
