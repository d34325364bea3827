"""Working sets: partial copies of a memory in a sandbox's folder, filled on demand."""
