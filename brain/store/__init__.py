"""Storage: Git access, crash-safe commits, and the SQLite catalog of what a commit contains."""
