import os
from importlib.util import find_spec

import pytest
from hypothesis import settings

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_PYTHON_CHECK_FIELDS"] = os.environ["PYTHONFAULTHANDLER"] = "1"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    if find_spec("rclpy") is None:
        if os.environ.get("CI"):
            raise pytest.UsageError("rclpy is missing, and CI may not skip the ROS tests.")
        for item in items:
            if item.get_closest_marker("ros"):
                item.add_marker(pytest.mark.skip(reason="needs rclpy"))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test may touch a real robot's files, or fill the user's ROS logs."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("MPLCONFIGDIR", str(tmp_path_factory.getbasetemp() / "matplotlib"))
    return folder


@pytest.fixture
def cli():
    """Runs `icl-robot` in this process. An exception that would be a traceback fails the test."""
    from click.testing import CliRunner

    from icl_robot.cli.main import main

    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def graph():
    from ros_graph import Graph

    with Graph() as graph:
        yield graph


@pytest.fixture
def terminal():
    pytest.importorskip("pyte")
    from terminal import Terminal

    with Terminal() as terminal:
        yield terminal
