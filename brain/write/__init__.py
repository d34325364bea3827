"""The one way in: bookkeeping, gate and commit."""
