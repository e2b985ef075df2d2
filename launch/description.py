"""Makes the description that each launch file here returns.

It imports nothing of icl_robot, because `ros2` usually runs in the system's Python while
onnxruntime is in a venv. The nodes, and the list of them, come from that venv's Python.
"""

import json
import os
import runpy
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from launch import Event, EventHandler, LaunchDescription
from launch.actions import DeclareLaunchArgument, EmitEvent, GroupAction, OpaqueFunction
from launch.event_handlers import OnShutdown
from launch.events.process import ShutdownProcess
from launch.logging import get_logger, launch_config
from launch_ros.actions import Node

HERE = Path(__file__).resolve().parent
TRUE, FALSE = ["true", "True", "1"], ["false", "False", "0"]
SIMULATION, FLOOR, ROBOT = EVERY = ("simulation", "floor", "robot")
REQUEST = {
    "scenario": (EVERY, "A scenario file, or the name of a shipped one."),
    "robot": ([ROBOT], "This robot's name in the scenario. By default its namespace's last part."),
    "episodes": ([SIMULATION, FLOOR], "Exit after this many, or never if 0."),
    "seed": ([SIMULATION, FLOOR], "Overrides the scenario's seed."),
    "policy": ([SIMULATION], "A policy file for every robot that it fits, or one per robot: a,b."),
    "rates": ([SIMULATION], "Each robot's decisions per second, such as 4,3."),
    "robots": ([SIMULATION], "The size of the fleet."),
    "fast": ([SIMULATION], "true runs as fast as possible."),
    "physics": ([SIMULATION], "true puts the robots in MuJoCo, in place of mock bases."),
    "lidar": ([SIMULATION], "The simulated lidar: lds01, lds02, rplidar, ld06 or gazebo."),
    "keyboard": ([SIMULATION], "true lets you play agent 0."),
    "record": (EVERY, "A new directory to write a bag to."),
    "namespace": (EVERY, "The namespace above the robots' own. By default sim, if simulated."),
}
"""The arguments that choose the nodes, each with the parts that take it."""
OTHERS = {
    "board": ([SIMULATION, FLOOR], "true draws the board in the terminal: the default, unless "
              "this file is included in another."),
    "use_sim_time": (EVERY, "true paces the agents and drives by /clock."),
    "params_file": (EVERY, "ROS parameters that override the scenario's."),
    "discovery_range": (EVERY, "ROS_AUTOMATIC_DISCOVERY_RANGE for the nodes. SUBNET lets other "
                        "machines see a simulation."),
}  # fmt: skip


def describe(part, scenario=None):
    """`part` is simulation, floor or robot. Without a default `scenario` the user must give one."""
    names = [name for name, (parts, _) in (REQUEST | OTHERS).items() if part in parts]
    arguments = [
        DeclareLaunchArgument(
            name,
            default_value=scenario if name == "scenario" else "",
            description=(REQUEST | OTHERS)[name][1],
        )
        for name in names
    ]
    # In a group, so that our defaults do not become those of the next file that is included.
    start = OpaqueFunction(function=nodes, args=[part, names])
    return LaunchDescription([GroupAction([*arguments, start])])


def nodes(context, part, names):
    given = dict.fromkeys(OTHERS, "")
    given |= {name: context.launch_configurations[name] for name in names}
    planned = plan(context, {name: given[name] for name in REQUEST if given.get(name)}, part)
    more = []
    if given["use_sim_time"]:
        more.append({"use_sim_time": flag(given, "use_sim_time")})
    if given["params_file"]:
        if not (params_file := Path(given["params_file"]).expanduser()).is_file():
            raise RuntimeError(f"There is no params_file {params_file}. Check the path.")
        more.append(str(params_file))
    board = flag(given, "board") if given["board"] else sys.stdout.isatty() and launched_alone()
    run = Run(context, runpy.run_path(planned["exits"]))
    for node in planned["nodes"]:
        if node["executable"].endswith("monitor_node") and board:
            node["parameters"]["terminal"] = True
        action = Node(
            package="icl_robot",
            executable=node["executable"],
            name=node["name"],
            exec_name=node["name"],
            namespace=node["namespace"],
            prefix=json.dumps(interpreter(), ensure_ascii=False),
            parameters=[parameter_file(node), *more],
            remappings=list(node["remappings"].items()),
            additional_env=environment(given["discovery_range"], part == SIMULATION),
            output="screen",
            respawn=node["respawn"],
            respawn_delay=run.restart_delay_s,
            on_exit=partial(run.on_exit, node),
        )
        run.started_s[action] = time.monotonic()
    if "board" in names and not given["board"] and not board:
        get_logger("icl_robot").info(
            "To see the board, launch with board:=true in a terminal, or open "
            f"{HERE.with_name('config') / 'floor.rviz'} in RViz."
        )
    return list(run.started_s)


