"""The velocity gate between every source and the base. See docs/watchdog.md."""
