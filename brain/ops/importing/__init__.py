"""The import operation, and the sources and capture queue that feed it."""
