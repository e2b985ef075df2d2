"""Models that read sensors: what they are fed, what they drive, and which are refused."""

import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace as Message

import numpy as np
import pytest
from lidars import scan_of
from sensor_policies import seeker, store, wrapped

from icl_robot import Mount, Policy, Readings, SensorController, UserError
from icl_robot.settings.robots import Base

VELOCITY = {"source": "velocity"}
DRIVE = [{"target": "linear.x"}, {"target": "angular.z"}]
PLAIN = {"rate_hz": 10, "inputs": {"x": [VELOCITY]}, "outputs": {"y": DRIVE}}
TWO_TO_TWO = "(float[n, 2] x) => (float[n, 2] y)"
TURNS = [{"angular.z": 1}, {"linear.x": 0.1, "angular.z": -1}]


def moving(linear, angular, **more):
    return Readings(velocity=(linear, 0, angular), **more)


def fed(folder, size, tensor):
    """What the model is fed at the velocities (1, 2), (3, 4) and (5, 6)."""
    description = PLAIN | {"inputs": {"x": tensor}, "outputs": {"y": {"publish": "fed"}}}
    signature = f"(float[n, {size}] x) => (float[n, {size}] y)"
    robot = SensorController(wrapped(folder / "p.onnx", description, signature, "y = Identity(x)"))
    steps = [robot.step(moving(first, first + 1)) for first in (1, 3, 5)]
    assert {step.velocity for step in steps} == {(0, 0, 0)}
    return [step.published["fed"].tolist() for step in steps]


def test_a_term_is_scaled_offset_clipped_and_then_normalised(tmp_path):
    term = VELOCITY | {"scale": [2, -1], "offset": 1, "clip": [-4, 8], "mean": 1, "std": [2, 1]}
    terms = [term, {"source": "constant", "value": [7, 9]}]
    tensor = {"terms": terms, "mean": [0, 0, 1, 1], "std": 0.5, "clip": [-9, 14]}
    assert fed(tmp_path, 4, tensor) == [[2, -4, 12, 14], [6, -8, 12, 14], [7, -9, 12, 14]]


AXES = [VELOCITY | {"axes": "linear.x"}, VELOCITY | {"axes": "angular.z"}]
EACH = [term | {"history": 2} for term in AXES]
ZEROS = {"terms": AXES, "history": 2, "history_starts": "zeros"}


@pytest.mark.parametrize(
    ("tensor", "first", "last"),
    [
        (EACH, [1, 1, 2, 2], [3, 5, 4, 6]),
        ({"terms": EACH, "newest_first": True}, [1, 1, 2, 2], [5, 3, 6, 4]),
        ({"terms": AXES, "history": 2}, [1, 2, 1, 2], [3, 4, 5, 6]),
        ({"terms": AXES, "history": 2, "newest_first": True}, [1, 2, 1, 2], [5, 6, 3, 4]),
        (ZEROS, [0, 0, 1, 2], [3, 4, 5, 6]),
        (ZEROS | {"mean": [10, 20]}, [0, 0, -9, -18], [-7, -16, -5, -14]),
        (ZEROS | {"mean": [10, 20, 10, 20]}, [-10, -20, -9, -18], [-7, -16, -5, -14]),
    ],
)
def test_each_order_of_history(tmp_path, tensor, first, last):
    assert fed(tmp_path, 4, tensor)[::2] == [first, last]


def test_the_last_output_is_unscaled_and_the_last_command_clipped(tmp_path):
    terms = [VELOCITY, {"source": "last_output"}, {"source": "last_command"}]
    targets = [{"target": "angular.z", "scale": 2}, {"target": "linear.x", "offset": 0.1}]
    description = PLAIN | {"inputs": {"x": terms}, "outputs": {"y": targets}}
    signature = "(float[n, 6] x) => (float[n, 2] y)"
    policy = wrapped(
        tmp_path / "p.onnx", description, signature, "y = MatMul(x, w)", w=np.eye(6, 2)
    )
    robot = SensorController(policy, base=Base(radius_m=0.1, speed_m_s=0.22, turn_rad_s=2))
    for _ in range(2):
        robot.reset()
        first = robot.step(moving(0.25, 0.5))
        assert first.observation.tolist() == [0.25, 0.5, 0, 0, 0, 0]
        assert first.velocity == (0.22, 0.5, 0)
        assert robot.step(moving(0, 0)).observation.tolist() == [0, 0, 0.25, 0.5, 0.22, 0.5]


