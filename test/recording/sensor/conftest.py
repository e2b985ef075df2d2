from itertools import count

import numpy as np
import pytest


@pytest.fixture(scope="session")
def policies(tmp_path_factory):
    """A plain one, and others that read every kind of source and remember in every way."""
    from sensor_policies import SEEKER, seeker, wrapped

    folder, rng = tmp_path_factory.mktemp("sensor_policies"), np.random.default_rng(0)
    load = {"source": "topic", "topic": "load", "field": "mass_kg"}
    more = [{"source": "velocity"}, {"source": "last_command"}, load]
    inputs = {"obs": {"terms": [*SEEKER["inputs"]["obs"], *more], "history": 2}}
    described = SEEKER | {"inputs": inputs}
    plain, weights = "(float[n, 28] obs) => (float[n, 2] out)", rng.normal(size=(28, 2)) / 9
    turns = {"choices": [{"linear.x": 0.1}, {"angular.z": 1}], "choose": "sample"}
    return {
        "plain": seeker(folder / "plain.onnx"),
        "other": seeker(folder / "other.onnx", gain=0.5),
        "history": wrapped(folder / "h.onnx", described, plain, "out = MatMul(obs, w)", w=weights),
        "sampling": wrapped(
            folder / "s.onnx",
            described | {"outputs": {"out": turns}},
            plain.replace("28", "26"),
            "out = MatMul(obs, w)",
            w=weights[:26],
        ),
        "recurrent": wrapped(
            folder / "r.onnx",
            described | {"state": [{"input": "h", "output": "next"}]},
            "(float[n, 28] obs, float[n, 2] h) => (float[n, 2] out, float[n, 2] next)",
            "next = Gemm(obs, w, h) out = Sin(next)",
            w=weights,
        ),
    }


@pytest.fixture(scope="session")
def trips(policies):
    """For each policy, two goals of twenty decisions."""
    from recorded_trips import play

    swapped = play(policies["recurrent"], candidate=policies["sampling"])
    return {"swapped": swapped} | {x: play(policies[x]) for x in policies if x != "other"}


@pytest.fixture
def trip_bag(tmp_path):
    from recorded_trips import write

    numbers = count()
    return lambda said, *storage: write(tmp_path / f"bag{next(numbers)}", said, *storage)
