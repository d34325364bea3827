"""The read-only tools with which an agent explores a memory."""
