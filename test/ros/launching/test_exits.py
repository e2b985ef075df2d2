"""The one rule for a node's exit, alone and over real processes."""

import os
import signal

import pytest

from icl_robot.cli import processes
from icl_robot.ros.launching.exits import MAX_STARTS, SETTLED_S, Exits
from icl_robot.ros.launching.node_plan import NodePlan
from icl_robot.signals import ROBOT_STOPS, listen_for_stops

EARLY, LATE = 0.1, SETTLED_S + 1
AGENT, FLOOR, RECORDER = (True, False), (False, True), (False, False)


@pytest.mark.parametrize(
    ("kind", "status", "lived_s", "ending", "restart", "end_run", "earned"),
    [
        (AGENT, -signal.SIGKILL, EARLY, False, True, False, 0),
        (AGENT, 1, LATE, False, True, False, 0),
        (AGENT, 1, EARLY, False, False, True, 1),
        (AGENT, 2, LATE, False, False, True, 2),
        (AGENT, -signal.SIGKILL, LATE, True, False, False, 0),
        (FLOOR, 0, LATE, False, False, True, 0),
        (FLOOR, -signal.SIGKILL, LATE, False, False, True, 1),
        (FLOOR, -signal.SIGTERM, EARLY, True, False, False, 0),
        (RECORDER, -signal.SIGKILL, LATE, False, False, False, 1),
        (RECORDER, 2, EARLY, False, False, True, 2),
        (RECORDER, 1, LATE, True, False, False, 1),
    ],
)
def test_what_follows_an_exit(kind, status, lived_s, ending, restart, end_run, earned):
    exits = Exits()
    reaction = exits.on_exit("/node", *kind, status, lived_s, ending)
    assert (reaction.restart, reaction.end_run, exits.status) == (restart, end_run, earned)
    assert reaction.message or not (restart or earned)


def test_a_node_that_settles_between_deaths_is_always_started_again():
    exits = Exits()
    lives = [*[EARLY] * (MAX_STARTS - 1), LATE] * 3
    assert all(exits.on_exit("/agent", *AGENT, -9, life, False).restart for life in lives)


@pytest.mark.parametrize("death", ["kill -ILL $$", "kill -KILL $$", "kill -40 $$", "exit 0"])
def test_a_node_that_dies_at_start_up_is_given_up_and_the_rest_are_stopped(
    tmp_path, monkeypatch, capfd, death
):
    scripts = {"agent": f"ulimit -c 0; echo >> starts; {death}", "floor": "exec sleep 600"}
    monkeypatch.chdir(tmp_path)

    def run_script(name, _):
        listen_for_stops(ROBOT_STOPS)
        os.execl("/bin/sh", "sh", "-c", scripts[name])

    monkeypatch.setattr(processes, "main", run_script)
    monkeypatch.setattr(processes, "module_of", lambda _: "os")
    monkeypatch.setattr(processes, "RESTART_DELAY_S", 0)
    nodes = [NodePlan(name, name, "/sim", {}, respawn=name == "agent") for name in scripts]
    assert processes.run(nodes, {}) == 1
    assert len((tmp_path / "starts").read_text()) == MAX_STARTS
    said = capfd.readouterr().err.splitlines()
    assert len(said) == MAX_STARTS
    assert said[-1].startswith("The node /sim/agent ")
    assert said[-1].endswith("5 times in a row, each within 10 s of its start, so the run ends.")
