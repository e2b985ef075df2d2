"""The memory and processor time of one moving robot's processes, with the lidar check on.

    python benchmarks/footprint.py [--seconds S] [--only grid|sensor]

The robots run under `icl-robot robot`, behind the drivers of TurtleBots in MuJoCo. Memory is
proportional (PSS), read once all but the one robot's processes have ended, so that none shares
its libraries with a simulator. Run it with no other Python on the machine, for the same reason.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
from timing import COMMAND

DOMAIN = "57"
SENSOR = {
    "base": {"radius_m": 0.11, "speed_m_s": 0.22, "turn_rad_s": 2.0, "scan_pose": [-0.032, 0, 0]},
    "robots": [{"name": "tb3_0", "policy": "policy.onnx"}],
    "world": {"size_m": [200, 1.2], "lidar": "lds01"},
}
MAKE_POLICY = "import pathlib, seeker; seeker.seeker(pathlib.Path('policy.onnx').resolve())"
SEND_GOAL = """
from geometry_msgs.msg import PoseStamped
from icl_robot.ros.console.client_node import connect
with connect("goal", "/tb3_0") as client:
    goal, goals = PoseStamped(), client.node.create_publisher(PoseStamped, "goal_pose", 1)
    goal.header.frame_id, goal.pose.position.x = "odom", 90.0
    for _ in range(10):
        client.wait(lambda: False, 0.3)
        goals.publish(goal)
"""


def name_of(process):
    words = " ".join(process.cmdline()).split()
    return next((word for word in words if word.endswith("_node")), "launcher")


def measure(kind, seconds, folder):
    paths = os.pathsep.join(map(str, (Path(__file__).parent, Path(__file__).parents[1])))
    environment = os.environ | {"HOME": folder, "ROS_DOMAIN_ID": DOMAIN, "PYTHONPATH": paths}
    options = {"env": environment, "cwd": folder, "stdout": subprocess.DEVNULL}
    with ExitStack() as others, ExitStack() as ours:

        def start(stack, *words):
            process = psutil.Popen([COMMAND, *words], **options, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return process

        scenario = "turtlebot3" if kind == "grid" else "sensor.yaml"
        if kind == "sensor":
            Path(folder, scenario).write_text(json.dumps(SENSOR))
            subprocess.run([sys.executable, "-c", MAKE_POLICY], **options, check=True)
        else:
            start(others, "floor", scenario, "--episodes", "0")
            start(others, "robot", scenario, "tb3_1")
        start(others, "sim", scenario, "--drivers-only", "--domain", DOMAIN)
        launcher = start(ours, "robot", scenario, "tb3_0")
        if all(subprocess.run([COMMAND, "arm"], **options).returncode for _ in range(5)):
            sys.exit("The robots could not be armed.")
        if kind == "sensor":
            subprocess.run([sys.executable, "-c", SEND_GOAL], **options, check=True)
        time.sleep(5)
        processes = {name_of(each): each for each in (launcher, *launcher.children())}
        for each in processes.values():
            each.cpu_percent()
        time.sleep(seconds)
        percent = {name: each.cpu_percent() for name, each in processes.items()}
        status = subprocess.run([COMMAND, "status", "--json"], **options | {"stdout": -1}).stdout
        others.close()
        megabytes = {name: each.memory_full_info().pss / 1e6 for name, each in processes.items()}
    return {
        "robot": kind,
        "state": json.loads(status)["robots"]["tb3_0"]["state"],
        "pss_mb": round(sum(megabytes.values())),
        "core_percent": round(sum(percent.values()), 1),
        "processes": {name: [round(megabytes[name]), percent[name]] for name in processes},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--only", choices=["grid", "sensor"])
    options = parser.parse_args()
    for kind in [options.only] if options.only else ["grid", "sensor"]:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(measure(kind, options.seconds, folder)), flush=True)


if __name__ == "__main__":
    main()
