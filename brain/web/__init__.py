"""What every server of Brain's shares: who may ask, how much, and how it listens."""
