"""Plain-text utilities: words, dates, encodings and secrets. Nothing here knows about a memory's files."""
