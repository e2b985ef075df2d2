"""Which nodes a scenario needs, and running them as processes. Nothing here imports rclpy."""
