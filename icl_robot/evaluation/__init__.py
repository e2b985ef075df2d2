"""Scores any player, with intervals, under turns, unequal speeds, delay and loss."""
