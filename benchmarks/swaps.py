"""Swaps, shadows and rollbacks on a robot that drives from goal to goal in MuJoCo.

    python benchmarks/swaps.py [--swaps 125] [--kills 20]

The first part mixes them with damaged, mismatched and too slow files, and replays the bag. The
second kills the agent at a random moment of each swap: half anywhere in it, and half within 50 ms
of the takeover, when its files are being written.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import cycle, pairwise
from pathlib import Path

import numpy as np
import psutil
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from node_processes import executable, stop
from seeker import GOAL, seeker
from std_msgs.msg import Float64MultiArray, String

from icl_robot.ros import messages, motion
from icl_robot.ros.console.client_node import connect
from icl_robot.ros.console.operating import Operator
from icl_robot.ros.console.swapping import ask
from icl_robot.ros.launching import claims
from icl_robot.ros.launching.exits import MAX_STARTS, SETTLED_S
from icl_robot.ros.messages import LATCHED, PROMPT, STREAM
from icl_robot.runtime.protocol import EstimatorUpdate, Identity, new_run
from icl_robot.runtime.sensor.protocol import Decision, GoalResult, policy_id
from icl_robot.runtime.swapping.protocol import REQUEST, SwapRequest
from icl_robot.runtime.watchdog.protocol import ZERO, Command, Report

BASE = {"radius_m": 0.11, "speed_m_s": 0.22, "turn_rad_s": 2.0, "scan_pose": [-0.032, 0, 0]}
WORLD = {"size_m": [5, 5], "lidar": "rplidar", "starts": [[0, 0, 0]]}
GOALS = [(0.35 * np.cos(angle), 0.35 * np.sin(angle)) for angle in np.arange(6) * np.pi / 3]
COMMAND = [sys.executable, "-m", "icl_robot"]


class Probe:
    """Keeps the robot in goals, and notes all that it says."""

    def __init__(self, client):
        self.client, self._node, self._operator = client, client.node, Operator(client)
        self.decisions = self._packed(Decision, "decision")
        self.shadows = self._packed(Decision, "shadow_decision")
        self.commands = self._packed(Command, motion.COMMAND, PROMPT)
        self.reports = self._packed(Report, motion.REPORT, PROMPT)
        self.identities = self._text(Identity, "policy", LATCHED)
        self.results = self._text(GoalResult, "goal_result", STREAM, self._on_result)
        self.estimator_updates = self._listen(
            DiagnosticArray, "estimator", EstimatorUpdate.unpack, STREAM
        )
        self._goals, self._next = (
            self._node.create_publisher(PoseStamped, "tb/goal_pose", 1),
            cycle(GOALS),
        )
        self.requests = self._node.create_publisher(String, f"tb/{REQUEST}", PROMPT)

    def set_off(self):
        self.wait(lambda: self.reports and not self.reports[-1].arm_blocker, "it can be armed")
        self._operator.arm(["tb"], False, lambda _: None)
        while self.reports[-1].velocity == ZERO:
            self._send_goal()
            self.client.wait(lambda: self.reports[-1].velocity != ZERO, 3)

    def wait(self, condition, what):
        if not self.client.wait(condition, 60):
            sys.exit(f"Waited in vain until {what}. {self.reports[-1:]}")

    def ask(self, path, shadow=False):
        request = SwapRequest(id=new_run(), policy=path and str(path), shadow=shadow)
        return ask(self.client, "tb", request, lambda _: None)

    def taught(self):
        """How many episodes each policy has learned from."""
        drivers = {each[:2]: each.policy for each in self.decisions}
        return Counter(drivers[each[:2]] for each in self.estimator_updates)

    def _send_goal(self):
        goal = PoseStamped()
        goal.header.frame_id = "odom"
        goal.pose.position.x, goal.pose.position.y = map(float, next(self._next))
        self._goals.publish(goal)

    def _on_result(self, result):
        if result.outcome == "reached":
            self._send_goal()

    def _packed(self, kind, topic, qos=STREAM):
        return self._listen(
            Float64MultiArray, topic, lambda m: kind.unpack(*messages.contents(m)), qos
        )

    def _text(self, kind, topic, qos, then=None):
        return self._listen(String, topic, lambda m: messages.from_text(kind, m), qos, then)

    def _listen(self, kind, topic, convert, qos, then=None):
        heard = []

        def on_message(message):
            heard.append(convert(message))
            if then:
                then(heard[-1])

        self._node.create_subscription(kind, f"tb/{topic}", on_message, qos)
        return heard


def make_files(folder):
    good = [seeker(folder / f"gain_{gain}.onnx", gain) for gain in (1.0, 1.5, 2.0)]
    imu = {"source": "topic", "topic": "imu", "field": "angular_velocity.z"}
    content, cut, flipped = good[1].path.read_bytes(), folder / "cut.onnx", folder / "flipped.onnx"
    cut.write_bytes(content[: len(content) // 2])
    flipped.write_bytes(content.replace(np.float32(1.5).tobytes(), np.float32(-1.5).tobytes()))
    bad = [cut, flipped, "coin_icl", seeker(folder / "imu.onnx", terms=[GOAL[0], imu]).path]
    bad.append(seeker(folder / "slow.onnx", ballast=20_000_000).path)
    return good, bad, seeker(folder / "contrary.onnx", gain=-1.0)


def stored_counts(folder):
    files = [json.loads(path.read_text()) for path in folder.rglob("*.estimator.json")]
    return Counter({policy_id(f["policy_sha256"]): round(sum(f["table"]["counts"])) for f in files})


def swap_often(probe, count, good, bad, contrary):
    """Every fifth request is a bad file, and every tenth step also starts a shadow."""
    history, chance, bad, seconds, wrong = [good[0]], random.Random(0), cycle(bad), {}, 0
    for turn in range(count):
        if turn % 10 == 4:
            wrong += probe.ask(contrary.path, shadow=True).state != "done"
        began_s = time.monotonic()
        if turn % 5 == 4:
            kind, reply = "refusal", probe.ask(next(bad))
        elif len(history) > 1 and (len(history) > 4 or chance.random() < 0.5):
            kind, reply, _ = "rollback", probe.ask(None), history.pop()
        else:
            history.append(chance.choice([each for each in good if each is not history[-1]]))
            kind, reply = "swap", probe.ask(history[-1].path)
        seconds.setdefault(kind, []).append(time.monotonic() - began_s)
        if reply.state != ("refused" if kind == "refusal" else "done"):
            sys.exit(f"A {kind} went wrong: {reply}")
        known = len(probe.decisions)
        probe.wait(lambda known=known: len(probe.decisions) > known + 3, "it decides")
        wrong += probe.decisions[-1].policy != policy_id(history[-1].sha256)
        if turn % 5 == 2:  # so that the policies have estimates to lose
            known = len(probe.estimator_updates)
            probe.wait(lambda known=known: len(probe.estimator_updates) > known, "it learns")
    for kind, each in seconds.items():
        print(f"{len(each)} {kind}s, with a median of {np.median(each):.2f} s")
    gaps_s = [b.time_s - a.time_s for a, b in pairwise(probe.decisions) if a[:2] == b[:2]]
    print(
        f"{len(probe.decisions)} decisions, at most {max(gaps_s):.3f} s apart within a goal; "
        f"{sum(gap > 0.2 for gap in gaps_s)} gaps were over two periods."
    )
    allowed = {policy_id(each.sha256) for each in good}
    velocities = {ZERO, *(each.velocity for each in probe.decisions if each.policy in allowed)}
    foreign = sum(each.velocity not in velocities for each in probe.commands[:-20])
    print(
        f"{foreign} of {len(probe.commands)} commands came from no accepted policy, beside "
        f"{len(probe.shadows)} shadow decisions. The wrong policy ran after {wrong} requests. "
        f"Goals: {dict(Counter(each.outcome for each in probe.results))}."
    )


def kill_in_swaps(probe, count, good, launcher, folder):
    chance, outcomes, began_s = random.Random(0), Counter(), time.monotonic()
    by_hash = {each.sha256: each for each in good}
    probe.ask(good[good[0].sha256 == probe.identities[-1].sha256].path)
    usual_s = time.monotonic() - began_s
    for turn in range(count):
        if turn % (MAX_STARTS - 1) == 0:  # or the launcher would give the agent up
            probe.client.wait(lambda: False, SETTLED_S)
        probe.wait(
            lambda: probe.decisions[-1].policy == policy_id(probe.identities[-1].sha256),
            "it drives",
        )
        old = probe.identities[-1].sha256
        new = chance.choice([each for each in good if each.sha256 != old])
        agent = next(p for p in launcher.children() if executable(p) == "sensor_agent_node")
        stored, known = stored_counts(folder), len(probe.identities)
        probe.requests.publish(messages.to_text(SwapRequest(id=new_run(), policy=str(new.path))))
        if turn % 2:
            probe.wait(lambda known=known: len(probe.identities) > known, "it takes over")
            time.sleep(0.05 * chance.random() ** 2)
        else:
            probe.client.wait(lambda: False, chance.uniform(0, usual_s))
        agent.kill()
        run = probe.commands[-1].process
        probe.client.wait(lambda: False, 0.2)
        known, reported = len(probe.identities), len(probe.reports)
        probe.wait(lambda run=run: probe.commands[-1].process != run, "it is back")
        probe.wait(lambda known=known: len(probe.identities) > known, "it names its policy")
        probe.client.wait(lambda: False, 1)
        back = probe.identities[-1]
        whole = back.sha256 in by_hash and not stored - stored_counts(folder)
        whole &= round(sum(back.table.counts)) >= stored[policy_id(back.sha256)]
        moved = any(each.velocity != ZERO for each in probe.reports[reported + 10 :])
        sound = whole and not (moved or probe.reports[-1].armed or [*folder.rglob("*.aside-*")])
        outcomes[{old: "old", new.sha256: "new"}.get(back.sha256, "?") if sound else "FAULT"] += 1
        probe.set_off()
    print(f"After {count} kills it came back disarmed and whole with: {dict(outcomes)}")


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--swaps", type=int, default=125, help="Requests; a fifth are bad files.")
    parser.add_argument("--kills", type=int, default=20)
    given, (good, bad, contrary) = parser.parse_args(), make_files(folder)
    robots = [{"name": "tb", "policy": str(good[0].path)}]
    (scenario := folder / "site.yaml").write_text(
        json.dumps({"base": BASE, "robots": robots, "world": WORLD})
    )
    domain, claim = claims.claim_domain()
    claims.isolate(domain)
    claim.close()
    os.environ["HOME"] = str(folder)
    del os.environ["FASTDDS_DEFAULT_PROFILES_FILE"]  # a robot has no simulation's profile
    log, running = (folder / "log").open("w"), []

    def start(*words):
        running.append(psutil.Popen([*COMMAND, *map(str, words)], stdout=log, stderr=log))
        return running[-1]

    try:
        start("sim", scenario, "--drivers-only", "--domain", domain)
        with connect("swaps", "/") as client:
            probe = Probe(client)
            if given.swaps:
                robot = start("robot", scenario, "tb", "--record", folder / "bag")
                probe.wait(lambda: client.node.count_subscribers("/tb/decision") > 1, "it records")
                probe.set_off()
                swap_often(probe, given.swaps, good, bad, contrary)
                robot.terminate()
                probe.wait(lambda: robot.poll() is not None, "the robot exits")
                taught, stored = probe.taught(), stored_counts(folder)
                print(
                    f"{taught.total()} rewards were learned, and {(taught - stored).total()} lost."
                )
                replay = subprocess.run([*COMMAND, "replay", folder / "bag"])
                print(f"The replay's exit status is {replay.returncode}.", flush=True)
                probe.reports.clear()
            if given.kills:
                robot = start("robot", scenario, "tb")
                probe.set_off()
                kill_in_swaps(probe, given.kills, good, robot, folder)
    except BaseException:
        print((folder / "log").read_text()[-4000:], file=sys.stderr)
        raise
    finally:
        stop(running)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
