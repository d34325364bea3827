"""`sync`: merges with another clone claim by claim, through a Git remote."""
