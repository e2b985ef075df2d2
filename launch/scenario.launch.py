"""Starts the nodes of any scenario. The other launch files include this one.

It imports nothing of icl_robot, because `ros2` usually runs in the system's Python while
onnxruntime is in a venv. The nodes, and the list of them, come from that venv's Python.
"""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.logging import launch_config
from launch_ros.actions import Node

SETTLED_AT_S = time.monotonic() + 10
TRUE, FALSE = ["true", "True", "1"], ["false", "False", "0"]
ARGUMENTS = {
    "scenario": "A scenario file, or the name of a shipped one.",
    "episodes": "Exit after this many; 0 plays on for ever. By default the scenario's.",
    "seed": "By default the scenario's.",
    "policy": "A policy file for every robot that it fits, or one a robot with commas between.",
    "rates": "Each robot's decisions a second, such as 4,3.",
    "robots": "The size of the fleet, in the warehouse.",
    "fast": "true drops the pacing that makes a run watchable.",
    "keyboard": "true lets you play agent 0.",
    "record": "A new directory to write a bag to.",
    "namespace": "The floor's. By default sim for a simulation, and none for real robots.",
    "part": "simulation (the default), or with real robots floor or robot.",
    "robot": "With part:=robot, its name in the scenario.",
}


def interpreter() -> str:
    active = os.environ.get("VIRTUAL_ENV")
    return f"{active}/bin/python" if active else sys.executable


def environment(discovery_range: str, simulation: bool) -> dict[str, str]:
    """The user's domain. A simulation keeps to this machine unless the user chose otherwise."""
    added = {"ICL_ROBOT_LAUNCHER_PID": str(os.getpid())}
    if not (simulation or discovery_range):
        return added
    inherited = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    # Sourcing ROS sets SUBNET for everyone, so that value is nobody's choice.
    chosen = discovery_range.upper() or ("LOCALHOST" if inherited == "SUBNET" else inherited)
    added["ROS_AUTOMATIC_DISCOVERY_RANGE"] = chosen
    if chosen == "LOCALHOST":  # which these two would reach past
        added |= {"ROS_STATIC_PEERS": "", "ROS_DISCOVERY_SERVER": ""}
        if os.environ.get("ROS_DISTRO") == "humble":
            added["ROS_LOCALHOST_ONLY"] = "1"
    return added


def on_exit(node, event, context):
    failure = RuntimeError(f"{event.process_name} failed with status {event.returncode}")
    if node["respawn"]:
        # One that refused its settings, or failed at the start, would do so at each respawn.
        early = event.returncode > 0 and time.monotonic() < SETTLED_AT_S
        if (event.returncode == 2 or early) and not context.is_shutdown:
            raise failure
    elif node["ends_run"]:
        if event.returncode and not context.is_shutdown:
            raise failure
        if not context.is_shutdown:
            return [Shutdown(reason=f"{event.process_name} has finished")]
    elif event.returncode == 2 or (event.returncode and context.is_shutdown):
        raise failure  # a recorder that lost data lets the run go on, and says so as it ends
    return None


def parameter_file(node) -> str:
    """As JSON, since launch_ros writes strings such as `1e3` bare and ROS then retypes them."""
    # With no leading slash it is an entry apart from a params_file's, which can override any type.
    name = f"{node['namespace']}/{node['name']}".lstrip("/")
    path = Path(launch_config.log_dir) / f"{name.replace('/', '.')}.parameters.yaml"
    content = {name: {"ros__parameters": node["parameters"]}}
    path.write_text(json.dumps(content, ensure_ascii=False, indent=1), encoding="utf-8")
    return str(path)


def nodes(context):
    given = context.launch_configurations
    request = {name: given[name] for name in ARGUMENTS if given[name]}
    planned = subprocess.run(
        [interpreter(), "-m", "icl_robot.ros.launching.plan", json.dumps(request)],
        capture_output=True,
        text=True,
        check=False,
    )
    if planned.returncode and "ModuleNotFoundError" in planned.stderr:
        raise RuntimeError(
            f"{interpreter()} says: {planned.stderr.splitlines()[-1]}. Activate the venv that has "
            "icl_robot's dependencies, and launch again (see docs/install.md)."
        )
    if planned.returncode:
        raise RuntimeError(planned.stderr.strip())
    more = [{"use_sim_time": given["use_sim_time"] in TRUE}]
    if given["params_file"]:
        if not (params_file := Path(given["params_file"]).expanduser()).is_file():
            raise RuntimeError(f"There is no params_file {params_file}. Check the path.")
        more.append(str(params_file))
    simulation = given["part"] in ("", "simulation")
    return [
        Node(
            package="icl_robot",
            executable=node["executable"],
            name=node["name"],
            exec_name=node["name"],
            namespace=node["namespace"],
            prefix=json.dumps(interpreter(), ensure_ascii=False),
            parameters=[parameter_file(node), *more],
            remappings=list(node["remappings"].items()),
            additional_env=environment(given["discovery_range"], simulation),
            output="screen",
            respawn=node["respawn"],
            respawn_delay=0.2,
            on_exit=partial(on_exit, node),
        )
        for node in json.loads(planned.stdout)
    ]


def generate_launch_description():
    others = {
        "params_file": "ROS parameters that override the scenario's.",
        "discovery_range": "SUBNET lets other machines see a simulation.",
    }
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=text)
        for name, text in (ARGUMENTS | others).items()
    ]
    sim_time = DeclareLaunchArgument(
        "use_sim_time",
        default_value="false",
        description="Pace the agents and drives by /clock.",
        choices=TRUE + FALSE,
    )
    return LaunchDescription([*arguments, sim_time, OpaqueFunction(function=nodes)])
