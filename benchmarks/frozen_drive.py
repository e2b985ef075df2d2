"""How often a frozen drive silences the watchdog too, with our Fast DDS profile and without.

    python benchmarks/frozen_drive.py [--freezes N]

A disarmed watchdog sends zeros 25 times a second. The lock that would hold it up is taken for only
microseconds on an idle machine, so busy processes run alongside.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from geometry_msgs.msg import Twist
from ros_graph import Graph

from icl_robot.ros.fastdds import profiles

SILENCE_S = 0.5


def silences(freezes, environment):
    """The length of each one."""
    with Graph() as graph:
        for _ in range(2 * os.cpu_count()):
            graph.run(sys.executable, "-c", "while True: pass")
        sent = graph.listen(Twist, "/robot_0/cmd_vel")
        robot = graph.command(
            "robot", "coin_rehearsal", "robot_0", env=graph.environment | environment
        )
        graph.wait(lambda: sent and "Nothing is arriving" in robot.err())
        drive, found = robot.node("drive"), []

        def listen(seconds):
            until_s = time.monotonic() + seconds
            graph.wait(lambda: time.monotonic() > until_s)

        for _ in range(freezes):
            listen(0.03)
            time.sleep(random.random() / 50)
            drive.suspend()
            frozen_s = time.monotonic()
            listen(0.03)
            sent.clear()
            graph.wait(lambda: len(sent) > 1)
            if (silent_s := time.monotonic() - frozen_s) > SILENCE_S:
                found.append(round(silent_s, 1))
            drive.resume()
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--freezes", type=int, default=1500)
    freezes = parser.parse_args().freezes
    with tempfile.TemporaryDirectory() as home:
        plain = Path(home, "plain.xml")
        plain.write_text('<profiles xmlns="http://www.eprosima.com"/>')
        for name, more in (("Ours", {}), ("Shared memory", {profiles.VARIABLE: str(plain)})):
            found = silences(freezes, {"HOME": home} | more)
            print(f"{name}: {len(found)} of {freezes} freezes silenced the watchdog, for {found} s")


if __name__ == "__main__":
    main()
