"""Small models that read a robot's sensors, and their policy files. They need no torch."""

import numpy as np
import onnx

from icl_robot.policy.foreign import ForeignModel
from icl_robot.policy.sensor_wrapping import wrap_for_sensors
from icl_robot.sensing.description import Description
from icl_robot.settings.base import parse

SEEKER = {
    "rate_hz": 10,
    "goal_tolerance_m": 0.15,
    "inputs": {
        "obs": [
            {"source": "scan", "angles_deg": [-45, 45], "beams": 4, "max_m": 3.5},
            {"source": "goal_direction"},
            {"source": "goal_bearing"},
            {"source": "last_output"},
        ]
    },
    "outputs": {"out": [{"target": "linear.x", "scale": 0.2}, {"target": "angular.z", "scale": 2}]},
}


def store(path, signature, body, opset=13, **weights):
    """A model from ONNX's text form."""
    header = f'<ir_version: 8, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(f"{header} model {signature} {{ {body} }}")
    for name, value in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(value), name))
    path.write_bytes(model.SerializeToString())
    return path


def wrapped(path, description, signature, body, **weights):
    """The policy of a model in text form, stored at `path`."""
    model = ForeignModel(store(path.with_suffix(".model.onnx"), signature, body, **weights))
    return wrap_for_sensors(model, parse(Description, description, "the test"), path)


def seeker(path, gain=1.0, **changes):
    """Turns to its goal and drives there. The scan and its last output have a slight effect."""
    weights = np.zeros((9, 2))
    weights[:4, 1] = -0.004, -0.002, 0.002, 0.004
    weights[4, 0], weights[6, 1], weights[7:] = 2, gain, 0.1 * np.eye(2)
    signature = "(float[n, 9] obs) => (float[n, 2] out)"
    return wrapped(path, SEEKER | changes, signature, "y = MatMul(obs, w) out = Tanh(y)", w=weights)
