"""The `brain` program. Only this layer prints."""
