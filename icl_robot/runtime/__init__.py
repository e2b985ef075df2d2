"""The protocol and each node's logic, as plain objects that are given messages and the time."""
