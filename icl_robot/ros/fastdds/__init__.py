"""What is particular to Fast DDS. Other middlewares ignore it, and nothing here imports rclpy."""
