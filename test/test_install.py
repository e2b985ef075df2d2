"""Each way of installing gives a package that runs outside the checkout, from its own files."""

import json
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree
from zipfile import ZipFile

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


def colcon(clone, prefix, *words, **options):
    base = "--merge-install", "--install-base", prefix
    return run(
        sys.executable, "-m", "colcon", words[0], *base, *words[1:], cwd=clone.parent, **options
    )


def with_colcon(clone, prefix):
    pytest.importorskip("colcon_ros")
    colcon(clone, prefix, "build")


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.undo()  # pip needs the user's own settings
    unwanted = shutil.ignore_patterns(".*", "build", "runs", "install", "log", "*.egg-info")
    return shutil.copytree(share(), tmp_path / "work space/icl_robot", ignore=unwanted)


@pytest.mark.parametrize("install", [from_a_wheel, from_git, with_colcon])
def test_an_install_finds_its_own_config_and_models(tmp_path, clone, install):
    install(clone, prefix := tmp_path / "prefix")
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
    script = "import icl_robot.errors as e; print(e.missing_module(ImportError(name='rosbags')))"
    advice = run(sys.executable, "-c", script, **here)
    assert re.search(r"-m pip install .*'rosbags>=", advice)
    assert "icl_robot[" not in advice


def test_colcon_builds_with_links_and_tests_with_only_a_robots_libraries(tmp_path, clone):
    pytest.importorskip("colcon_ros")
    prefix, here = tmp_path / "prefix", {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": ""}}
    colcon(clone, prefix, "build", "--symlink-install", env=here["env"])
    script = f". {prefix}/setup.sh && icl-robot inspect coin_icl --json"
    facts = json.loads(run("bash", "-c", script, **here))
    assert facts["path"] == str(clone / "models/coin_icl.onnx")
    assert (prefix / "share/icl_robot/launch/description.py").resolve().parent == clone / "launch"

    (lacking := tmp_path / "lacking").mkdir()
    for name in (
        "torch",
        "onnx",
        "rosbags",
        "matplotlib",
        "PIL",
        "pettingzoo",
        "gymnasium",
        "mujoco",
    ):
        (lacking / f"{name}.py").write_text(f"raise ModuleNotFoundError('No module named {name}')")
    words = "--return-code-on-test-failure", "--pytest-args", "-k", "test_estimator"
    colcon(clone, prefix, "test", *words, env=os.environ | {"PYTHONPATH": str(lacking)})
    (suite,) = ElementTree.parse(clone.parent / "build/icl_robot/pytest.xml").getroot()
    assert int(suite.get("tests")) > int(suite.get("skipped")) > int(suite.get("errors")) == 0


def index_with_torch(folder, version):
    (folder / "torch").mkdir(parents=True)
    name = f"torch-{version}-py3-none-any.whl"
    (folder / "torch/index.html").write_text(f'<a href="{name}">{name}</a>')
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "RECORD": "",
    }
    with ZipFile(folder / "torch" / name, "w") as wheel:
        for file, text in files.items():
            wheel.writestr(f"torch-{version}.dist-info/{file}", text)
    return folder.as_uri()


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_takes_the_cpu_build_of_torch_and_pypis_if_that_cannot_be_had(tmp_path):
    shutil.copy(share() / "Makefile", tmp_path)
    (tmp_path / "requirements-dev.txt").write_text("torch==2.13.0\n")
    run(sys.executable, "-m", "venv", venv := tmp_path / ".venv")
    only_ours = {"PIP_CONFIG_FILE": os.devnull, "PATH": os.environ["PATH"]}
    only_ours["PIP_INDEX_URL"] = index_with_torch(tmp_path / "pypi", "2.13.0")

    def installed_with(index):
        words = "--old-file=.venv/.base", ".venv/.development", f"TORCH_INDEX={index}"
        run("make", *words, cwd=tmp_path, env=only_ours)
        (found,) = venv.glob("lib/*/site-packages/torch-*")
        shutil.rmtree(found)
        (venv / ".development").unlink()
        return found.stem

    assert installed_with(index_with_torch(tmp_path / "cpu", "2.13.0+cpu")) == "torch-2.13.0+cpu"
    assert installed_with((tmp_path / "absent").as_uri()) == "torch-2.13.0"


def test_ci_pins_each_declared_minimum_but_that_of_torch():
    def versions(sign, *names):
        text = "".join((share() / name).read_text() for name in names)
        found = re.findall(rf"([\w-]+){sign}([\d.]+)", text)
        return {(name, re.sub(r"(\.0)+$", "", version)) for name, version in found}

    declared = versions(">=", "setup.py")
    assert len(declared) > 10
    unpinned = declared - versions("==", ".ci/oldest.txt", "requirements-dev.txt")
    assert {name for name, _ in unpinned} == {"torch"}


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
