"""Simulated robots, with no ROS in them: the mock base, and the world in MuJoCo."""
