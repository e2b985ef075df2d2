"""Episodes to and from rosbag2: recording, replay and reports."""
