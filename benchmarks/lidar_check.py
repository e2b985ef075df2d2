"""What the watchdog spends on one scan: taking it in, and limiting the velocity by it.

    python benchmarks/lidar_check.py

Beside it runs the stop zone that a user would write, which has no arc, no age and no memory.
"""

import json
import math
import time
from array import array

import numpy as np

from icl_robot.runtime.geometry import Pose
from icl_robot.runtime.watchdog.locator import Reading
from icl_robot.runtime.watchdog.protocol import Order, OrderType, Velocity
from icl_robot.runtime.watchdog.watchdog import Watchdog
from icl_robot.sensing.scan import Scan
from icl_robot.settings.robots import Base, WatchdogSettings

BASE = Base(radius_m=0.11, speed_m_s=0.22, turn_rad_s=2.0, scan_pose=(-0.032, 0, 0))
ROOMS_M = {"open floor": (4, 4), "corridor": (8, 0.5), "walls on all sides": (0.8, 0.8)}
SCANS = 2000


def stop_zone(scan):
    ranges = np.array(scan.ranges)
    angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
    x, y = ranges * np.cos(angles), ranges * np.sin(angles)
    return bool(((ranges > scan.range_min) & (x > 0) & (x < 0.3) & (np.abs(y) < 0.16)).any())


def measure(size_m, beams, fleet):
    """The robot is asked along an arc, and stays in the middle of the room."""
    dog = Watchdog(WatchdogSettings(base=BASE, source="cmd_vel_in", fleet=fleet))
    angles, rng = np.arange(beams) * math.tau / beams + 1e-6, np.random.default_rng(0)
    true_m = np.minimum(size_m[0] / abs(np.cos(angles)), size_m[1] / abs(np.sin(angles))) / 2
    ours_s, plain_s, pose = [], [], Pose(0, 0)
    for tick in range(5 * SCANS):
        now = 0.5 + tick / 50
        pose = pose.after(dog.velocity.planar, dog.velocity.angular_rad_s, 0.02)
        dog.on_reading(Reading(pose, now), now)
        dog.on_order(Order(dog.tick(now).token, 0, OrderType.ARM), now)
        dog.on_twist(Velocity(0.22, 0.5), now, now)
        if tick % 5 == 0:
            ranges = array("f", rng.normal(true_m, 0.01))
            scan = Scan(ranges, 0, math.tau / beams, 0.12, 3.5, 0.1 / beams, now - 0.1)
            moving, began_s = dog.velocity != Velocity(), time.perf_counter()
            dog.on_scan(scan, now)
            between_s = time.perf_counter()
            stop_zone(scan)
            if moving:
                ours_s.append(between_s - began_s)
                plain_s.append(time.perf_counter() - between_s)
    median_ms, p99_ms = (1000 * np.percentile(ours_s, [50, 99])).round(3).tolist()
    zone_ms = round(1000 * float(np.median(plain_s)), 3)
    return {"scans": len(ours_s), "median_ms": median_ms, "p99_ms": p99_ms, "stop_zone_ms": zone_ms}


if __name__ == "__main__":
    for room, size_m in ROOMS_M.items():
        for beams, fleet in ((360, False), (360, True), (3200, False)):
            case = {"room": room, "beams": beams, "fleet": fleet}
            print(json.dumps(case | measure(size_m, beams, fleet)), flush=True)
