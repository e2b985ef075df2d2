"""The warehouse: its rules and its map."""
