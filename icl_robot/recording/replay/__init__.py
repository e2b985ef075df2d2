"""Repeating what a bag holds: every decision, and the pictures."""
