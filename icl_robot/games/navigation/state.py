"""The records that the compiled kernels work on."""

import numpy as np

ABSENT, DRIVING, ARRIVED, COLLIDED, OUT_OF_TIME, PARKED = range(6)
"""A robot's `status`. All but the absent are obstacles."""

_MOTION = "x y yaw speed turn command_speed command_turn"
_TRIP = "goal_x goal_y waypoint_x waypoint_y way_m trip_s straight_s look_ahead_m"
_VARIED = "delay_s scan_delay_s scan_period_s scan_phase_s noise_m dropped clock acceleration"
_TOTALS = "earned extra_s arrivals timeouts"
ROBOT = np.dtype(
    [(name, np.float64) for name in f"{_MOTION} {_TRIP} {_VARIED} {_TOTALS}".split()]
    + [(name, np.int64) for name in ("status", "goal", "near")]
)
"""`way_m` is what is left of the way, and `straight_s` the trip's time on a straight line.
`look_ahead_m` is 0 with no map. `near` counts the points that the watchdog knows of.
"""

_BASE = "radius_m speed_m_s turn_rad_s acceleration_m_s2 turn_acceleration_rad_s2"
_WATCHDOG = "reach_m clearance_m least_speed_m_s reaction_s horizon_m turret_reach_m"
_LIDAR = "lidar_x lidar_y seen_m range_min_m range_max_m"
_TASK = "period_s node_m tolerance_m trip_s shortest_m goes_on"
_REWARDS = "arrival collision near near_m held swerve"
RULES = np.dtype(
    [(name, np.float64) for name in f"{_BASE} {_WATCHDOG} {_LIDAR} {_TASK} {_REWARDS}".split()]
)
"""The options, as one record. `horizon_m` is 0 with no watchdog, and `node_m` with no map."""
