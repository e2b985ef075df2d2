"""The messages of a real robot's driver, for the simulated ones."""

from array import array
from typing import Any

from sensor_msgs.msg import LaserScan

from icl_robot.sensing.scan import Scan


def fill_header(header: Any, stamp_s: float, frame: str) -> None:
    header.stamp.sec, header.stamp.nanosec = divmod(round(stamp_s * 1e9), 10**9)
    header.frame_id = frame


def to_laser_scan(scan: Scan) -> LaserScan:
    message, beams = LaserScan(), len(scan.ranges)
    fill_header(message.header, scan.stamp_s, scan.frame)
    for name in ("angle_min", "angle_increment", "range_min", "range_max", "time_increment"):
        setattr(message, name, float(getattr(scan, name)))
    message.angle_max = message.angle_min + (beams - 1) * message.angle_increment
    message.scan_time = beams * message.time_increment
    message.ranges = array("f", scan.ranges.tobytes())
    return message
