"""One module a command, each importing its work only when run."""
