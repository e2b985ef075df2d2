"""Learned cooperative policies on robots: train in torch, run in onnxruntime, talk over ROS 2."""

__version__ = "0.1.0"
