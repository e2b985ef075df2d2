"""The time to build one observation from a scan, beside the numpy that a user would write.

The observation is 40 beams, the goal's distance and bearing, and the last output. Each way gets the
same scans of a room with four posts, in turns, and its error is against the room's true ranges.
"""

import argparse
import math
import time

import numpy as np

from icl_robot import Mount, ObservationBuilder, Readings, Scan
from icl_robot.sensing.description import Description

BEAMS_RAD, MAX_M, GOAL = np.radians(np.linspace(0, 359.8, 40)), 3.5, (1.5, 0.5, 0.0)
LAST = np.zeros(2, np.float32)
TERMS = [
    {"source": "scan", "angles_deg": [0, 359.8], "beams": 40, "max_m": MAX_M},
    *({"source": name} for name in ("goal_distance", "goal_bearing", "last_output")),
]
TARGETS = [{"target": "linear.x"}, {"target": "angular.z"}]
DESCRIPTION = Description(rate_hz=10, inputs={"obs": TERMS}, outputs={"out": TARGETS})
CASES = {
    "360 beams, 32 mm behind the axle": (Mount(-0.032), [360]),
    "360 beams, at the centre": (Mount(), [360]),
    "240 to 259 beams, 32 mm behind": (Mount(-0.032), range(240, 260)),
    "3,200 beams, 32 mm behind": (Mount(-0.032), [3200]),
}


def cast(start, angles):
    rays = np.exp(1j * angles)
    with np.errstate(all="ignore"):
        sides = (start.real, rays.real), (start.imag, rays.imag)
        ranges = np.minimum(*((2.1 - np.sign(along) * at) / abs(along) for at, along in sides))
        for post in (1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j):
            local = (post - start) / rays
            hit = local.real - np.sqrt(0.15**2 - local.imag**2)
            ranges = np.where(hit > 0, np.minimum(ranges, hit), ranges)
    return ranges


def readings_in_the_room(mount, counts, rng):
    """With the true ranges. A lidar whose count of beams varies also varies its first angle."""
    x, y, yaw = rng.uniform([-0.6, -0.6, -3], [0.6, 0.6, 3]).tolist()
    count, first = int(rng.choice(counts)), rng.uniform(0, 0.02) * (len(counts) > 1)
    step = math.tau / count
    lidar = complex(x, y) + mount.origin * np.exp(1j * yaw)
    ranges = cast(lidar, yaw + first + step * np.arange(count))
    scan = Scan(np.where(ranges < MAX_M, ranges, 0).astype(np.float32), first, step, 0.12, MAX_M)
    truth = cast(complex(x, y), yaw + BEAMS_RAD).clip(max=MAX_M)
    return Readings(scan, mount, (x, y, yaw), GOAL), truth


def by_hand(resample):
    def build(readings):
        scan, mount, (x, y, yaw), goal = readings[:4]
        ranges = np.array(scan.ranges)
        ranges = np.where((ranges > scan.range_min) & (ranges < scan.range_max), ranges, 2 * MAX_M)
        angles = mount.yaw_rad + scan.angle_min + scan.angle_increment * np.arange(len(ranges))
        if mount.x_m or mount.y_m:
            xs, ys = mount.x_m + ranges * np.cos(angles), mount.y_m + ranges * np.sin(angles)
            angles, ranges = np.arctan2(ys, xs), np.hypot(xs, ys)
        beams = np.clip(resample(angles, ranges), 0, MAX_M)
        dx, dy = goal[0] - x, goal[1] - y
        bearing = math.remainder(math.atan2(dy, dx) - yaw, math.tau)
        return np.concatenate([beams, [math.hypot(dx, dy), bearing], LAST])

    return build


def nearest(angles, ranges):
    return ranges[np.abs((angles - BEAMS_RAD[:, None] + np.pi) % math.tau - np.pi).argmin(axis=1)]


def interpolated(angles, ranges):
    return np.interp(BEAMS_RAD, angles, ranges, period=math.tau)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=2000)
    count, rng = parser.parse_args().scans, np.random.default_rng(0)
    builder = ObservationBuilder(DESCRIPTION)
    ways = {
        "icl_robot": lambda readings: builder.build(readings, {"out": LAST}),
        "nearest angle": by_hand(nearest),
        "np.interp": by_hand(interpolated),
    }
    for case, (mount, counts) in CASES.items():
        scans = [readings_in_the_room(mount, counts, rng) for _ in range(count)]
        times, errors = {name: [] for name in ways}, {name: [] for name in ways}
        for start in range(0, count, 100):
            for name, build in ways.items():
                for readings, truth in scans[start : start + 100]:
                    before = time.perf_counter()
                    built = build(readings)
                    times[name].append(time.perf_counter() - before)
                    errors[name].append(built[:40] - truth)
        print(case)
        for name in ways:
            error = np.array(errors[name])
            print(
                f"  {name:14} median {1e6 * np.median(times[name]):7.1f} us; median error "
                f"{1000 * np.median(abs(error)):.2f} mm; over 5 cm too near "
                f"{np.mean(error < -0.05):.2%}, too far {np.mean(error > 0.05):.2%}"
            )
    rows = [readings_in_the_room(Mount(), [360], rng)[0] for _ in range(1024)]
    scan = rows[0].scan._replace(ranges=np.array([each.scan.ranges for each in rows]))
    batch = Readings(scan, Mount(), np.array([each.pose for each in rows]).T, GOAL)
    builder, before = ObservationBuilder(DESCRIPTION, len(rows)), time.perf_counter()
    for _ in range(50):
        builder.build(batch)
    each_us = 1e6 * (time.perf_counter() - before) / 50 / len(rows)
    print(f"A batch of {len(rows):,}, 360 beams at the centre: {each_us:.1f} us a robot")


if __name__ == "__main__":
    main()
