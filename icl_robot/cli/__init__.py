"""The `icl-robot` command: one module a command, each importing its work only when run."""
