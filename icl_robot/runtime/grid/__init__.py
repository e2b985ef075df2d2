"""Robots that play a grid game: the agent, the floor, and the drive from cell to cell."""
