"""The commands that put agents to work on a memory."""
