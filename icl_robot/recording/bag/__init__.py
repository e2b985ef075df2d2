"""The rosbag2 directory: writing it, and reading it as episodes."""
