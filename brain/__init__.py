"""Long-term memory for AI agents, as a Git-versioned Markdown wiki."""
