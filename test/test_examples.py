import json
import runpy
import shutil
import sys

import pytest

from icl_robot.ros.launching.node_plan import NodePlan
from icl_robot.settings.shipped import share

EXAMPLES = share() / "examples"


def test_the_readmes_control_loop_is_the_example_and_runs(capsys):
    assert (EXAMPLES / "own_loop.py").read_text() in (share() / "README.md").read_text()
    runpy.run_path(str(EXAMPLES / "own_loop.py"))
    assert capsys.readouterr().out.count("internal_reward=") == 2


@pytest.mark.ros
def test_a_game_of_ones_own_trains_evaluates_and_runs_on_our_floor_and_ones_own(
    cli, graph, tmp_path
):
    examples, run = (
        shutil.copytree(EXAMPLES, tmp_path / "my examples"),
        tmp_path / "runs/rendezvous",
    )
    config, policy = examples / "rendezvous.yaml", run / "policy.onnx"
    with (examples / "rendezvous.py").open("a") as game:
        game.write("print('A greeting, which is no part of any JSON.')\n")
    assert json.loads(cli("train", config, "--out", run, "--json").stdout)["policies"]
    assert str(tmp_path).encode() not in policy.read_bytes()
    for player, least, most in ((policy, 0.95, 1), ("random", 0, 0.3)):
        result = json.loads(cli("evaluate", player, "--config", config, "--json").stdout)
        assert least <= result["mean_reward"] <= most

    sim = graph.command("sim", examples / "rendezvous_sim.yaml", "--fast", "--json")
    graph.start(NodePlan("agent_node", "agent", "/cart", {"policy": str(policy)}))
    floor = graph.run(sys.executable, examples / "own_floor.py")
    assert (graph.exit_status(sim), graph.exit_status(floor)) == (0, 0)
    assert json.loads(sim.out())["episodes"] == 20
    assert floor.out().splitlines() == [f"episode {n}: reward 1" for n in range(5)]
