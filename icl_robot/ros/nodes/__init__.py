"""One module a node, and the parts that only nodes use."""
