"""Runs `icl-robot` as a user does, and measures it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

COMMAND = str(Path(sys.executable).with_name("icl-robot"))


class Timed(NamedTuple):
    seconds: float
    megabytes: float
    output: str

    @property
    def json(self):
        return json.loads(self.output)


def timed(*words):
    started, pipes = time.perf_counter(), {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([COMMAND, *map(str, words)], text=True, **pipes) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"icl-robot {words} failed")
    return Timed(time.perf_counter() - started, usage.ru_maxrss / 1e3, output)
