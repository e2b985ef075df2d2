"""`fleet_sim` in MuJoCo, while nodes are killed and frozen and policies swapped at random.

    python benchmarks/fleet_soak.py [--minutes N] [--policies A B]

One robot is only frozen and swapped, so that its processes last the run and show any growth.
"""

import argparse
import json
import random
import signal
import sys
import time
from collections import Counter, defaultdict

import numpy as np
from fleet_kills import ROBOTS, Graph, Watch, spin

HUNG_S, GROWTH_MB, SETTLED_S = 240, 10, 12
"""The longest that a robot may end no job, the most that a node may grow, and when it has begun."""


def name_of(process):
    _, executable, name = " ".join(process.cmdline()).split()
    return f"{name.split('/')[-2]}/{executable}"


def soak(graph, minutes, policies):
    options = "--physics", "--episodes", 0, "--json", "--domain", graph.domain
    sim, watch = graph.command("sim", "fleet_sim", *options), Watch(graph, "/sim")
    graph.wait(
        lambda: all(tally.state and not tally.state.idle for tally in watch.tallies.values())
    )
    chance, faults, memory, began_s = (
        random.Random(0),
        Counter(),
        defaultdict(list),
        time.monotonic(),
    )
    while time.monotonic() - began_s < 60 * minutes and sim.poll() is None:
        spin(graph, chance.uniform(5, 15))
        nodes = {name_of(x): x for x in sim.children() if time.time() - x.create_time() > SETTLED_S}
        for name, process in nodes.items():
            memory[name, process.pid].append(process.memory_info().rss / 1e6)
        fault = chance.choice(["SIGKILL", "SIGTERM", "SIGSTOP", "SIGSTOP", "swap"])
        victims = [name for name in nodes if name.startswith("tb3") or "order_system" in name]
        victims = [name for name in victims if fault == "SIGSTOP" or not name.startswith(ROBOTS[0])]
        if fault == "swap":
            words = chance.choice(ROBOTS), chance.choice(policies), "--namespace", "sim"
            fault += " refused" * bool(graph.exit_status(graph.command("swap", *words)))
        elif victims:
            (victim := nodes[chance.choice(victims)]).send_signal(signal.Signals[fault])
            if fault == "SIGSTOP":
                spin(graph, chance.uniform(0.1, 8))
                victim.send_signal(signal.SIGCONT)
        faults[fault] += 1
    ended_s, ended_early, nodes = time.monotonic(), sim.poll() is not None, sim.children()
    sim.terminate()
    graph.exit_status(sim)

    run, tracebacks = json.loads(sim.out()), sim.err().count("Traceback")
    gap_s = max(np.diff([began_s, *ends, ended_s]).max() for ends in watch.job_ends_s.values())
    contacts, left = run["simulation"]["contacts"], sum(each.is_running() for each in nodes)
    print(f"{(ended_s - began_s) / 60:.1f} minutes. Faults: {dict(faults)}")
    print(f"{run['delivered']} of {run['jobs']} jobs delivered, {run['missed_goals']} goals missed")
    print(f"The longest that a robot ended no job: {gap_s:.0f} s. Contacts: {contacts}")
    growths, samples = [], max(map(len, memory.values()))
    for (name, _), sizes in memory.items():
        if len(sizes) > 0.9 * samples:
            first, middle, last = (np.median(part) for part in np.array_split(sizes, 3))
            growths.append(last - middle)
            print(f"{name}: {first:.1f}, {middle:.1f} and {last:.1f} MB in the run's thirds")
    print(f"{tracebacks} tracebacks, and {left} processes left behind.")
    if tracebacks or ended_early:
        print(sim.err()[-6000:])
    sound = gap_s < HUNG_S and max(growths) < GROWTH_MB
    return not sound or bool(contacts or tracebacks or left or ended_early)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--policies", nargs="+", default=["navigate_turtlebot3", "route_follower"])
    given = parser.parse_args()
    with Graph() as graph:
        sys.exit(soak(graph, given.minutes, given.policies))
