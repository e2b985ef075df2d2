"""What commands do in a live ROS graph: arm, stop, reset and look for faults."""
