"""Changing a running robot's policy: swap, rollback and shadow. Both kinds of robot use it."""
