"""Thin rclpy nodes, message conversion, and the list of nodes that a scenario needs."""
