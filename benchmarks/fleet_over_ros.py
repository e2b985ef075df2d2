"""Fleets of 2 to 16 agent processes at 10 Hz each: the rate they keep, and the floor's cost."""

import subprocess
import sys
import time

import psutil
import rclpy
from std_msgs.msg import Float64MultiArray, String
from timing import COMMAND

from icl_robot.ros.launching import claims
from icl_robot.runtime.protocol import Result

SECONDS = 12


def measure(node, domain, robots):
    results, arrivals = [], {}

    def on_action(message):
        _, _, episode, _, step, _, action = message.data
        if action >= 0:
            arrivals.setdefault((episode, step), time.monotonic())

    def on_result(message):
        results.append(
            (Result.model_validate_json(message.data), sum(floor.cpu_times()[:2]), time.monotonic())
        )

    listening = [
        node.create_subscription(String, "/sim/floor/results", on_result, 10),
        node.create_subscription(Float64MultiArray, "/sim/robot_0/action", on_action, 10),
    ]
    words = ["sim", "warehouse_sim", "--robots", robots, "--rates", 10]
    words += ["--episodes", 0, "--domain", domain]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    sim = psutil.Popen([COMMAND, *map(str, words)], **quiet)
    try:
        while not sim.children():
            time.sleep(0.1)
        floor = min(sim.children(), key=lambda child: child.pid)
        while len(results) < 2 or results[-1][2] - results[0][2] < SECONDS:
            rclpy.spin_once(node, timeout_sec=1)
            if sim.poll() is not None:
                sys.exit("The simulation failed.")
    finally:
        sim.terminate()
        sim.wait()
    for each in listening:
        node.destroy_subscription(each)
    moves = sum(len(result.moves) for result, *_ in results[1:])
    cpu_s, wall_s = (results[-1][i] - results[0][i] for i in (1, 2))
    gaps = [at - arrivals[e, s - 1] for (e, s), at in arrivals.items() if (e, s - 1) in arrivals]
    print(
        f"{robots:2} robots: {len(gaps) / sum(gaps):.1f} Hz kept, {results[-1][0].cut_short} "
        f"episodes cut short; the floor takes {1e3 * cpu_s / moves:.2f} ms a move, all included, "
        f"and {cpu_s / wall_s:.0%} of a core"
    )


if __name__ == "__main__":
    domain, claim = claims.claim_domain()
    claims.isolate(domain)
    rclpy.init()
    probe = rclpy.create_node("probe")
    for size in (2, 4, 8, 16):
        measure(probe, domain, size)
