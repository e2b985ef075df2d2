"""One module a network, each with `Options` and `Network`. A config names the module."""
