"""A robot helps at a juice bar; `keyboard:=true` makes you the human. See `--show-args`."""

import runpy
from pathlib import Path


def generate_launch_description():
    describe = runpy.run_path(str(Path(__file__).with_name("description.py")))["describe"]
    return describe("simulation", "juice_sim")
