"""Plain text: words, dates, encodings and secrets. Knows nothing of the tree."""
