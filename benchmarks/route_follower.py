"""The scripted route follower, as a policy file. Nothing in it is learned.

    python benchmarks/route_follower.py models/route_follower.onnx

For each of 72 headings it finds how far a corridor is free, and takes the one that ends nearest to
its waypoint. So it sidesteps, to the right if both sides will do, and waits when nothing is free.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

from icl_robot.policy.foreign import ForeignModel
from icl_robot.policy.sensor_wrapping import wrap_for_sensors
from icl_robot.sensing.description import Description

BEAMS, SEES_M = 72, 1.2
TUNED = {
    "narrow_m": 0.19,  # half of a corridor that the watchdog lets a Burger through
    "turret_m": 0.085,  # what it adds beside something narrow, which may be another robot's lidar
    "wide_m": 0.29,  # half of the corridor that it prefers
    "apart_m": 0.1,  # something is narrow if the beams 25 degrees to each side go this much farther
    "horizon_m": 0.85,
    "narrow_share": 0.7,
    "turn_cost_m": 0.035,  # for each radian
    "left_cost_m": 0.04,
    "gain": 2.5,
    "stand_rad": 1.7,  # it turns on the spot towards a heading that is this far off
    "slowing_rad": 0.7,
    "slowing_m": 0.1,
}


def route_follower(path, **changes):
    tuned = TUNED | changes
    angles = np.radians(np.linspace(-175, 180, BEAMS))
    apart = angles[None] - angles[:, None]  # (headings, beams)
    constants = tuned | {
        "cosines": np.cos(apart),
        "sines": np.sin(apart),
        "angles": angles,
        "left_beams": np.roll(np.arange(BEAMS), -5),
        "right_beams": np.roll(np.arange(BEAMS), 5),
        "ways": np.stack([np.cos(angles), np.sin(angles)], axis=1),
        "turning": tuned["turn_cost_m"] * np.abs(angles) + tuned["left_cost_m"] * np.sin(angles),
        "ahead": (np.abs(angles) < 1e-6) * 1.0,
        "wide_share": 1 - tuned["narrow_share"],
        "zero": 0,
        "one": 1,
    }
    corridors = "".join(
        f"""
        {width}_half = Add({width}_m, hidden)
        {width}_square = Mul({width}_half, {width}_half)
        {width}_inside = Sub({width}_square, beside_square)
        {width}_meets = Greater({width}_inside, zero)
        {width}_blocks = And({width}_meets, in_front)
        {width}_depth = Sqrt({width}_inside)
        {width}_stop = Sub(along, {width}_depth)
        {width}_stops = Where({width}_blocks, {width}_stop, horizon_m)
        {width}_least = ReduceMin<axes = [1]>({width}_stops)
        {width}_free = Clip({width}_least, zero, reach)
        {width}_part = Mul({width}_free, {width}_share)"""
        for width in ("narrow", "wide")
    )
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 13]>
        follower (float[1, {BEAMS}] scan, float[1, 2] goal) => (float[1, 2] out) {{
            to_left = Gather<axis = 1>(scan, left_beams)
            to_right = Gather<axis = 1>(scan, right_beams)
            around = Min(to_left, to_right)
            behind = Sub(around, scan)
            narrow = Greater(behind, apart_m)
            hidden = Where(narrow, turret_m, zero)
            along = Mul(scan, cosines)
            beside = Mul(scan, sines)
            beside_square = Mul(beside, beside)
            in_front = Greater(along, zero)
            distance = ReduceL2<keepdims = 0>(goal)
            reach = Min(distance, horizon_m)
            {corridors}
            free = Add(narrow_part, wide_part)
            ends = Mul(free, ways)
            left_over = Sub(ends, goal)
            remaining = ReduceL2<axes = [1], keepdims = 0>(left_over)
            costs = Add(remaining, turning)
            best = ArgMin(costs)
            heading = Gather(angles, best)
            turn = Mul(heading, gain)
            off = Abs(heading)
            spare = Sub(stand_rad, off)
            aligned = Div(spare, slowing_rad)
            free_ahead = MatMul(ahead, narrow_free)
            clear = Div(free_ahead, slowing_m)
            slowest = Min(aligned, clear)
            speed = Clip(slowest, zero, one)
            both = Concat<axis = 0>(speed, turn)
            shape = Constant<value = int64[2] {{1, 2}}>()
            out = Reshape(both, shape)
        }}""")
    used = {name for node in model.graph.node for name in node.input}
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(
            np.asarray(value, np.int64 if "beams" in name else np.float32), name
        )
        for name, value in constants.items()
        if name in used
    )
    scan = {"source": "scan", "angles_deg": [-175, 180], "beams": BEAMS, "max_m": SEES_M}
    description = {
        "method": "Scripted: follows its waypoint, sidesteps and waits",
        "rate_hz": 10,
        "inputs": {"scan": [scan | {"reading": "sector_min"}], "goal": [{"source": "goal_offset"}]},
        "outputs": {"out": [{"target": "linear.x", "scale": 0.22}, {"target": "angular.z"}]},
    }
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, plain := Path(folder) / "route_follower.onnx")
        return wrap_for_sensors(ForeignModel(plain), Description.model_validate(description), path)


if __name__ == "__main__":
    route_follower(Path(sys.argv[1]))
