"""The time and the memory that `replay` and `report` take on long bags.

A long bag is one recorded simulation, written again and again as runs of new floors and agents.
Every decision in it is replayed like any other.
"""

import argparse
import struct
import tempfile
from multiprocessing import Process
from pathlib import Path

from mcap.reader import make_reader
from seeker import seeker
from timing import timed

from icl_robot.recording.bag.metadata import Topic
from icl_robot.recording.bag.writer import BagWriter
from icl_robot.recording.grid.bag import Bag
from icl_robot.recording.sensor.bag import TripBag, has_floor

CASES = {
    # The simulation, how many episodes of it are recorded, and how many are read.
    "coin": (["coin_sim"], 250, 10_000),
    "juice": (["juice_sim"], 100, 10_000),
    "warehouse": (["warehouse_sim"], 100, 2000),
    "fleet": (["warehouse_sim", "--robots", 16], 20, 200),
    "rehearsal": (["coin_rehearsal"], 1, 100),
    "sensors": (["posts_sim"], 1, 200),
}


def lengthen(source, folder, copies):
    if has_floor(source):
        bag = Bag(source)
        next(bag.episodes())
        (run,) = bag.floors
    else:
        bag = TripBag(source)
        (run,) = {info.run for infos in bag.infos.values() for info in infos}
    with next(source.glob("*.mcap")).open("rb") as file:
        messages = list(make_reader(file).iter_messages(log_time_order=False))
    writer, period_ns = BagWriter(folder), messages[-1][2].log_time - bag.first_ns + 3 * 10**10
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


def measure(name, *words):
    run = timed(*words, "--json")
    episodes = run.json.get("episodes") or sum(run.json["goals"].values())
    print(
        f"{name}, {words[0]}: {episodes:,} episodes in {run.seconds:.1f} s "
        f"({run.cpu_seconds:.1f} CPU s), {run.megabytes:.0f} MB at most",
        run.json.get("verdict", ""),
        f"({run.json['decisions']:,} decisions)" if "decisions" in run.json else "",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES)[:4])
    parser.add_argument("--times", type=int, default=1, help="Make the bags this much longer.")
    given = parser.parse_args()
    for name in given.cases:
        sim, recorded, read = CASES[name]
        with tempfile.TemporaryDirectory() as folder:
            source, bag = Path(folder, "source"), Path(folder, "long")
            of_sensors = name == "sensors"
            how = ["--policy", seeker(Path(folder, "p.onnx")).path] if of_sensors else ["--fast"]
            timed("sim", *sim, *how, "--episodes", recorded, "--record", source)
            # In a process of its own: a child's peak memory starts from its parent's.
            writing = Process(target=lengthen, args=(source, bag, given.times * read // recorded))
            writing.start()
            writing.join()
            measure(name, "replay", bag)
            measure(name, "report", bag, "--table", bag / "episodes.csv")


if __name__ == "__main__":
    main()