def test_several_tensors_and_a_state_that_restarts_with_each_goal(tmp_path):
    description = PLAIN | {
        "inputs": {"x": [VELOCITY], "goal": [{"source": "goal_distance"}]},
        "outputs": {
            "y": [{"target": "none"}, {"target": "linear.y", "clip": [0, 5]}],
            "value": {"publish": "value", "scale": 10},
        },
        "state": [{"input": "h", "output": "h_out"}],
    }
    signature = """(float[n, 2] x, float[n, 1] goal, float[n, 2] h)
        => (float[n, 2] y, float[n, 1] value, float[n, 2] h_out)"""
    body = "h_out = Add(h, x) y = Identity(h_out) value = Neg(goal)"
    robot = SensorController(wrapped(tmp_path / "p.onnx", description, signature, body))
    readings = moving(1, 2, pose=(0, 0, 0), goal=(3, 4, 0))
    assert [robot.step(readings).velocity.lateral_m_s for _ in range(3)] == [2, 4, 5]
    robot.reset()
    step = robot.step(readings)
    assert (step.velocity, step.published["value"]) == ((0, 0, 2), [-50])
    assert step.output.tolist() == [1, 2, -5]
    assert robot.finish(1.0).count == 1


def test_a_mask_rules_choices_out_and_with_none_left_it_stands(tmp_path):
    mask = {"source": "topic", "topic": "allowed", "field": "data", "size": 2}
    description = PLAIN | {"outputs": {"y": {"choices": TURNS, "mask": mask}}}
    robot = SensorController(wrapped(tmp_path / "p.onnx", description, TWO_TO_TWO, "y = Neg(x)"))
    velocities = [
        robot.step(moving(0, 1, messages={"allowed": Message(data=flags)})).velocity
        for flags in ([1, 1], [0, 1], [0, 0])
    ]
    assert velocities == [(0, 1, 0), (0.1, -1, 0), (0, 0, 0)]


def test_a_model_may_give_the_index_of_its_choice_and_read_it_next(tmp_path):
    terms = [VELOCITY, {"source": "last_output", "scale": 0}]
    description = PLAIN | {"inputs": {"x": terms}, "outputs": {"y": {"choices": [*TURNS, {}]}}}
    signature, body = "(float[n, 3] x) => (int64[n, 1] y)", "y = ArgMax<axis = 1>(x)"
    robot = SensorController(wrapped(tmp_path / "p.onnx", description, signature, body))
    assert robot.step(moving(0, 1)).velocity == (0.1, -1, 0)
    assert robot.step(moving(1, 0)).observation[2] == 1


@pytest.mark.parametrize("linear", [-1, 0])
def test_an_output_that_is_not_finite_moves_nothing_even_behind_a_clip(tmp_path, linear):
    description = PLAIN | {"outputs": {"y": [each | {"clip": [-1, 1]} for each in DRIVE]}}
    robot = SensorController(wrapped(tmp_path / "p.onnx", description, TWO_TO_TWO, "y = Log(x)"))
    with pytest.raises(UserError, match="no move was made"):
        robot.step(moving(linear, 1))


def test_a_policy_reaches_a_goal_from_its_readings(tmp_path):
    robot, pose = SensorController(seeker(tmp_path / "p.onnx")), np.array([0, 0, 2.0])
    for _ in range(100):
        linear, angular, _ = robot.step(Readings(scan_of(pose), Mount(), pose, (1, 0, 0))).velocity
        pose += 0.1 * np.array([linear * np.cos(pose[2]), linear * np.sin(pose[2]), angular])
    assert np.hypot(pose[0] - 1, pose[1]) < 0.1


def wrap(cli, folder, signature, body, opset=13, weights=None, **changes):
    model = store(folder / "model.onnx", signature, body, opset, **weights or {})
    (folder / "d.yaml").write_text(json.dumps(PLAIN | changes))
    return cli("wrap", model, folder / "d.yaml", "--out", folder / "policy.onnx")


