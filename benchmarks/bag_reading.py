"""The time and the memory that `replay` and `report` take on long bags.

A long bag is one recorded simulation, written again and again as runs of new floors and agents.
Every decision in it is replayed like any other.
"""

import argparse
import json
import os
import struct
import subprocess
import sys
import tempfile
import time
from multiprocessing import Process
from pathlib import Path

from mcap.reader import make_reader

from icl_robot.recording.bag.reader import Bag
from icl_robot.recording.bag.writer import BagWriter, Topic

RECORDED = 500
COMMAND = [sys.executable, "-m", "icl_robot"]


def lengthen(source, folder, copies):
    bag = Bag(source)
    next(bag.episodes())
    (run,) = bag.floors
    with next(source.glob("*.mcap")).open("rb") as file:
        messages = list(make_reader(file).iter_messages(log_time_order=False))
    writer, period_ns = BagWriter(folder), messages[-1][2].log_time - bag.first_ns + 10**10
    topics = {c.id: Topic(c.topic, s.name, s.data.decode()) for s, c, _ in messages}
    for copy in range(copies):
        # A run's id stands in arrays as a float64, and elsewhere in decimal.
        swaps = [
            [struct.pack("<d", x) for x in (run, run + copy)],
            [b"%d" % run, b"%d" % (run + copy)],
        ]
        for _, channel, message in messages:
            data, later_ns = message.data.replace(*swaps[0]).replace(*swaps[1]), copy * period_ns
            times_ns = message.log_time + later_ns, message.publish_time + later_ns
            writer.write(topics[channel.id], data, *times_ns)
    writer.close()


def measure(*words):
    started_s = time.perf_counter()
    process = subprocess.Popen([*COMMAND, *map(str, words), "--json"], stdout=subprocess.PIPE)
    found = json.loads(process.stdout.read())
    _, _, used = os.wait4(process.pid, 0)
    print(
        f"{words[0]}: {found['episodes']:,} episodes in {time.perf_counter() - started_s:.1f} s "
        f"({used.ru_utime + used.ru_stime:.1f} CPU s), {used.ru_maxrss / 1024:.0f} MB at most",
        found.get("verdict", ""),
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", default="coin_sim")
    parser.add_argument("--episodes", type=int, nargs="+", default=[10_000])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "source")
        sim = ["sim", given.scenario, "--fast", "--episodes", str(RECORDED), "--record", source]
        subprocess.run([*COMMAND, *sim], check=True, capture_output=True)
        for episodes in given.episodes:
            # In a process of its own: a child's peak memory starts from its parent's.
            bag = Path(folder, str(episodes))
            writing = Process(target=lengthen, args=(source, bag, episodes // RECORDED))
            writing.start()
            writing.join()
            measure("replay", bag)
            measure("report", bag, "--table", bag / "episodes.csv")


if __name__ == "__main__":
    main()
