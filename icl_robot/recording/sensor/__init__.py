"""Replay and report for robots that follow their sensors. A trip is the episode of one goal."""
