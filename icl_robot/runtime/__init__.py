"""The protocol, and what each node decides: plain objects that are handed messages and the time."""
