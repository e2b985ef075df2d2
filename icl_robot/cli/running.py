"""Runs a scenario, or one machine's part of it, for `sim`, `floor` and `robot`."""

import os
import sys
from contextlib import ExitStack
from typing import Any, NoReturn

import click


def start(given: dict[str, Any], domain: int | None = None) -> NoReturn:
    """Real robots keep the user's ROS domain and discovery. A simulation gets its own."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's pool would only cost memory
    from concurrent.futures import ProcessPoolExecutor

    from icl_robot.cli import processes
    from icl_robot.ros.launching import claims
    from icl_robot.settings.base import parse
    from icl_robot.settings.scenario import LaunchRequest

    given = {name: value for name, value in given.items() if value is not None}
    use_sim_time, verbose = given.pop("use_sim_time", False), given.pop("verbose", False)
    request = parse(LaunchRequest, given, "the command line")
    # Planning loads policies and the user's own game, whose threads no node may be forked from.
    with ProcessPoolExecutor(1, processes.FORK) as planner:
        nodes, environment = planner.submit(_plan, request).result(), dict(os.environ)
    for node in nodes if use_sim_time else ():
        node.parameters["use_sim_time"] = True
    with ExitStack() as held:
        if request.part == "simulation":
            if domain is None:
                domain, claim = claims.claim_domain()
                held.enter_context(claim)
            environment = claims.isolated_environment(domain)
        claims.check_floor_is_free(nodes, domain)
        if domain is not None:
            reach = " ".join(f"{name}={value}" for name, value in claims.reach(domain).items())
            click.echo(f"To look in: {reach} ros2 topic list", err=True)
        quiet = request.part == "simulation" and not verbose
        status = processes.run(nodes, environment, "warn" if quiet else "info")
    if status and sys.stdout.isatty() and not request.json_summary:
        from icl_robot.cli.view.footer import SCROLL_ALL

        click.echo(SCROLL_ALL, nl=False)  # a monitor that was killed could not reset it
    sys.exit(status)


def _plan(request: Any) -> Any:
    from icl_robot.ros.launching.plan import plan

    return plan(request)
