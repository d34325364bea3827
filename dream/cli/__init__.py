"""Dream's commands."""
