"""The entry of every node's process: `python -m icl_robot.node agent_node --ros-args ...`."""

import os
import signal
import sys
from contextlib import ExitStack
from importlib import import_module

from icl_robot.errors import RunError, UserError, missing_module
from icl_robot.ros.deadline import exit_at_the_latest
from icl_robot.signals import listen_for_stops


def main(executable: str, arguments: list[str]) -> int:
    """Run the `Node` of the module named for the executable."""
    stops = listen_for_stops()  # before the slow imports, so that an early Ctrl-C is as clean
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's pool would only cost memory
    package = "cli.view" if executable == "monitor_node" else "ros.nodes"
    status = 1
    with ExitStack() as leaving:
        try:
            from icl_robot.ros.spinning import spin

            spin(import_module(f"icl_robot.{package}.{executable}").Node, arguments, stops, leaving)
            status = 0
        except (UserError, RunError, ModuleNotFoundError) as error:
            message = missing_module(error) if isinstance(error, ModuleNotFoundError) else error
            print(f"Error: {message}", file=sys.stderr)
            status = 1 if isinstance(error, RunError) else 2
        finally:
            for number in (signal.SIGINT, signal.SIGTERM):  # Python resets handlers as it exits
                signal.signal(number, signal.SIG_IGN)
            exit_at_the_latest(status)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[1:]))
