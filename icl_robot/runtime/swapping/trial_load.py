"""Loads and times a policy file in a process of its own, which a bad file may crash or hang."""

import json
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from icl_robot.errors import UserError
from icl_robot.policy.file import Policy

PATIENCE_S = 60
TIMED_S = 0.1


class Timing(NamedTuple):
    load_s: float
    """CPU time. onnxruntime blocks the process's other threads meanwhile."""
    decision_s: float
    """The median."""


def decision_times_s(policy: Policy, for_s: float) -> list[float]:
    """The times of as many forward passes as fit into `for_s`, and at least five."""
    vectors, state = policy.metadata.test_vectors, policy.initial_state()
    observation = np.array([vectors[0].observation if vectors else np.zeros(policy.role.size)])
    stamps = [time.perf_counter()]
    while stamps[-1] - stamps[0] < for_s or len(stamps) <= 5:
        policy.run(observation, state)
        stamps.append(time.perf_counter())
    return list(np.diff(stamps).tolist())


def try_loading(content: bytes, path: Path, providers: Sequence[str]) -> Timing:
    """Raises UserError unless the file loads and passes its test vectors."""
    words = [sys.executable, "-m", __name__, str(path), *providers]
    done = subprocess.run(words, input=content, capture_output=True)
    if done.returncode == -signal.SIGALRM:
        raise UserError(f"{path} did not load and decide within {PATIENCE_S} s.")
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UserError(
            f"{path} ended the process that tried it ({last_words or done.returncode})."
        )
    answer = json.loads(done.stdout.splitlines()[-1])
    if isinstance(answer, str):
        raise UserError(answer)
    return Timing(*answer)


def _measure(content: bytes, path: Path, providers: Sequence[str]) -> Timing:
    Policy(content, path, providers)  # an agent has loaded one before, and the first takes longest
    began_s = time.thread_time()
    policy = Policy(content, path, providers)
    load_s = time.thread_time() - began_s
    return Timing(load_s, float(np.median(decision_times_s(policy, TIMED_S))))


if __name__ == "__main__":
    signal.alarm(PATIENCE_S)  # which also ends it if the agent has died
    try:
        print(json.dumps(_measure(sys.stdin.buffer.read(), Path(sys.argv[1]), sys.argv[2:])))
    except UserError as error:
        print(json.dumps(str(error)))
