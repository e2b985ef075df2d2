"""Lists a scenario's nodes for the launch files: their arguments as JSON in, the nodes as JSON out.

They run it as a process, because `ros2` may be in another Python than the one with onnxruntime.
"""

import json
import sys
from dataclasses import asdict
from typing import Any

from icl_robot.errors import UserError, os_error
from icl_robot.ros.launching import exits
from icl_robot.ros.launching.claims import check_floor_is_free
from icl_robot.ros.launching.node_plan import absolute
from icl_robot.ros.launching.plan import plan
from icl_robot.settings.base import parse
from icl_robot.settings.scenario import LaunchRequest, Scenario
from icl_robot.settings.shipped import find_config
from icl_robot.settings.yaml_file import load


def place(request: LaunchRequest, pushed: str, taken: list[str]) -> LaunchRequest:
    """The request with the floor's whole namespace.

    `pushed` comes from `PushRosNamespace`, and `taken` from earlier includes in the same launch.
    """
    own, outer = absolute(request.namespace), absolute(pushed).rstrip("/")
    if own != "/":
        # A launch file often declares `namespace` and pushes it too. Ours then inherits both.
        whole = own if (request.namespace or "").startswith("/") else outer.removesuffix(own) + own
    elif request.part == "simulation":
        names = (f"{outer}/sim_{number}" for number in range(2, len(taken) + 2))
        whole = next(name for name in (f"{outer}/sim", *names) if name not in taken)
    else:
        whole = outer
    robot = request.robot
    if request.part != "simulation":
        # A namespace that ends in a robot's name is that robot's own, with the floor's above it.
        above, _, last = whole.rpartition("/")
        listed = load(Scenario, find_config(request.scenario)).robots
        if last and last in (robot, *(each.name for each in listed)):
            whole, robot = above, robot or last
    return request.model_copy(update={"namespace": whole, "robot": robot})


def answer(arguments: dict[str, str], pushed: str, taken: list[str]) -> dict[str, Any]:
    request = place(parse(LaunchRequest, arguments, "the launch arguments"), pushed, taken)
    nodes = plan(request)
    check_floor_is_free(nodes)
    listed = [asdict(node) | {"full_name": node.full_name} for node in nodes]
    return {"namespace": request.namespace, "nodes": listed, "exits": exits.__file__}


if __name__ == "__main__":
    try:
        print(json.dumps(answer(**json.loads(sys.argv[1]))))
    except UserError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(os_error(error))
