"""What turns a move into motion, and what stops it. docs/robots.md tells the whole."""
