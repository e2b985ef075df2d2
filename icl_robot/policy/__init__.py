"""The policy file: describe, check, load, run."""
