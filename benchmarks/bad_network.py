"""Three hosts play through packet loss and clock skew, stop on a partition, and play again.

    python benchmarks/bad_network.py [--episodes N] [--partition-s S]

Each robot loses a tenth of the packets that it sends, and of those sent to it. One's wall clock
is an hour ahead of the floor's and the other's an hour behind. See lab.py for what it needs.
"""

import argparse
import json
import subprocess
import time

from lab import Lab, isolate, scenario
from node_processes import stop

from icl_robot.settings.robots import Base


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=2, help="Before the partition.")
    parser.add_argument("--partition-s", type=float, default=7.0)
    parser.add_argument("--outage-s", type=float, default=Base.model_fields["outage_s"].default)
    parser.add_argument("--skew-s", type=int, default=3600)
    parser.add_argument("--loss-percent", type=int, default=10)
    parser.add_argument("--timeout-s", type=float, default=Base.model_fields["timeout_s"].default)
    options = parser.parse_args()
    isolate()
    content = scenario(
        cell_m=0.6 + 2 * options.timeout_s,
        speed_m_s=0.7,
        timeout_s=options.timeout_s,
        outage_s=options.outage_s,
    )
    with Lab(content, (options.skew_s, -options.skew_s)) as lab:
        hosts = lab.hosts
        clocks = [subprocess.check_output([*host.skewed, "date", "+%s"]) for host in hosts]
        figures = {"skews_h": [round((int(clock) - time.time()) / 3600, 2) for clock in clocks]}
        for host in hosts:
            host.lose(options.loss_percent)
        lab.operate("arm", "--at-start")
        stops = figures["stops_under_loss"] = []

        def play_until(condition, what):
            """A stop that nobody asked for is counted, and the robots are armed again."""

            def stopped():
                return [host.report.cause.name for host in hosts if not host.report.armed]

            while not condition():
                lab.wait(lambda: not stopped(), "both are armed")
                lab.wait(lambda: condition() or stopped(), what)
                if stopped():
                    stops.extend(stopped())
                    lab.operate("arm")

        def ended():
            return sum(result.end == "ended" for result in lab.results)

        lab.wait(lambda: all(host.report for host in hosts), "both report")
        for episodes in range(1, options.episodes + 1):
            play_until(lambda episodes=episodes: ended() >= episodes, "an episode is over")
        play_until(lambda: all(host.sent and host.sent[-1][2] for host in hosts), "both move")
        figures["episodes_under_loss"] = ended()

        cut_s = {}
        for host in hosts:
            cut_s[host] = time.monotonic()
            host.plug(False)
        lab.watch(options.partition_s)
        for host in hosts:
            host.plug(True)
        lab.listen()
        lab.wait(lambda: all(host.report and host.report.still for host in hosts), "both report")
        last_s = max(at_s - cut_s[h] for h in hosts for at_s, moves, _ in h.sent if moves)
        figures["last_motion_after_cut_s"] = round(last_s, 3)
        figures["armed_after_healing"] = [host.report.armed for host in hosts]
        figures["causes"] = [host.report.cause.name for host in hosts]

        def restart_floor():
            """Under libfaketime, Fast DDS does not always recover once its 20 s lease is over."""
            figures["floor_restarted"] = True
            stop([lab.floor])
            lab.launch_floor()

        figures["floor_restarted"] = False
        lab.operate("arm", remedy=restart_floor)
        moves = [set() for _ in hosts]

        def both_play():
            """The first move, to a cell's centre, takes no agent."""
            for seen, host in zip(moves, hosts, strict=True):
                seen.add(host.report.move)
            return all(len(seen - {0}) > 1 for seen in moves)

        play_until(both_play, "both play again")
        figures["moved_after_arming_again"] = True
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
