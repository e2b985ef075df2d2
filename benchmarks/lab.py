"""A floor and two robots with mock bases, on three hosts that are network namespaces.

The script that calls `isolate` becomes the floor's host, with a bridge and no way out. Run as a
program, this file is the tap on a robot's host that says what its base is sent, and when.
It needs iproute2, nftables, util-linux and libfaketime.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
from geometry_msgs.msg import TwistStamped
from node_processes import executable, node_command, stop
from std_msgs.msg import String

from icl_robot.ros import messages, motion
from icl_robot.ros.console.client_node import connect
from icl_robot.ros.launching.node_plan import NodePlan, parameters
from icl_robot.ros.messages import STREAM
from icl_robot.runtime.protocol import Result
from icl_robot.runtime.watchdog.protocol import ZERO, Report
from icl_robot.settings.scenario import Scenario
from icl_robot.settings.world import MockBaseSettings
from icl_robot.settings.yaml_file import load

PATIENCE_S = 90
FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
SLEEP = "import select, time; time.sleep = lambda s: select.select([], [], [], s)"
"""Under libfaketime 0.9.10, the call that Python's own `sleep` makes fails."""
OWN_MEMORY = "mount -t tmpfs tmpfs /dev/shm"


def isolate():
    """Start this script again in a network of its own, as the process that all others end with."""
    if not os.environ.get("ICL_ROBOT_LAB"):
        unshare = ["unshare", "--net", "--pid", "--kill-child", "--mount-proc"]
        unshare += ["--map-root-user"] * bool(os.geteuid())
        dropped = ("ROS_", "FAST", "CYCLONE")
        kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
        inside = {"ICL_ROBOT_LAB": "1", "PATH": f"{kept['PATH']}:/usr/sbin"}
        os.execvpe("unshare", [*unshare, sys.executable, *sys.argv], kept | inside)
    shell(f"{OWN_MEMORY}; ip link set lo up; ip link add lan type bridge mcast_snooping 0")
    # Left to itself, a bridge changes its address when a port leaves, and goes down with the last.
    shell("ip link add stub type veth peer name idle; ip link set idle up")
    shell("ip link set stub master lan up")
    shell("ip address add 10.0.0.1/24 dev lan; ip link set lan address 02:00:00:00:00:01 up")
    await_link("lan")


def await_link(name, prefix=()):
    """DDS never uses an interface that was not yet up when it started."""
    shell(f"until ip link show {name} | grep -q 'state UP'; do sleep 0.1; done", prefix)


def shell(script, prefix=()):
    subprocess.run([*prefix, "sh", "-ec", script], check=True)


class Host:
    """One robot's computer, whose wall clock is `skew_s` off."""

    def __init__(self, lab, index, skew_s):
        self.lab, self.robot, self.port = lab, lab.scenario.robots[index], f"port{index}"
        self.sent = []
        """(time, whether it moves, linear speed) of each velocity that the base is sent."""
        self.report = None
        script = f"{OWN_MEMORY}; echo; exec sleep infinity"
        keeper = lab.start(["unshare", "--net", "--mount", "sh", "-ec", script], piped=True)
        keeper.stdout.readline()
        self.enter = [
            "nsenter",
            f"--target={keeper.pid}",
            "--net",
            "--mount",
            f"--wd={Path.cwd()}",
        ]
        shell(f"ip link add {self.port} type veth peer name eth0 netns {keeper.pid}")
        shell(f"ip link set {self.port} master lan up")
        address = f"ip address add 10.0.0.{index + 2}/24 dev eth0"
        shell(f"{address}; ip link set lo up; ip link set eth0 up", self.enter)
        await_link("eth0", self.enter)
        fake = [f"LD_PRELOAD={FAKETIME}", f"FAKETIME={skew_s:+d}", "DONT_FAKE_MONOTONIC=1"]
        fake.append(f"PYTHONPATH={lab.folder}:{Path(__file__).resolve().parents[1]}")
        self.skewed = [*self.enter, "env", *fake] if skew_s else self.enter
        tap = lab.start([*self.skewed, sys.executable, __file__, self.robot.name], piped=True)
        threading.Thread(target=self._read, args=(tap.stdout,), daemon=True).start()
        self.base = self.launcher = None
        self.carry_to_start()
        self.launch()

    def listen(self, node):
        self.report = None
        motion.ArraySubscription(
            node, f"/{self.robot.name}/{motion.REPORT}", Report.unpack, self._on_report
        )

    def carry_to_start(self):
        if self.base:
            stop([self.base])
        settings = parameters(MockBaseSettings(base=self.lab.scenario.base))
        node = NodePlan("mock_base_node", "base", f"/{self.robot.name}", settings)
        self.base = self.lab.start([*self.skewed, *node_command(node)])

    def launch(self):
        self.launcher = self.lab.start([*self.skewed, *self.lab.launcher("robot", self.robot.name)])

    def lose(self, percent):
        """Of the packets that come in, and of those that go out."""
        rule = f"numgen random mod 100 < {percent} drop"
        chains = "".join(
            f"chain {hook} {{ type filter hook {hook} priority 0; {side} eth0 {rule}; }};"
            for hook, side in (("input", "iifname"), ("postrouting", "oifname"))
        )
        shell(f"nft 'flush ruleset; table ip weather {{ {chains} }}'", self.enter)

    def plug(self, plugged):
        """Off the bridge, its link stays up and its packets go nowhere, as on a bad radio."""
        shell(f"ip link set {self.port} {'master lan' if plugged else 'nomaster'}")

    def _read(self, lines):
        for line in lines:
            self.sent.append(json.loads(line))

    def _on_report(self, report, _):
        self.report = report


