import json
from itertools import count

import pytest

from icl_robot.policy.file import Policy


@pytest.fixture(scope="session")
def recurrent(tmp_path_factory):
    from made_policies import believing_policy  # not above: without onnx, pytest would not start

    return believing_policy(tmp_path_factory.mktemp("policy") / "recurrent.onnx")


@pytest.fixture(scope="session")
def coin(recurrent):
    """Twelve episodes. robot_0 is the shipped policy, and robot_1 is recurrent."""
    from recorded_run import Run

    return Run([Policy.load("coin_icl"), recurrent]).play(12).said


@pytest.fixture
def bag_of(tmp_path):
    from recorded_run import write_bag

    numbers = count()
    return lambda said: write_bag(tmp_path / f"bag{next(numbers)}", said)


@pytest.fixture
def replay(cli):
    """The command's JSON, with its exit status."""

    def run(bag, *words):
        result = cli("replay", bag, "--json", *words)
        assert result.exit_code != 2, result.output
        return json.loads(result.stdout) | {"status": result.exit_code}

    return run