def plan(context, arguments, part):
    taken = context.get_locals_as_dict().get("icl_robot_namespaces", [])
    pushed = context.launch_configurations.get("ros_namespace", "")
    question = {"arguments": arguments | {"part": part}, "pushed": pushed, "taken": taken}
    planner = subprocess.run(
        [interpreter(), "-m", "icl_robot.ros.launching.for_launch", json.dumps(question)],
        capture_output=True,
        text=True,
        check=False,
    )
    if planner.returncode and "ModuleNotFoundError" in planner.stderr:
        raise RuntimeError(
            f"{interpreter()} says: {planner.stderr.splitlines()[-1]}. Activate the venv that has "
            "icl_robot's dependencies, and launch again (see docs/install.md)."
        )
    if planner.returncode:
        raise RuntimeError(planner.stderr.strip())
    planned = json.loads(planner.stdout.splitlines()[-1])  # a user's game may print
    context.extend_globals({"icl_robot_namespaces": [*taken, planned["namespace"]]})
    return planned


class Run:
    """Applies the rule in icl_robot/ros/launching/exits.py to one include's nodes, and no others.

    A launch ends when it has no process left. Its exit status is then 1 if one of ours failed.
    """

    def __init__(self, context, rule):
        self.started_s = {}
        self.restart_delay_s = rule["RESTART_DELAY_S"]
        self._exits, self._ending = rule["Exits"](), False
        self._failure = Event()
        context.register_event_handler(OnShutdown(on_shutdown=self._on_shutdown))
        report = OpaqueFunction(function=self._fail)
        context.register_event_handler(
            EventHandler(matcher=lambda event: event is self._failure, entities=report)
        )

    def on_exit(self, node, event, context):
        now, status_before = time.monotonic(), self._exits.status
        reaction = self._exits.on_exit(
            node["full_name"],
            node["respawn"],
            node["ends_run"],
            event.returncode,
            now - self.started_s[event.action],
            self._ending or context.is_shutdown,
        )
        self.started_s[event.action] = now + self.restart_delay_s
        if reaction.message:
            get_logger("icl_robot").error(reaction.message)
        if reaction.end_run:
            self._ending = True
            ours = ShutdownProcess(process_matcher=lambda action: action in self.started_s)
            return [EmitEvent(event=ours)]
        return self._on_shutdown() if context.is_shutdown and not status_before else None

    def _on_shutdown(self, *_):
        """By an event of its own, since an exception here would keep others from shutting down."""
        return [EmitEvent(event=self._failure)] if self._exits.status else None

    def _fail(self, _):
        raise RuntimeError("A node of icl_robot failed. Its error is above.")


def flag(given, name):
    if given[name] not in TRUE + FALSE:
        raise RuntimeError(f"{name} is {given[name]!r}, but should be true or false.")
    return given[name] in TRUE


def launched_alone():
    """Whether `ros2 launch` was given one of these files, and not one that includes it."""
    words = [word for word in sys.argv[2:] if ":=" not in word and not word.startswith("-")]
    return bool(words) and (words[0] == "icl_robot" or Path(words[0]).resolve().parent == HERE)


def interpreter() -> str:
    active = os.environ.get("VIRTUAL_ENV")
    return f"{active}/bin/python" if active else sys.executable


def environment(discovery_range: str, simulation: bool) -> dict[str, str]:
    """The user's domain. A simulation keeps to this machine unless the user chose otherwise."""
    added = {"ICL_ROBOT_LAUNCHER_PID": str(os.getpid())}
    if not (simulation or discovery_range):
        return added
    inherited = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    # Sourcing ROS sets SUBNET for everyone, so that value counts as unset.
    chosen = discovery_range.upper() or ("LOCALHOST" if inherited == "SUBNET" else inherited)
    added["ROS_AUTOMATIC_DISCOVERY_RANGE"] = chosen
    if chosen == "LOCALHOST":  # which these two would reach past
        added |= {"ROS_STATIC_PEERS": "", "ROS_DISCOVERY_SERVER": ""}
        if os.environ.get("ROS_DISTRO") == "humble":
            added["ROS_LOCALHOST_ONLY"] = "1"
    return added


def parameter_file(node) -> str:
    """As JSON, since launch_ros writes strings such as `1e3` bare and ROS then retypes them."""
    # With no leading slash it is an entry apart from a params_file's, which can override any type.
    name = f"{node['namespace']}/{node['name']}".lstrip("/")
    path = Path(launch_config.log_dir) / f"{name.replace('/', '.')}.parameters.yaml"
    content = {name: {"ros__parameters": node["parameters"]}}
    path.write_text(json.dumps(content, ensure_ascii=False, indent=1), encoding="utf-8")
    return str(path)
