"""The entry point of every node's process: `python -m icl_robot.node agent_node --ros-args ...`."""

import os
import signal
import sys
from contextlib import ExitStack
from importlib import import_module

from icl_robot.errors import BAD_PATH, RunError, UserError, missing_module, os_error
from icl_robot.ros.deadline import exit_at_the_latest
from icl_robot.signals import ROBOT_STOPS, listen_for_stops


def module_of(executable: str) -> str:
    package = "cli.view" if executable.endswith("monitor_node") else "ros.nodes"
    return f"icl_robot.{package}.{executable}"


def main(executable: str, arguments: list[str]) -> int:
    """Run the `Node` of the module named for the executable."""
    # Before the slow imports, so that an early Ctrl-C also exits cleanly.
    stops = listen_for_stops(ROBOT_STOPS)
    for number in (signal.SIGTTIN, signal.SIGTTOU):  # these suspend a background `ros2 launch`
        signal.signal(number, signal.SIG_IGN)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's pool would only cost memory
    status = 1
    with ExitStack() as leaving:
        try:
            from icl_robot.ros.spinning import spin

            spin(import_module(module_of(executable)).Node, arguments, stops, leaving)
            status = 0
        except (UserError, RunError, ModuleNotFoundError) as error:
            message = missing_module(error) if isinstance(error, ModuleNotFoundError) else error
            print(f"Error: {message}", file=sys.stderr)
            status = 1 if isinstance(error, RunError) else 2
        except OSError as error:
            print(f"Error: {os_error(error)}", file=sys.stderr)
            status = 2 if error.errno in BAD_PATH else 1
        finally:
            for number in ROBOT_STOPS:  # Python resets handlers as it exits
                signal.signal(number, signal.SIG_IGN)
            exit_at_the_latest(status)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[1:]))
