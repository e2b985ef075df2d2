"""Twenty goals in MuJoCo's room with posts, through real nodes, once for each kind of lidar.

    python benchmarks/goals.py [POLICY] [--lidar DIALECT]...

POLICY is a policy file that reads a scan and a goal; by default a small one of our own. Each run is
in real time, and takes about four minutes.
"""

import argparse
import tempfile
from pathlib import Path

from seeker import seeker
from timing import timed

from icl_robot.simulation.lidar import DIALECTS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("policy", nargs="?")
parser.add_argument("--lidar", action="append", choices=list(DIALECTS))
given = parser.parse_args()
with tempfile.TemporaryDirectory() as folder:
    policy = given.policy or seeker(Path(folder) / "seeker.onnx").path
    for lidar in given.lidar or DIALECTS:
        words = "--physics", "--policy", policy, "--episodes", 20, "--lidar", lidar, "--json"
        run = timed("sim", "posts_sim", *words).json
        (robot,) = run["robots"].values()
        left_m = [each["true_remaining_m"] for each in run["goals"] if each["outcome"] == "reached"]
        took_s = sum(each["duration_s"] for each in run["goals"])
        print(
            f"{lidar:8} reached {run['reached']} of {run['episodes']}, truly within "
            f"{max(left_m, default=0):.2f} m, in {took_s:.0f} s, with {len(run['contacts'])} "
            f"contacts. Held: {robot['held_s']}. Stops: {robot['stops']}.",
            flush=True,
        )
