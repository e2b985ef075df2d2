"""Each way in for sensor robots, on a small and a large input: commands and the Python API."""

import json
import math
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from timing import timed

import icl_robot


def show(title, *words):
    run = timed(*words)
    print(f"{title:52}{run.seconds:7.2f} s {run.megabytes:5.0f} MB", flush=True)


def each_call(title, call, number=200):
    seconds = min(timeit.repeat(call, number=number, repeat=3)) / number
    print(f"{title:52}{1e3 * seconds:7.3f} ms", flush=True)


def own_model(folder, beams, width):
    """Two layers with random weights, wrapped as a user would."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 13]>
        net (float[1, {beams + 2}] obs) => (float[1, 2] out) {{
            sums = MatMul(obs, first)
            hidden = Tanh(sums)
            out = MatMul(hidden, second)
        }}""")
    for name, shape in (("first", (beams + 2, width)), ("second", (width, 2))):
        weights = np.random.default_rng(0).normal(0, 0.01, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    plain, description, policy = (folder / f"{beams}.{end}" for end in ("onnx", "yaml", "p.onnx"))
    onnx.save(model, plain)
    scan = {"source": "scan", "angles_deg": [0, 360 - 360 / beams], "beams": beams, "max_m": 3.5}
    terms = [scan, {"source": "goal_distance"}, {"source": "goal_bearing"}]
    targets = [{"target": "linear.x"}, {"target": "angular.z"}]
    content = {"rate_hz": 10, "inputs": {"obs": terms}, "outputs": {"out": targets}}
    description.write_text(json.dumps(content))
    size = f"{plain.stat().st_size / 1e6:.2f} MB"
    show(f"inspect, a model of {size}", "inspect", plain)
    show(f"wrap, a model of {size}", "wrap", plain, description, "--out", policy)
    return policy, size


def step(title, policy, beams):
    controller = icl_robot.SensorController(policy)
    ranges = np.random.default_rng(0).uniform(0.5, 3, beams).astype(np.float32)
    scan = icl_robot.Scan(ranges, 0, math.tau / beams, 0.12, 3.5)
    readings = icl_robot.Readings(
        scan=scan, mount=icl_robot.Mount(-0.032), pose=(0, 0, 0), goal=(2, 1, 0), velocity=(0, 0, 0)
    )
    controller.reset()
    each_call(f"SensorController.step, {title}, {beams} beams", partial(controller.step, readings))


def chooser(goals):
    robot = icl_robot.GoalChooser(goals)
    each_call(f"GoalChooser, {goals} goals", lambda: robot.update(robot.choose(), 1.0), 1000)


def environment(robots):
    world = icl_robot.parallel_env("navigation", robots=robots)

    def stand_still():
        if not world.agents:
            world.reset()
        world.step(dict.fromkeys(world.agents, np.zeros(2, np.float32)))

    world.reset(seed=0)
    each_call(f"A step of parallel_env, navigation, {robots} robots", stand_still)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for beams, width, lidar_beams in ((40, 256, 360), (1080, 16384, 3200)):
            policy, size = own_model(Path(scratch), beams, width)
            step(size, policy, lidar_beams)
    for lidar_beams in (360, 3200):
        step("navigate_turtlebot3", "navigate_turtlebot3", lidar_beams)
    for goals in (12, 200):
        chooser(goals)
    for robots in (4, 100):
        environment(robots)
