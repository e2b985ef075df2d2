"""A room with exact ranges, and the scans that real drivers would send of it."""

import numpy as np

from icl_robot.sensing.scan import Mount, Scan

POSTS = ((1 + 1j, 0.15), (-1 + 1j, 0.15), (-1 - 1j, 0.15), (1 - 1j, 0.15))
DIALECTS = {  # no return, beams, first angle, range_min, range_max
    "lds01": (0.0, 360, 0.0, 0.12, 3.5),
    "lds02": (np.nan, 247, 0.013, 0.0, 100.0),
    "rplidar": (np.inf, 720, -np.pi, 0.05, 12.0),
    "ld06": (np.nan, 453, 0.0, 0.02, 25.0),
    "gazebo": (np.inf, 360, 0.0, 0.12, 3.5),
}


def cast(start, angles, posts=POSTS, half_width=2.1):
    """The ranges from the point `start` to the posts and the walls of a square room."""
    rays = np.exp(1j * np.asarray(angles))
    with np.errstate(divide="ignore", invalid="ignore"):
        walls = [
            (half_width - np.sign(along) * at) / np.abs(along)
            for at, along in ((start.real, rays.real), (start.imag, rays.imag))
        ]
        ranges = np.minimum(*walls)
        for centre, radius in posts:
            local = (centre - start) / rays
            hit = local.real - np.sqrt(radius**2 - local.imag**2)
            ranges = np.where(hit > 0, np.minimum(ranges, hit), ranges)
    return ranges


def scan_of(pose, mount=None, dialect="lds01", stamp_s=0.0, **room):
    mount = mount or Mount()
    nothing, beams, first, least, most = DIALECTS[dialect]
    step = 2 * np.pi / beams
    own = (first + step * np.arange(beams)) * (-1 if mount.upside_down else 1)
    start = complex(*pose[:2]) + mount.origin * np.exp(1j * pose[2])
    ranges = cast(start, pose[2] + mount.yaw_rad + own, **room)
    ranges = np.where(ranges < min(most, 8), ranges, nothing).astype(np.float32)
    return Scan(ranges, first, step, least, most, stamp_s=stamp_s, frame="base_scan")
