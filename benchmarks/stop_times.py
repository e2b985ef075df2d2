"""How long after each fault a cruising robot's base is sent zero, and stays at zero while it lasts.

    python benchmarks/stop_times.py [--repeats N] [--only WORD] [--ros2 PATH]

A round of all faults takes about 3 minutes. See lab.py for what it needs.
"""

import argparse
import json
import signal
import time

from lab import Lab, isolate, node_of, scenario
from std_msgs.msg import Bool

from icl_robot.ros.motion import EMERGENCY_STOP

SPEED_M_S = 0.4
WATCHED_S = 1.0
"""Less than a move has left to go, so that no stop is the move's own end."""


def faults(lab):
    """For each name: a function that prepares it, and returns (strike, undo, recover)."""
    host = lab.hosts[0]
    button = lab.client.node.create_publisher(Bool, EMERGENCY_STOP, 10)

    def nothing():
        pass

    def start_over():
        """A new watchdog does not know where odometry began."""
        for each in lab.hosts:
            each.carry_to_start()
        lab.operate("stop")
        lab.operate("reset")
        lab.operate("arm", "--at-start", *(each.robot.name for each in lab.hosts))

    def new_floor():
        lab.wait(lambda: lab.floor.poll() is not None, "the floor's launcher has ended")
        lab.launch_floor()
        lab.wait(lambda: not any(each.report.armed for each in lab.hosts), "both are disarmed")

    def new_launch():
        host.launch()
        start_over()

    def killed(process, recover=nothing):
        return process.kill, nothing, recover

    def suspended(process):
        """What it had been sent meanwhile, it gets and answers after the stop."""
        return process.suspend, process.resume, nothing

    return {
        "kill -9 drive": lambda: killed(node_of(host.launcher, "drive_node")),
        "SIGSTOP drive": lambda: suspended(node_of(host.launcher, "drive_node")),
        "kill -9 watchdog": lambda: killed(node_of(host.launcher, "watchdog_node"), start_over),
        "SIGSTOP watchdog": lambda: suspended(node_of(host.launcher, "watchdog_node")),
        "kill -9 floor": lambda: killed(node_of(lab.floor, "robot_floor_node"), new_floor),
        "SIGSTOP floor": lambda: suspended(node_of(lab.floor, "robot_floor_node")),
        "odometry stops": lambda: suspended(host.base),
        "link cut": lambda: (lambda: host.plug(False), lambda: host.plug(True), nothing),
        "emergency stop": lambda: (
            lambda: button.publish(Bool(data=True)),
            nothing,
            lambda: lab.operate("reset"),
        ),
        "SIGTERM launcher": lambda: (
            lambda: host.launcher.send_signal(signal.SIGTERM),
            nothing,
            new_launch,
        ),
        "kill -9 launcher": lambda: killed(host.launcher, new_launch),
    }


def time_to_zero(sent, struck_s):
    """`sent` starts each row with a time and whether the base was asked to move."""
    after = [row[:2] for row in sent if row[0] > struck_s]
    last_move_s = max((at_s for at_s, moves in after if moves), default=struck_s)
    zero_s = min((at_s for at_s, _ in after if at_s > last_move_s), default=float("inf"))
    return round(zero_s - struck_s, 3)


def measure(lab, prepare):
    host = lab.hosts[0]
    strike, undo, recover = prepare()

    def cruising():
        if not (host.sent and host.report and host.report.move and host.report.armed):
            return False
        row, column = host.report.lane.target
        left_m = abs(complex(column, -row) * lab.scenario.room.cell_m - host.report.pose.point)
        return host.sent[-1][2] == SPEED_M_S and left_m > 1.3 * SPEED_M_S * WATCHED_S

    lab.wait(cruising, "the robot cruises")
    struck_s = time.monotonic()
    strike()
    lab.watch(WATCHED_S)
    stopped_s = time_to_zero(host.sent, struck_s)
    undo()
    recover()
    lab.operate("arm")
    return stopped_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--only", default="", help="The faults with this word in their name.")
    parser.add_argument("--ros2", help="Start the nodes with this `ros2` command's launch.")
    options = parser.parse_args()
    isolate()
    with Lab(scenario(cell_m=0.8, speed_m_s=SPEED_M_S), ros2=options.ros2) as lab:
        chosen = {name: fault for name, fault in faults(lab).items() if options.only in name}
        lab.operate("arm", "--at-start")
        for name, prepare in chosen.items():
            times_s = [measure(lab, prepare) for _ in range(options.repeats)]
            print(json.dumps({"fault": name, "zero_after_s": times_s}), flush=True)


if __name__ == "__main__":
    main()