NOISE = "e = RandomNormalLike(x) y = Add(x, e)"
WITH_MASK = (
    "(float[n, 2] x, float[n, 2] action_masks) => (float[n, 2] y)",
    "y = Mul(x, action_masks)",
)
GATES = {"w": np.ones((1, 8, 2)), "r": np.ones((1, 8, 2))}
LSTM = """axis = Constant<value_ints = [0]>() steps = Unsqueeze(x, axis) {}
    all, h = LSTM<hidden_size = 2>(steps, w, r{}) y = Squeeze(h, axis)"""
ZERO_STATE = "shape = Shape(steps) zero = ConstantOfShape(shape)", ", , , zero, zero"
WITH_STATE = (
    """(float[1, 2] x, float[1, 1, 2] h, float[1, 1, 2] c)
        => (float[1, 2] y, float[1, 1, 2] cn, float[1, 1, 2] hn)""",
    """axis = Constant<value_ints = [0]>() steps = Unsqueeze(x, axis)
        all, hn, cn = LSTM<hidden_size = 2>(steps, w, r, , , h, c) y = Squeeze(hn, axis)""",
)


def paired(**outputs):
    return {"state": [{"input": name, "output": output} for name, output in outputs.items()]}


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        (None, {"inputs": {"x": [VELOCITY, {"source": "goal_bearing"}]}}, "takes 2.* up to 3: vel"),
        (None, {"inputs": {"obs": [VELOCITY]}}, "no input 'obs'"),
        (None, {"inputs": {"x": [VELOCITY | {"scale": [1, 2, 3]}]}}, "scale of velocity has 3"),
        (None, {"inputs": {"x": {"terms": [VELOCITY], "std": [1, 2, 3]}}}, "x.std has 3"),
        (None, {"outputs": {"y": DRIVE[:1]}}, "has 2 numbers.* targets for 1"),
        (None, {"outputs": {"y": DRIVE[:1] * 2}}, "two outputs go to linear.x"),
        (None, {"outputs": {"y": [{"target": "none"}] * 2}}, "no output drives"),
        (None, {"outputs": {"y": {"choices": TURNS * 2}}}, "has 2 numbers.* choices for 4"),
        (
            None,
            {"outputs": {"y": {"choices": TURNS}}},
            "continuous action, since it ends in a Tanh",
        ),
        (None, {"outputs": {"y": {"publish": "scores"}}}, "is taken"),
        ((TWO_TO_TWO, NOISE), {}, "sampled inside the graph, by RandomNormalLike"),
        (
            ("(float[n, 2] x) => (float[n, 2] y, float[n, 2] mean)", f"{NOISE} mean = Neg(x)"),
            {},
            r"name a deterministic output \(mean\)",
        ),
        ((TWO_TO_TWO, LSTM.format("", "")), {}, "LSTM whose state is not an input"),
        ((TWO_TO_TWO, LSTM.format(*ZERO_STATE)), {}, "LSTM whose state is not an input"),
        (None, {"outputs": {"y": [{"target": "angular.x"}]}}, "outputs.y.0.target is 'angular.x'"),
        (WITH_STATE, {}, "state: ..input: h, output: hn., .input: c, output: cn.]"),
        (WITH_STATE, paired(h="hn", c="hn"), "Two states come from 'hn'"),
        (WITH_STATE, paired(h="cn", c="hn"), "the other its cell state"),
        (WITH_MASK, {}, r"action_masks: \[\{source: constant, value: \[1, 1\]\}\]"),
        (WITH_MASK, {"state": [{"input": "action_masks", "output": "y"}]}, "it is a mask"),
    ],
)
def test_a_wrong_model_gets_one_message_and_no_file(cli, tmp_path, model, changes, message):
    result = wrap(cli, tmp_path, *model or (TWO_TO_TWO, "y = Tanh(x)"), weights=GATES, **changes)
    assert result.exit_code == 2
    assert re.search(message, result.stderr)
    assert not (tmp_path / "policy.onnx").exists()


def test_an_lstm_over_a_history_needs_no_state(cli, tmp_path):
    body = """steps = Transpose<perm = [1, 0, 2]>(x) all, h = LSTM<hidden_size = 2>(steps, w, r)
        axis = Constant<value_ints = [0]>() y = Squeeze(h, axis)"""
    signature, inputs = "(float[n, 3, 2] x) => (float[n, 2] y)", {"x": [VELOCITY | {"history": 3}]}
    assert wrap(cli, tmp_path, signature, body, weights=GATES, inputs=inputs).exit_code == 0


