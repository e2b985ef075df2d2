"""The `icl-robot` command, and what it shows."""
