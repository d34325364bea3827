"""The `brain` command line: the only layer that prints. `commands` lists where each command is defined."""
