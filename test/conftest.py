import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

sys.path.insert(0, str(Path(__file__).parent))  # Ubuntu 22.04's pytest has no `pythonpath`
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import onnxruntime before icl_robot
os.environ["ROS_PYTHON_CHECK_FIELDS"] = os.environ["PYTHONFAULTHANDLER"] = "1"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


OPTIONAL = (
    "torch onnx onnxscript tensorboardX matplotlib PIL jinja2 rosbags zstandard pettingzoo "
    "gymnasium mujoco mpe2 lbforaging pygame pyspiel stable_baselines3 sb3_contrib colcon pyte "
    r"numba rclpy \w+_msgs"
)
"""What a robot or a colcon workspace may lack."""
MISSING = re.compile(
    rf"(?:No module named|needs the module|Cannot import) \W*({'|'.join(OPTIONAL.split())})\b"
)


def pytest_addoption(parser):
    parser.addoption(
        "--all-extras", action="store_true", help="Fail, not skip, where an extra is missing."
    )


def skip_for_a_missing_extra(report, item):
    if report.failed and (missing := MISSING.search(report.longreprtext)):
        ros = missing[1] == "rclpy" or missing[1].endswith("_msgs")
        if not (find_spec("rclpy") if ros else item.config.getoption("--all-extras")):
            report.outcome, report.longrepr = "skipped", (report.fspath, 0, f"needs {missing[1]}")


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    skip_for_a_missing_extra((yield).get_result(), collector)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    skip_for_a_missing_extra((yield).get_result(), item)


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

    def run(*words):
        runner = CliRunner()
        runner.mix_stderr = False  # as click has it from 8.2 on
        result = runner.invoke(main, list(map(str, words)), catch_exceptions=False)
        streams = {"stdout": result.stdout, "stderr": result.stderr}
        return SimpleNamespace(
            exit_code=result.exit_code, output="".join(streams.values()), **streams
        )

    return run


@pytest.fixture
def graph():
    from ros_graph import Graph

    with Graph() as graph:
        yield graph


@pytest.fixture
def terminal():
    from terminal import Terminal

    with Terminal() as terminal:
        yield terminal
