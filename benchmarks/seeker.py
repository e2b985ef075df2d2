"""Small policies of our own that turn to their goal and drive there, for the benchmarks."""

import numpy as np
import onnx

from icl_robot.policy.foreign import ForeignModel
from icl_robot.policy.sensor_wrapping import wrap_for_sensors
from icl_robot.sensing.description import Description

BEAMS = 12
SCAN = {"source": "scan", "angles_deg": [-82.5, 82.5], "beams": BEAMS, "max_m": 0.6}
NEARNESS = SCAN | {"reading": "sector_min", "scale": -1 / 0.6, "offset": 1}
GOAL = [{"source": "goal_direction"}, {"source": "goal_bearing"}]
OUTPUT = [
    {"target": "linear.x", "scale": 0.22, "clip": [0, 0.22]},
    {"target": "angular.z", "scale": 2},
]


def seeker(path, gain=1.0, ballast=1, terms=GOAL):
    """It steers away from what is near. `ballast` is how many sines it takes for each decision."""
    angles = np.radians(np.linspace(*SCAN["angles_deg"], BEAMS))
    weights = np.zeros((BEAMS + 3, 2), np.float32)
    weights[:BEAMS, 0], weights[:BEAMS, 1] = -0.3 * np.cos(angles), -0.8 * np.sign(angles)
    weights[BEAMS, 0], weights[BEAMS + 2, 1] = 2, gain
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 13]>
        seeker (float[1, {BEAMS + 3}] obs) => (float[1, 2] out) {{
            sums = MatMul(obs, weights)
            shape = Constant<value = int64[2] {{{ballast}, 2}}>()
            copies = Expand(sums, shape)
            sines = Sin(copies)
            most = ReduceMax(sines)
            tiny = Constant<value = float {{1e-9}}>()
            nothing = Mul(most, tiny)
            all = Add(sums, nothing)
            out = Tanh(all)
        }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    onnx.save(model, plain := path.with_suffix(".model.onnx"))
    description = {"rate_hz": 10, "inputs": {"obs": [NEARNESS, *terms]}, "outputs": {"out": OUTPUT}}
    return wrap_for_sensors(ForeignModel(plain), Description.model_validate(description), path)
