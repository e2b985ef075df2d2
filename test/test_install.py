"""Each way of installing gives a package that runs outside the checkout, from its own files."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from icl_robot import __version__
from icl_robot.settings.shipped import share

PIP = [sys.executable, "-m", "pip", "--quiet"]


def run(*words, **options):
    return subprocess.run(
        list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def by_pip(source, prefix):
    run(*PIP, "install", "--no-deps", "--ignore-installed", "--prefix", prefix, source)


def from_a_wheel(clone, prefix):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", clone / "dist", clone)
    by_pip(next((clone / "dist").iterdir()), prefix)


def from_git(clone, prefix):
    for words in (["init"], ["add", "."], ["commit", "--message", "All"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@test.invalid", *words, cwd=clone)
    by_pip(f"git+{clone.as_uri()}", prefix)


def with_colcon(clone, prefix):
    run(
        sys.executable,
        "-m",
        "colcon",
        "build",
        "--merge-install",
        "--install-base",
        prefix,
        cwd=clone.parent,
    )


@pytest.mark.parametrize("install", [from_a_wheel, from_git, with_colcon])
def test_an_install_finds_its_own_config_and_models(tmp_path, monkeypatch, install):
    monkeypatch.undo()  # pip needs the user's own settings
    clone, prefix = tmp_path / "work space/icl_robot", tmp_path / "prefix"
    unwanted = shutil.ignore_patterns(".*", "build", "runs", "install", "log", "*.egg-info")
    install(shutil.copytree(share(), clone, ignore=unwanted), prefix)
    shutil.rmtree(clone)
    package = next(prefix.glob("**/icl_robot/__init__.py")).parent
    here = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(package.parent)}}
    facts = json.loads(run(prefix / "bin/icl-robot", "inspect", "coin_icl", "--json", **here))
    assert facts["path"] == str(prefix / "share/icl_robot/models/coin_icl.onnx")
    assert "Mean" in run(
        prefix / "bin/icl-robot",
        "evaluate",
        "random",
        "--config",
        "warehouse",
        "--episodes",
        2,
        **here,
    )
    assert (prefix / "share/icl_robot/launch/coin_sim.launch.py").is_file()
    assert (prefix / "share/ament_index/resource_index/packages/icl_robot").is_file()
    assert os.access(prefix / "lib/icl_robot/agent_node", os.X_OK)


def test_the_version_is_the_same_everywhere():
    assert f"<version>{__version__}</version>" in (share() / "package.xml").read_text()
    assert f'version="{__version__}"' in (share() / "setup.py").read_text()


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from icl_robot.cli.main import main; "
        "main(['-h'], standalone_mode=False); print(*sys.modules)"
    )
    assert not {"numpy", "torch", "pydantic", "rclpy", "rich"} & set(
        run(sys.executable, "-c", script).split()
    )
