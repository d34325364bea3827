"""Dream's fourth phase: choosing the best of the notes for pages, and linking those."""
