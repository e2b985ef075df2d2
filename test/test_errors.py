"""The advice for a missing optional dependency."""

import shlex

import pytest

from icl_robot import errors


@pytest.mark.parametrize(
    ("command", "module", "extra"),
    [
        ("train", "onnx", "train"),
        ("train", "pettingzoo", "pettingzoo"),
        ("report", "jinja2", "bags"),
        ("wrap", "onnx", "wrap"),
    ],
)
def test_it_names_the_extra_that_the_whole_command_needs(command, module, extra):
    assert f"the extra {extra!r}" in errors.missing_module(ImportError(name=module), command)


def test_outside_a_checkout_each_requirement_keeps_its_python_version(monkeypatch, tmp_path):
    listed = ['new>=4; python_version >= "3.11" and extra == "physics"', 'any; extra == "physics"']
    monkeypatch.setattr("importlib.metadata.requires", lambda _: [*listed, 'x; extra == "ros"'])
    monkeypatch.setattr(errors, "__file__", str(tmp_path / "icl_robot/errors.py"))
    command = errors.missing_module(ImportError(name="mujoco")).split("`")[1]
    assert shlex.split(command)[4:] == ['new>=4; python_version >= "3.11"', "any"]
