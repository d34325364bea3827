"""`sync`: merging by claim with another clone, over a Git remote."""