def test_opset_9_is_converted_and_a_sampled_output_gives_way_to_its_twin(cli, tmp_path):
    signature = "(float[n, 2] x, float[n] unused) => (float[n, 2] y, float[n, 2] deterministic_y)"
    body = f"{NOISE} deterministic_y = Clip<min = -1.0, max = 1.0>(x)"
    result = wrap(cli, tmp_path, signature, body, opset=9)
    assert "'deterministic_y' is used" in result.stderr
    assert b"RandomNormalLike" not in (tmp_path / "policy.onnx").read_bytes()
    assert SensorController(tmp_path / "policy.onnx").step(moving(0.5, 3)).velocity == (0.5, 1, 0)


def test_inspect_drafts_a_description_that_wraps_once_it_is_completed(cli, tmp_path):
    signature = """(float[n, 12] obs, float[n, 3] h, float[n, 2] action_masks)
        => (float[n, 2] y, float[n, 3] h_out, float[n, 12] noisy)"""
    body = """z = MatMul(obs, w) y = Mul(z, action_masks) h_out = Sin(h)
        noisy = RandomNormalLike(obs)"""
    model = store(tmp_path / "model.onnx", signature, body, w=np.ones((12, 2)))
    text = cli("inspect", model).stdout
    assert re.search(r"input +obs +float32 +n x 12\n", text)
    assert re.search(r"noisy .* sampled in the graph", text)
    command = "wrap", model, tmp_path / "d.yaml", "--out", tmp_path / "policy.onnx"
    (tmp_path / "d.yaml").write_text(text)
    assert "TODO" in cli(*command).stderr
    (tmp_path / "d.yaml").write_text(text.replace("[TODO", "[-9").replace("TODO", "2"))
    assert cli(*command).exit_code == 0
    assert Policy.load(tmp_path / "policy.onnx").metadata.state_size == 3
    again = "wrap", tmp_path / "policy.onnx", tmp_path / "d.yaml", "--out", tmp_path / "again"
    assert "a policy file already" in cli(*again).stderr
    assert "source: goal_bearing" in cli("inspect", tmp_path / "policy.onnx").stdout
    assert json.loads(cli("inspect", model, "--json").stdout)["inputs"][0]["shape"] == ["n", 12]


def test_wrap_needs_no_torch_and_without_onnx_names_a_light_extra(cli, tmp_path):
    assert wrap(cli, tmp_path, TWO_TO_TWO, "y = Neg(x)").exit_code == 0

    def without(module):
        code = f"import sys; sys.modules['{module}'] = None; "
        code += "from icl_robot.cli.main import main; main()"
        arguments = "wrap", tmp_path / "model.onnx", tmp_path / "d.yaml", "--out", tmp_path / module
        return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True)

    assert without("torch").returncode == 0
    assert b"[wrap]" in without("onnx").stderr


def test_a_sensor_policy_and_a_games_are_not_taken_for_each_other(cli, tmp_path):
    with pytest.raises(UserError, match="reads no sensors"):
        SensorController("coin_icl")
    result = cli("evaluate", seeker(tmp_path / "p.onnx").path)
    assert result.exit_code == 2
    assert "reads a robot's sensors" in result.stderr


def test_the_guides_description_and_python_work_as_written(cli, tmp_path, monkeypatch, capsys):
    guide = (Path(__file__).parents[2] / "docs/deploy.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    Path("d.yaml").write_text(re.search(r"```yaml\n(.*?)```", guide, re.DOTALL)[1])
    signature, weights = "(float[n, 44] obs) => (float[n, 2] out)", np.eye(44, 2, -40)
    store(Path("model.onnx"), signature, "out = MatMul(obs, w)", w=weights)
    assert cli("wrap", "model.onnx", "d.yaml", "--out", "policy.onnx").exit_code == 0
    exec(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1], {})
    expected = 0.11 + 0.11 * 0.2 * np.hypot(1, 0.5), 2 * np.arctan(0.5) / np.pi
    assert list(map(float, capsys.readouterr().out.split())) == pytest.approx(expected, abs=1e-5)
