"""One module a learning rule, each with `Options` and `Learner`. A config names the module."""
