"""Differential-drive robots that find their goals by lidar. Only this package imports numba."""