class Lab(ExitStack):
    def __init__(self, scenario, skews_s=(0, 0), ros2=None):
        """`scenario` is a scenario's content. With `ros2`, that command launches the nodes."""
        super().__init__()
        self.folder, self.ros2 = Path(self.enter_context(tempfile.TemporaryDirectory())), ros2
        self.path = self.folder / "lab.yaml"
        self.path.write_text(json.dumps(scenario))
        (self.folder / "sitecustomize.py").write_text(SLEEP)
        self.scenario, self.running = load(Scenario, self.path), []
        self.log = self.enter_context((self.folder / "log").open("w"))
        self.callback(stop, self.running)
        self.results, self._connection = [], self.enter_context(ExitStack())
        self.hosts = [Host(self, index, skew_s) for index, skew_s in enumerate(skews_s)]
        self.listen()
        self.launch_floor()

    def listen(self):
        """With a new node, which unlike ours under test need not survive a partition."""
        self._connection.close()
        self.client = self._connection.enter_context(connect("lab", "/"))
        self.client.node.create_subscription(String, "floor/results", self._on_result, STREAM)
        for host in self.hosts:
            host.listen(self.client.node)

    def launcher(self, part, *name):
        if self.ros2:
            words = [f"{part}.launch.py", f"scenario:={self.path}", *(f"robot:={n}" for n in name)]
            return [self.ros2, "launch", "icl_robot", *words]
        return [sys.executable, "-m", "icl_robot", part, self.path, *name]

    def launch_floor(self):
        self.floor = self.start(self.launcher("floor"))

    def start(self, words, piped=False):
        environment = os.environ | {"HOME": str(self.folder)}
        streams = {"stdout": subprocess.PIPE if piped else self.log, "stderr": self.log}
        # Linux shares the processor out by session, and each of these stands for a machine's worth.
        options = {"env": environment, "start_new_session": True, **streams}
        self.running.append(psutil.Popen(list(map(str, words)), **options))
        return self.running[-1]

    def wait(self, condition, what):
        if not self.client.wait(condition, PATIENCE_S):
            log, reports = (self.folder / "log").read_text(), [host.report for host in self.hosts]
            raise SystemExit(f"{log[-6000:]}\n{reports}\nWaited in vain until {what}.")

    def watch(self, seconds):
        self.client.wait(lambda: False, seconds)

    def operate(self, *words, remedy=None):
        """Run `icl-robot` until it succeeds, as a person would, who tries `remedy` in the end."""
        for attempt in range(5):
            if remedy and attempt == 2:
                remedy()
            run = self.start([sys.executable, "-m", "icl_robot", *words])
            self.wait(lambda run=run: run.poll() is not None, f"{words} ended")
            if not run.returncode:
                return
        raise SystemExit((self.folder / "log").read_text()[-6000:])

    def _on_result(self, message):
        self.results.append(messages.from_text(Result, message))


def node_of(launcher, name):
    return next(p for p in launcher.children(recursive=True) if executable(p) == name)


def scenario(**base):
    robots = [
        {"name": name, "policy": "coin_icl", "rate_hz": 0, "start": {"cell": cell}}
        for name, cell in (("one", [3, 2]), ("two", [4, 5]))
    ]
    nimble = {"radius_m": 0.11, "stamped": True, "delay_s": 0.04, "odometry_range_m": 1e6}
    nimble |= {"acceleration_m_s2": 4, "turn_rad_s": 6, "turn_acceleration_rad_s2": 40}
    nimble |= {"scan_pose": [0, 0, 0], "placement_m": 0, "placement_deg": 0}
    nimble |= {"distance_drift": 0, "turn_drift": 0}  # as a mock base has none
    room = {"cell_m": base.pop("cell_m")}
    return {"game": "coin", "episodes": 0, "room": room, "base": nimble | base, "robots": robots}


def tap(name):
    def on_twist(message):
        velocity = motion.to_velocity(message)
        print(json.dumps([time.monotonic(), velocity != ZERO, velocity.linear_m_s]), flush=True)

    with connect("tap", f"/{name}") as client:
        client.node.create_subscription(TwistStamped, "cmd_vel", on_twist, 100)
        client.wait(lambda: False, float("inf"))


if __name__ == "__main__":
    tap(sys.argv[1])
