import subprocess
import sys

STUCK = """
import time
from icl_robot.cli.main import main
from icl_robot.ros import deadline
deadline.LEAVING_S = 1
deadline.POSTPONED.append(lambda: time.sleep(600))
main(["--version"])
"""


def test_a_command_that_hangs_in_leaving_ros_keeps_its_output_and_status():
    run = subprocess.run(
        [sys.executable, "-c", STUCK], capture_output=True, timeout=120, check=True
    )
    assert b"version" in run.stdout
