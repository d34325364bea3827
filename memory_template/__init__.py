"""The files that `brain init` copies into a new memory."""
