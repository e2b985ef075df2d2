"""Runs `icl-robot` as a user does, and measures it."""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

COMMAND = str(Path(sys.executable).with_name("icl-robot"))


class Timed(NamedTuple):
    seconds: float
    cpu_seconds: float
    """Of all its processes."""
    megabytes: float
    output: str

    @property
    def json(self):
        return json.loads(self.output)


def timed(*words):
    started, command = time.perf_counter(), [COMMAND, *map(str, words)]
    with (
        TemporaryFile("w+") as errors,
        subprocess.Popen(command, text=True, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"{shlex.join(command)} failed.\n{output}{errors.read()}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Timed(time.perf_counter() - started, cpu_seconds, usage.ru_maxrss / 1e3, output)
