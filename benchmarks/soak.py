"""Unpaced episodes over ROS while agents are killed, stopped and restarted at random."""

import argparse
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from itertools import pairwise
from pathlib import Path

import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from node_processes import executable
from std_msgs.msg import String
from timing import COMMAND

from icl_robot.ros.launching import claims
from icl_robot.ros.messages import STREAM
from icl_robot.ros.spinning import make_executor
from icl_robot.runtime.protocol import EstimatorUpdate, Result

SCENARIO = {"game": "coin", "episodes": 0, "move_timeout_s": 1, "robots": [{"policy": "coin_icl"}]}
HUNG_S = 15


class Ledger:
    def __init__(self, node):
        self.paid, self.learned, self.times = {}, Counter(), []
        node.create_subscription(String, "/sim/floor/results", self.on_result, STREAM)
        for robot in range(2):
            topic = f"/sim/robot_{robot}/estimator"
            node.create_subscription(
                DiagnosticArray, topic, partial(self.on_estimator_update, robot), STREAM
            )

    def on_result(self, message):
        self.last = result = Result.model_validate_json(message.data)
        self.paid[result.episode] = result.rewards[0] if result.end == "ended" else None
        self.times.append(time.monotonic())

    def on_estimator_update(self, robot, message):
        self.learned[(robot, *EstimatorUpdate.unpack(message)[1:3])] += 1


def soak(minutes, scenario, log):
    domain, _claim = claims.claim_domain()
    claims.isolate(domain)
    rclpy.init()
    node, executor, chance = rclpy.create_node("probe"), make_executor(), random.Random(0)
    executor.add_node(node)
    ledger, faults, memory, seen = Ledger(node), Counter(), {}, set()

    def spin(seconds):
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            executor.spin_once(timeout_sec=0.1)

    words = [COMMAND, "sim", scenario, "--fast", "--json", "--domain", str(domain)]
    sim = psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=log)
    try:
        while not ledger.times and sim.poll() is None:
            spin(0.5)
        while time.monotonic() - ledger.times[0] < 60 * minutes:
            spin(chance.uniform(3, 9))
            seen |= set(nodes := sim.children())
            for each in nodes:
                memory.setdefault(executable(each), []).append(each.memory_info().rss / 1e6)
            victim = chance.choice([each for each in nodes if executable(each) == "agent_node"])
            victim.send_signal(
                fault := chance.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
            )
            faults[fault.name] += 1
            if fault == signal.SIGSTOP:
                spin(chance.uniform(0.1, 4))
                victim.send_signal(signal.SIGCONT)
        spin(5)
        ledger.times.append(time.monotonic())
        seen |= set(sim.children())
    finally:
        # The probe leaves first, or it would still hold the ports that the simulation tidies up.
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown()
        sim.terminate()
        sim.wait()

    twice = sum(count > 1 for count in ledger.learned.values())
    wrong = sum(ledger.paid.get(episode, reward) != reward for _, episode, reward in ledger.learned)
    gap_s = max(after - before for before, after in pairwise(ledger.times))
    left = sum(each.is_running() for each in seen)
    print(f"{ledger.last.score}; {ledger.last.cut_short} cut short; faults: {dict(faults)}")
    print(f"Rewards counted twice: {twice}; not as paid: {wrong}; longest episode {gap_s:.1f} s")
    for name, sizes in memory.items():
        tenth = max(len(sizes) // 10, 1)
        print(f"{name}: {max(sizes[:tenth]):.0f} MB at first, {max(sizes[-tenth:]):.0f} MB at last")
    return twice + wrong + (gap_s > HUNG_S), left


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    shared_before = set(Path("/dev/shm").iterdir())
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        (scenario := Path(folder, "soak.yaml")).write_text(json.dumps(SCENARIO))
        faults, processes = soak(parser.parse_args().minutes, scenario, log)
        tracebacks = Path(log.name).read_text().count("Traceback")
    files = [file.name for file in set(Path("/dev/shm").iterdir()) - shared_before]
    print(f"{tracebacks} tracebacks. Left behind: {processes} processes, in /dev/shm {files}")
    sys.exit(bool(faults or tracebacks or processes or files))
