"""Turns sensor readings into points and observations, on plain arrays."""
